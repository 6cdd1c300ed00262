/**
 * Which of a pipeline's tasks a decision may need. The rest are history, and are loaded only when a report names
 * them, so that step 10,000 of a loop costs what step 10 does.
 */
import type { Pipeline, Task } from './model.ts';

export function isLive(task: Task): boolean {
  return task.status === 'held' || task.status === 'open';
}

/** Whether decisions need the task however old its visit is. */
export function isPinned(task: Task): boolean {
  const { undo, child, element, interrupted } = task;
  // The first task of a fan-out keeps the results that the undos of all its tasks read.
  return isLive(task) || Boolean(undo?.stacked || child?.running || interrupted || (element && undo?.results));
}

/** Decisions need every task of this visit and of later ones. */
export function oldestSequenceNeeded(pipeline: Pipeline): number {
  let oldest = pipeline.sequence;
  if (pipeline.fanOuts)
    for (const fanOut of Object.values(pipeline.fanOuts)) oldest = Math.min(oldest, fanOut.sequence);
  return oldest;
}

export function dropHistory(pipeline: Pipeline, tasks: Map<string, Task>): void {
  const oldest = oldestSequenceNeeded(pipeline);
  for (const task of tasks.values()) if (task.sequence < oldest && !isPinned(task)) tasks.delete(task.id);
}
