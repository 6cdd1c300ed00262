/** What passes between a parent and its children once they have started. */

import type { Failure } from '../common/fields.ts';
import { marksAt, marksOfMembers } from '../plan/marks.ts';
import type { ChildEnded } from './commands.ts';
import type { Draft } from './draft.ts';
import { stackForUndo } from './ending/undo-stack.ts';
import type { Parent, Task } from './model.ts';
import { failureOf } from './phase.ts';
import { mark, remember, secretsToPassOn } from './secrets/taint.ts';
import { veilOf } from './secrets/veil.ts';
import { failAttempt, succeed } from './tasks/outcomes.ts';

/** Tells the parent, if there is one, how the pipeline ended. */
export function tellParent(draft: Draft): void {
  const { id: childId, parent, output = null, error, ending, undoTop } = draft.pipeline;
  if (!parent) return;
  const news = { op: 'childEnded', pipelineId: parent.pipelineId, taskId: parent.taskId, childId } as const;
  if (ending?.undoneForTaskId) draft.post({ ...news, taskId: ending.undoneForTaskId });
  else if (ending) draft.post({ ...news, error: veilOf(draft.pipeline).failure(error) });
  else {
    const mayHaveWork = undoTop !== undefined || draft.tasksWhere(mayYetNeedUndo).length > 0;
    const marks = marksAt(draft.pipeline.secrets?.marks, 'output');
    const secrets = secretsToPassOn(draft, { output }, marks && { output: marks });
    draft.post({ ...news, output, secrets, undoable: mayHaveWork || undefined });
  }
}

/** It is not on the undo stack, but can get there: a task that a limit holds back, or a child that has not ended. */
const mayYetNeedUndo = (task: Task) =>
  task.status !== 'done' && (task.undo || (task.child && task.role !== 'detached'));

/** The news of a child that could not even be started, or found. */
export function childFailed(
  parent: Pick<Parent, 'pipelineId' | 'taskId'>,
  childId: string,
  error: Failure,
): ChildEnded {
  return { op: 'childEnded', pipelineId: parent.pipelineId, taskId: parent.taskId, childId, error };
}

export function hearChildEnded(draft: Draft, task: Task, news: ChildEnded): void {
  const { childId, output, secrets, error, undoable } = news;
  const { id, child } = task;
  if (!child?.running || child.pipelineId !== childId) return;
  const { ending } = draft.pipeline;
  if (ending && child.cancelling) draft.update({ ending: { ...ending, openChildren: ending.openChildren - 1 } });

  if (secrets) {
    mark(draft, 'results', marksOfMembers([[task.name, marksAt(secrets.marks, 'output')]]));
    const veil = veilOf(draft.pipeline);
    remember(draft, secrets.texts?.filter((text) => !veil.knows(text)) ?? []);
  }

  const ownsItsWork = task.role === 'detached' || task.role === 'hook';
  const ended = { plan: child.plan, pipelineId: childId, undoable: ownsItsWork ? undefined : undoable };
  draft.updateTask(id, error ? { child: ended } : { child: ended, succeeded: true, result: output });
  // A child that failed has undone its own work.
  if (!error && (task.undo || ended.undoable)) stackForUndo(draft, id);

  if (task.status !== 'open') return;
  const refusal = error ? undefined : draft.attempt(() => succeed(draft, id, output));
  const failure = error ?? (refusal ? failureOf(refusal) : undefined);
  if (failure) failAttempt(draft, id, failure);
}
