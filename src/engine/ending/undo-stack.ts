/** The tasks that may need undoing, newest on top. */
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';

export function stackForUndo(draft: Draft, taskId: string): void {
  const { undo } = draft.task(taskId);
  if (undo?.stacked) return;
  draft.updateTask(taskId, { undo: { ...undo, stacked: true, belowId: draft.pipeline.undoTop } });
  draft.update({ undoTop: taskId });
}

export function unstack(draft: Draft, { id, undo }: Task): void {
  draft.update({ undoTop: undo?.belowId });
  draft.updateTask(id, { undo: { ...undo, stacked: undefined, belowId: undefined } });
}
