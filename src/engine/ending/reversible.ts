/** Whether a child has done work that no undo takes back. Only one that has not can safely be started anew. */
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';
import { isLive } from '../working-set.ts';

const hasNoUndo = ({ undo, role }: Task) => !undo?.action && role !== 'undo' && role !== 'hook';

export function markIrreversible(draft: Draft): void {
  if (draft.pipeline.reversible) draft.update({ reversible: undefined });
}

/** The task has run, or may have. */
export function noteWork(draft: Draft, task: Task): void {
  if (hasNoUndo(task)) markIrreversible(draft);
}

/** For a pipeline that has ended. */
export function isReversible(draft: Draft): boolean {
  const { reversible, ending, undoTop } = draft.pipeline;
  if (!reversible || (ending && undoTop !== undefined)) return false;
  const isLeft = (task: Task) => (task.role === 'undo' ? task.status !== 'done' : isLive(task) && hasNoUndo(task));
  return draft.tasksWhere(isLeft).length === 0;
}
