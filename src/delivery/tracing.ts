import type { TraceContext } from '../common/trace-context.ts';
import type { Task } from '../engine/model.ts';

export interface SendTracer {
  /** One hand-over of a message begins. Gives nothing for a task that is not traced. */
  send(
    task: Task,
    system: 'rabbitmq' | 'shiftline',
  ): { trace: TraceContext; end(delivered: boolean): void } | undefined;
}

/** For a task that has no trace: one for each pipeline, and a span for each task. Nothing records it. */
export function unsampledTrace({ id, pipelineId }: Task): TraceContext {
  return { traceparent: `00-${pipelineId.replaceAll('-', '')}-${id.slice(19).replace('-', '')}-00` };
}
