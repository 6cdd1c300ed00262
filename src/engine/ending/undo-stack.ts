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
  const underWay: string[] = [];
  for (let id = draft.pipeline.undoTop; id !== undefined; id = draft.pipeline.undoTop) {
    unstack(draft, draft.task(id));
    const task = draft.task(id);
    const { succeeded, undo, child } = task;
    if (isLive(task)) {
      underWay.push(id);
      continue;
    }
    markIrreversible(draft);
    // One that has not succeeded keeps its action, as it may yet be retried or report.
    if (succeeded) draft.updateTask(id, { undo: undefined, child: child && { ...child, undoable: undefined } });
    else if (task.element) draft.updateTask(id, { undo: { ...undo, results: undefined } });
  }
  for (const id of underWay.reverse()) stackForUndo(draft, id);
}

export function unstack(draft: Draft, { id, undo }: Task): void {
  draft.update({ undoTop: undo?.belowId });
  draft.updateTask(id, { undo: { ...undo, stacked: undefined, belowId: undefined } });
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
  return draft.tasksWhere(isLeft).length === 0;
}
