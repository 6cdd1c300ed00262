/** A span for each task. It needs only OpenTelemetry's API, which does nothing until the program sets up an SDK. */
import { context, type Span, SpanKind, trace } from '@opentelemetry/api';
import { under } from '../../common/tracing/span-context.ts';
import { readTraceContext } from '../../common/tracing/trace-context.ts';
import type { Attempt } from './attempt.ts';

const tracer = trace.getTracer('shiftline');

/** Runs `work` in the task's span, the parent of the handler's spans and the report's. It records ids, never data. */
export function inSpan({ queue, message, ackHandles }: Attempt, work: (span: Span) => Promise<void>): Promise<void> {
  const headers = ackHandles[0]?.headers;
  const parent = under(readTraceContext(headers ?? message));
  const span = tracer.startSpan(`process ${queue}`, { kind: SpanKind.CONSUMER }, parent);
  if (span.isRecording()) {
    span.setAttributes({
      'messaging.system': headers ? 'rabbitmq' : 'shiftline',
      'messaging.operation.name': 'process',
      'messaging.operation.type': 'process',
      'messaging.destination.name': queue,
      'messaging.message.id': `${message.taskId}:${message.attempt}`,
      'shiftline.pipeline.id': message.pipelineId,
      'shiftline.plan.name': message.planName,
      'shiftline.task.id': message.taskId,
      'shiftline.task.address': message.addressName,
      'shiftline.task.attempt': message.attempt,
    });
  }
  return context.with(trace.setSpan(parent, span), work, undefined, span);
}
