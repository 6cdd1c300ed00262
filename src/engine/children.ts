/** What passes between a parent and its children once they have started. */

import type { Failure } from '../common/fields.ts';
import type { ChildEnded } from './commands.ts';
import type { Draft } from './draft.ts';
import { stackForUndo } from './ending/undo-stack.ts';
import type { Parent, Task } from './model.ts';
import { failureOf } from './phase.ts';
import { pathsAt } from './secrets/paths.ts';
import { errorToPassOn } from './secrets/reports.ts';
import { secretsToPassOn, takeSecretsOfOutput } from './secrets/taint.ts';
import { failAttempt, succeed } from './tasks/outcomes.ts';

/** Tells the parent, if there is one, how the pipeline ended. */
export function tellParent(draft: Draft): void {
  const { id: childId, parent, output = null, error, ending, undoTop } = draft.pipeline;
  if (!parent) return;
  const news = { op: 'childEnded', pipelineId: parent.pipelineId, taskId: parent.taskId, childId } as const;
  if (ending?.undoneForTaskId) draft.post({ ...news, taskId: ending.undoneForTaskId });
  else if (ending) draft.post({ ...news, error: error?.verbatim ? error : error && errorToPassOn(draft, error) });
  else {
    const mayHaveWork = undoTop !== undefined || draft.tasksWhere(mayYetNeedUndo).length > 0;
    const { marks, echoes } = pathsAt(draft.pipeline.secrets, 'output');
    const paths = { marks: marks && { output: marks }, echoes: echoes && { output: echoes } };
    const secrets = secretsToPassOn(draft, { output }, paths);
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
  return {
    op: 'childEnded',
    pipelineId: parent.pipelineId,
    taskId: parent.taskId,
    childId,
    error: { ...error, verbatim: true },
  };
}

export function hearChildEnded(draft: Draft, task: Task, news: ChildEnded): void {
  const { childId, output, secrets, error, undoable } = news;
  const { id, child } = task;
  if (!child?.running || child.pipelineId !== childId) return;
  const { ending } = draft.pipeline;
  if (ending && child.cancelling) draft.update({ ending: { ...ending, openChildren: ending.openChildren - 1 } });

  const echoes = secrets && takeSecretsOfOutput(draft, task.name, output ?? null, secrets);
  const ownsItsWork = task.role === 'detached' || task.role === 'hook';
  const ended = { plan: child.plan, pipelineId: childId, undoable: ownsItsWork ? undefined : undoable };
  draft.updateTask(id, error ? { child: ended } : { child: ended, succeeded: true, result: output, echoes });
  // A child that failed has undone its own work.
  if (!error && (task.undo || ended.undoable)) stackForUndo(draft, id);

  if (task.status !== 'open') return;
  const refusal = error ? undefined : draft.attempt(() => succeed(draft, id, output));
  const failure = error ?? (refusal ? failureOf(refusal) : undefined);
  if (failure) failAttempt(draft, id, failure);
}
