/**
 * The stack of tasks that may need undoing, newest on top, and whether a child has done work that cannot be undone.
 * Only a child that has not, a `reversible` one, can safely be replaced by a new pipeline.
 */
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';
import { isLive } from '../working-set.ts';

export function stackForUndo(draft: Draft, taskId: string): void {
  const { undo } = draft.task(taskId);
  if (undo?.stacked) return;
  draft.updateTask(taskId, { undo: { ...undo, stacked: true, belowId: draft.pipeline.undoTop } });
  draft.update({ undoTop: taskId });
}

/** Makes the work that has finished final. Only tasks that are still under way stay on the stack. */
export function commitWork(draft: Draft): void {
  const stacked = topOfStack(draft, () => true);
  draft.map(stacked, (task) => {
    const { id, succeeded, undo, child } = unstack(draft, task);
    if (isLive(task)) return;
    markIrreversible(draft);
    // One that has not succeeded keeps its action, as it may yet be retried or report.
    if (succeeded) draft.updateTask(id, { undo: undefined, child: child && { ...child, undoable: undefined } });
    else if (task.element) draft.updateTask(id, { undo: { ...undo, results: undefined } });
  });
  draft.map(stacked.filter(isLive).reverse(), ({ id }) => stackForUndo(draft, id));
}

/** Newest first, down to the first task that does not match. */
export function topOfStack(draft: Draft, matches: (task: Task) => boolean): Task[] {
  const tasks: Task[] = [];
  for (let id = draft.pipeline.undoTop; id !== undefined; id = tasks.at(-1)?.undo?.belowId) {
    const task = draft.task(id);
    if (!matches(task)) break;
    tasks.push(task);
  }
  return tasks;
}

export function unstack(draft: Draft, { id, undo }: Task): Task {
  draft.update({ undoTop: undo?.belowId });
  return draft.updateTask(id, { undo: { ...undo, stacked: undefined, belowId: undefined } });
}

const hasNoUndo = ({ undo, role }: Task) => !undo?.action && role !== 'undo' && role !== 'hook';

export function markIrreversible(draft: Draft): void {
  if (draft.pipeline.reversible) draft.update({ reversible: undefined });
}

/** The task has run, or may have. */
export function recordWork(draft: Draft, task: Task): void {
  if (hasNoUndo(task)) markIrreversible(draft);
}

/** For a pipeline that has ended. */
export function isReversible(draft: Draft): boolean {
  const { reversible, ending, undoTop } = draft.pipeline;
  if (!reversible || (ending && undoTop !== undefined)) return false;
  // A detached child outlives a failure, and its `compensate` runs only once it has completed.
  const goesOn = (task: Task) => hasNoUndo(task) || (ending !== undefined && task.role === 'detached');
  const isLeft = (task: Task) => (task.role === 'undo' ? task.status !== 'done' : isLive(task) && goesOn(task));
  return !draft.hasTask(`left by its ${ending ? 'ending' : 'completion'}`, isLeft);
}
