/**
 * The service's spans. A pipeline and its tasks store the context of the span that started it, so any replica can
 * add to the trace at any later time, and no span stays open in memory while the pipeline waits.
 */
import type { ServerResponse } from 'node:http';
import { type Attributes, type Span, SpanKind, type Tracer } from '@opentelemetry/api';
import { Refusal } from '../common/errors.ts';
import { publicId } from '../common/ids.ts';
import { spanContextOf, traceContextOf, under } from '../common/span-context.ts';
import { idsOf, isSampled, type TraceContext } from '../common/trace-context.ts';
import type { Pipeline, Task } from '../engine/model.ts';
import type { Answer, AnyCommand, Origin } from '../rules/commands.ts';
import type { Submit, WorkTracer } from '../runtime/types.ts';
import { addFailure, addMessage, addOutput, addParams, addPayload, addTaskResult, markFailed } from './span-data.ts';

const codeOf = (error: unknown) => (error instanceof Refusal ? error.code : 'INTERNAL');

export class Tracing implements WorkTracer {
  constructor(private readonly tracer: Tracer) {}

  /** Opens a span that ends with the response, and gives the context for the request's commands. */
  request(method: string, route: string, caller: TraceContext | undefined, response: ServerResponse): Origin['trace'] {
    const span = this.tracer.startSpan(`${method} ${route}`, { kind: SpanKind.SERVER }, under(caller));
    if (!span.isRecording()) return caller ? traceContextOf(span.spanContext()) : null;
    span.setAttributes({ 'http.request.method': method, 'http.route': route });
    response.once('close', () => {
      if (response.headersSent) span.setAttribute('http.response.status_code', response.statusCode);
      if (response.statusCode >= 500) markFailed(span, String(response.statusCode));
      span.end();
    });
    return traceContextOf(span.spanContext());
  }

  command(command: AnyCommand, origin: Origin, submit: Submit): Promise<Answer> {
    if (command.op === 'heartbeat') return submit(origin);
    if (command.op === 'init') return origin.trace === null ? submit(origin) : this.start(origin.trace, origin, submit);
    if (command.op !== 'startChild') return this.change(command, origin, submit);
    // A child that is waited for shares its parent's fate. A detached one begins a trace of its own.
    return command.trace || command.parent.depth === 0 ? this.start(command.trace, origin, submit) : submit(origin);
  }

  /** Opens the span of one hand-over of a message, from its release, so that time in the outbox shows. */
  send(task: Task, system: string): ReturnType<WorkTracer['send']> {
    if (!isSampled(task.trace)) return undefined;
    const attributes = {
      ...aboutTask(task),
      'messaging.system': system,
      'messaging.operation.name': 'send',
      'messaging.operation.type': 'send',
      'messaging.destination.name': task.queueName ?? '',
      'messaging.message.id': `${publicId('task', task.id)}:${task.attempt}`,
    };
    const options = { kind: SpanKind.PRODUCER, attributes, startTime: task.releasedAt ?? task.createdAt };
    const span = this.tracer.startSpan(`send ${task.queueName}`, options, under(task.trace));
    if (span.isRecording()) addMessage(span, task);
    return {
      trace: traceContextOf(span.spanContext()),
      end(delivered) {
        if (!delivered) markFailed(span, 'NOT_CONFIRMED');
        span.end();
      },
    };
  }

  /** A span as long as the pipeline's whole life. */
  ended(pipeline: Pipeline): void {
    if (!isSampled(pipeline.trace)) return;
    const options = { attributes: aboutPipeline(pipeline), startTime: pipeline.createdAt };
    const span = this.tracer.startSpan(`pipeline ${pipeline.planName}`, options, under(pipeline.trace));
    if (pipeline.error) addFailure(span, pipeline, pipeline.error, pipeline.updatedAt);
    else addOutput(span, pipeline);
    span.end(pipeline.updatedAt);
  }

