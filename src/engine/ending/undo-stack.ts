/** The tasks that may need undoing, newest on top. */
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';
import { isLive } from '../working-set.ts';
import { markIrreversible } from './reversible.ts';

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
    // One that has not succeeded keeps its action, as it may yet be revived or report.
    if (succeeded) draft.updateTask(id, { undo: undefined, child: child && { ...child, undoable: undefined } });
    else if (task.element) draft.updateTask(id, { undo: { ...undo, results: undefined } });
  }
  for (const id of underWay.reverse()) stackForUndo(draft, id);
}

export function unstack(draft: Draft, { id, undo }: Task): void {
  draft.update({ undoTop: undo?.belowId });
  draft.updateTask(id, { undo: { ...undo, stacked: undefined, belowId: undefined } });
}
