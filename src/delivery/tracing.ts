import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { Sendable } from '../engine/model.ts';

export interface SendTracer {
  /** Starts the span for one sending of a message. Gives nothing for a task that is not traced. */
  send(
    task: Sendable,
    system: 'rabbitmq' | 'shiftline',
  ): { trace: TraceContext; end(delivered: boolean): void } | undefined;
}

/** Ids for a task that has no trace: the pipeline's as the trace id, and the task's as the span id. Nothing is recorded. */
export function unsampledTrace({ id, pipelineId }: Sendable): TraceContext {
  return { traceparent: `00-${pipelineId.replaceAll('-', '')}-${id.slice(19).replace('-', '')}-00` };
}