  private start(caller: TraceContext | undefined, origin: Origin, submit: Submit): Promise<Answer> {
    const span = this.tracer.startSpan('init', {}, under(caller));
    // A trace that nobody records, and nobody else knows of, is not worth storing.
    if (!span.isRecording()) return submit(caller ? { ...origin, trace: traceContextOf(span.spanContext()) } : origin);
    const trace = traceContextOf(span.spanContext());
    const answered = submit({ ...origin, trace });
    answered.then(
      ({ pipeline }) => {
        if (pipeline) {
          span.updateName(`init ${pipeline.planName}`).setAttributes(aboutPipeline(pipeline));
          const isRepeat = pipeline.trace?.traceparent !== trace.traceparent;
          if (!isRepeat) addParams(span, pipeline, pipeline.params);
          else if (pipeline.trace) span.addLink({ context: spanContextOf(pipeline.trace) });
        }
        span.end();
      },
      (error) => endRefused(span, error),
    );
    return answered;
  }

  /** Which trace a command belongs to is known only once its pipeline has been read, so its span is made afterwards. */
  private change(command: AnyCommand, origin: Origin, submit: Submit): Promise<Answer> {
    const startTime = Date.now();
    const { trace: caller } = origin;
    const answered = submit(origin);
    answered.then(
      ({ pipeline, task }) => {
        const home = isSampled(pipeline?.trace) ? pipeline.trace : undefined;
        if (!home && !isSampled(caller)) return;
        const isFromOutside = home && (!isSampled(caller) || idsOf(caller).traceId !== idsOf(home).traceId);
        const links = isFromOutside && caller ? [{ context: spanContextOf(caller) }] : [];
        const attributes = { ...(pipeline && aboutPipeline(pipeline)), ...(task && aboutTask(task)) };
        const name = task ? `${command.op} ${task.name}` : command.op;
        const span = this.tracer.startSpan(
          name,
          { startTime, links, attributes },
          under(isFromOutside ? home : caller),
        );
        if (pipeline && span.isRecording()) describe(span, command, pipeline, task);
        span.end(Date.now());
      },
      (error) => {
        if (isSampled(caller)) endRefused(this.tracer.startSpan(command.op, { startTime }, under(caller)), error);
      },
    );
    return answered;
  }
}

/** With no pipeline there is no redactor, so nothing but the code is recorded. */
function endRefused(span: Span, error: unknown): void {
  markFailed(span, codeOf(error));
  span.end();
}

function describe(span: Span, command: AnyCommand, pipeline: Pipeline, task: Task | undefined): void {
  if ('attempt' in command && command.attempt !== undefined)
    span.setAttribute('shiftline.task.attempt', command.attempt);
  if (command.op === 'shift' && command.params) addParams(span, pipeline, command.params, task);
  if ('result' in command && command.result !== undefined) {
    if (task) addTaskResult(span, pipeline, task, command.result);
    else if (command.op === 'shift') addPayload(span, 'output', pipeline, command.toState, command.result);
  }
  if (command.op === 'signal') addPayload(span, 'input', pipeline, command.name, command.payload ?? null);
  if ('error' in command && command.error) addFailure(span, pipeline, command.error);
  if (command.op === 'taskDue' && task?.error && task.status !== 'open') addFailure(span, pipeline, task.error);
}

function aboutPipeline({ id, planName, state, phase, sequence, parent }: Pipeline): Attributes {
  return {
    'shiftline.pipeline.id': publicId('pipeline', id),
    'shiftline.pipeline.parent_id': parent && publicId('pipeline', parent.pipelineId),
    'shiftline.plan.name': planName,
    'shiftline.pipeline.state': state,
    'shiftline.pipeline.phase': phase,
    'shiftline.pipeline.sequence': sequence,
  };
}

function aboutTask({ id, pipelineId, addressName, attempt }: Task): Attributes {
  return {
    'shiftline.pipeline.id': publicId('pipeline', pipelineId),
    'shiftline.task.id': publicId('task', id),
    'shiftline.task.address': addressName ?? undefined,
    'shiftline.task.attempt': attempt,
  };
}
