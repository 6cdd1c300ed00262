import { publicId } from '../../common/ids.ts';
import type { Compensation } from '../../plan/schema.ts';
import { sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import type { Child, Task } from '../model.ts';
import { resultsForUndo } from '../rounds.ts';
import { rememberSent } from '../secrets/taint.ts';
import { blankTask, buildTask } from '../tasks/create.ts';
import { mayHaveRun } from '../tasks/outcomes.ts';
import { release } from '../tasks/release.ts';
import { unstack } from './undo-stack.ts';

/** Starts the undo of the newest task that needs one, and returns its id. */
export function startNextUndo(draft: Draft): string | undefined {
  for (let id = draft.pipeline.undoTop; id !== undefined; id = draft.pipeline.undoTop) {
    const task = draft.task(id);
    const action = task.undo?.action;
    if (action && task.child?.undoable) {
      // It stays on top: the action's own undo comes first, and then the child's.
      draft.updateTask(id, { undo: { ...task.undo, action: undefined } });
      return startUndoAction(draft, task, action);
    }
    unstack(draft, task);
    if (task.child?.undoable) return startUndoOfChild(draft, task, task.child);
    if (action && mayHaveRun(task)) return startUndoAction(draft, task, action);
  }
  return undefined;
}

function startUndoAction(draft: Draft, task: Task, action: Compensation): string {
  const { error } = draft.pipeline;
  const results = resultsForUndo(draft, task);
  const result = task.result ?? null;
  // A late result, or an element's that was never gathered, is on its task alone.
  rememberSent(draft, result, { marks: sensitiveAt(draft.pipeline.secrets?.marks, 'results', task.name) });
  const undone = { taskId: publicId('task', task.id), input: task.undo?.input ?? null, result };
  // In a loop, `results` has moved on; the undo must see what its own task returned.
  const { item, itemMarks, itemEchoes } = task.undo ?? {};
  const itemSensitivity = { marks: itemMarks, echoes: itemEchoes };
  const locals = task.element
    ? { error, results, item, itemSensitivity, index: task.element.index }
    : { error, results: { ...results, [task.name]: result }, resultOf: task };
  const { id } = draft.putTask(buildTask(draft, { ...action, kind: 'queue' }, 'undo', locals, undone));
  release(draft, id);
  return id;
}

function startUndoOfChild(draft: Draft, task: Task, { plan, pipelineId, retries }: Child): string {
  // The child runs again while it undoes its work, and so needs its place under the limit again.
  const policy = task.policy?.concurrency && { concurrency: task.policy.concurrency };
  const { id } = draft.putTask({
    ...blankTask(draft, task.name, 'undo'),
    policy,
    child: { plan, pipelineId, retries },
  });
  release(draft, id);
  return id;
}
