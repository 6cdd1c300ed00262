/**
 * The service's spans. A pipeline and its tasks store the context of the span that started it, so any replica can
 * add to the trace at any later time, and no span stays open in memory while the pipeline waits.
 */

import type { ServerResponse } from 'node:http';
import { type Attributes, type Span, SpanKind, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import { type Json, type JsonObject, parseJson, stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { publicId } from '../common/model/ids.ts';
import { isNamedLikeSecret, REDACTED } from '../common/secrets/redacted.ts';
import { KIB } from '../common/time/units.ts';
import { spanContextOf, traceContextOf, under } from '../common/tracing/span-context.ts';
import { idsOf, isSampled, type TraceContext } from '../common/tracing/trace-context.ts';
import { payloadText } from '../delivery/encode.ts';
import type { Pipeline, Sendable, TaskWithOutcome } from '../engine/model.ts';
import { hide } from '../engine/secrets/paths.ts';
import { redactorOf } from '../redaction/redactor.ts';
import type { Answer, AnyCommand, Origin } from '../rules/commands.ts';
import type { Submit, WorkTracer } from '../runtime/types.ts';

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
    // An awaited child is traced only if its parent is. A detached one begins a trace of its own.
    return command.trace || command.parent.depth === 0 ? this.start(command.trace, origin, submit) : submit(origin);
  }

  /** Opens the span for sending a task's message. It starts at the task's release, so that time in the outbox shows. */
  send(task: Sendable, system: string): ReturnType<WorkTracer['send']> {
    if (!isSampled(task.trace)) return undefined;
    const destination = task.policy?.amqp?.exchange ?? task.queueName ?? '';
    const attributes = {
      ...aboutTask(task),
      'messaging.system': system,
      'messaging.operation.name': 'send',
      'messaging.operation.type': 'send',
      'messaging.destination.name': destination,
      'messaging.message.id': `${publicId('task', task.id)}:${task.attempt}`,
    };
    const options = { kind: SpanKind.PRODUCER, attributes, startTime: task.releasedAt ?? task.createdAt };
    const span = this.tracer.startSpan(`send ${destination}`, options, under(task.trace));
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
    // An unsampled trace is stored only if it is the caller's, which must still be passed on to consumers.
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
        const pipelineTrace = isSampled(pipeline?.trace) ? pipeline.trace : undefined;
        if (!pipelineTrace && !isSampled(caller)) return;
        const isFromOutside =
          pipelineTrace && (!isSampled(caller) || idsOf(caller).traceId !== idsOf(pipelineTrace).traceId);
        const links = isFromOutside && caller ? [{ context: spanContextOf(caller) }] : [];
        const attributes = { ...(pipeline && aboutPipeline(pipeline)), ...(task && aboutTask(task)) };
        const name = task ? `${command.op} ${task.name}` : command.op;
        const parent = under(isFromOutside ? pipelineTrace : caller);
        const span = this.tracer.startSpan(name, { startTime, links, attributes }, parent);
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
  markFailed(span, error instanceof Refusal ? error.code : 'INTERNAL');
  span.end();
}

function describe(span: Span, command: AnyCommand, pipeline: Pipeline, task: TaskWithOutcome | undefined): void {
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

function aboutTask({ id, pipelineId, addressName, attempt }: Sendable): Attributes {
  return {
    'shiftline.pipeline.id': publicId('pipeline', pipelineId),
    'shiftline.task.id': publicId('task', id),
    'shiftline.task.address': addressName ?? undefined,
    'shiftline.task.attempt': attempt,
  };
}

// The functions below put users' data into spans, always after redacting it.

const MAX_DATA_BYTES = KIB;
const encoder = new TextEncoder();
const scratch = new Uint8Array(MAX_DATA_BYTES);

/** Never cuts inside a character. */
const cut = (text: string) => text.slice(0, encoder.encodeInto(text, scratch).read);

function addData(span: Span, event: 'input' | 'output' | 'error', value: Json, time?: number): void {
  const text = stringifyJson(value, (key, member) =>
    member !== undefined && isNamedLikeSecret(key) ? REDACTED : member,
  );
  const data = cut(text);
  span.addEvent(event, { 'shiftline.data': data, 'shiftline.truncated': data.length < text.length }, time);
}

/** Pass `task` if the params came in the report of that task's consumer. */
function addParams(span: Span, pipeline: Pipeline, params: JsonObject, task?: TaskWithOutcome): void {
  const redactor = redactorOf(pipeline);
  addData(span, 'input', task ? redactor.report(redactor.params(params)) : redactor.params(params));
}

function addTaskResult(span: Span, pipeline: Pipeline, task: TaskWithOutcome, result: Json): void {
  const shown = isNamedLikeSecret(task.name) ? REDACTED : redactorOf(pipeline).taskResult({ ...task, result });
  addData(span, 'output', shown);
}

/** What a signal or a form gave under this name. */
function addPayload(span: Span, event: 'input' | 'output', pipeline: Pipeline, name: string, result: Json) {
  addData(span, event, isNamedLikeSecret(name) ? REDACTED : redactorOf(pipeline).payload(name, result));
}

function addOutput(span: Span, pipeline: Pipeline): void {
  addData(span, 'output', redactorOf(pipeline).searchedOutput(pipeline.output ?? null), pipeline.updatedAt);
}

/** A message was redacted when it was made, except for an explicit input. `sensitive` says if that holds a secret. */
function addMessage(span: Span, task: Sendable): void {
  const { params, results, input, undo, sensitive } = parseJson(payloadText(task)) as JsonObject;
  addData(
    span,
    'input',
    sensitive ? REDACTED : hide({ params, results, input, undo } as Json, { marks: task.reportedParts }),
  );
}

function addFailure(span: Span, pipeline: Pipeline, failure: Failure, time?: number): void {
  const redacted = redactorOf(pipeline).failure(failure);
  addData(span, 'error', redacted as Json, time);
  markFailed(span, cut(redacted.code ?? '_OTHER'));
}

function markFailed(span: Span, code: string): void {
  span.setAttribute('error.type', code).setStatus({ code: SpanStatusCode.ERROR, message: code });
}
