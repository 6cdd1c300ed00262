import type { TraceContext } from '../../common/trace-context.ts';
import type { Task } from '../../engine/model.ts';

/** For a task that has no trace: one for each pipeline, and a span for each task. Nothing records it. */
export function unsampledTrace({ id, pipelineId }: Task): TraceContext {
  return { traceparent: `00-${pipelineId.replaceAll('-', '')}-${id.slice(19).replace('-', '')}-00` };
}
