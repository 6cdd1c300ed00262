/** What passes between a parent and its children once they have started. */

import type { Refusal } from '../common/errors.ts';
import type { Failure } from '../common/fields.ts';
import type { ChildEnded, RetryChild, UndoChild } from './commands.ts';
import type { Draft } from './draft.ts';
import type { OutboxMessage } from './effects.ts';
import { isReversible, markIrreversible } from './ending/reversible.ts';
import { stackForUndo } from './ending/undo-stack.ts';
import { isChildTask, type Task } from './model.ts';
import { rerunReasonOfChild } from './operator/retry-child.ts';
import { failureOf } from './phase.ts';
import { sensitivityAt, sensitivityUnder } from './secrets/paths.ts';
import { secretsToPassOn, takeSecretsOfOutput } from './secrets/taint.ts';
import { passOnPlace } from './tasks/fan-out.ts';
import { returnPermit } from './tasks/move.ts';
import { failAttempt, succeed } from './tasks/outcomes.ts';
import { startChild } from './tasks/release.ts';
import { askForRerun } from './tasks/revive.ts';

/** Tells the parent, if there is one, how the pipeline ended. */
export function tellParent(draft: Draft, { restart }: Pick<ChildEnded, 'restart'> = {}): void {
  const { id: childId, parent, output = null, error, ending, undoTop } = draft.pipeline;
  if (!parent) return;
  const { pipelineId, taskId, retries } = parent;
  const reversible = isReversible(draft) || undefined;
  const news = { op: 'childEnded', pipelineId, taskId, childId, retries, reversible, restart } as const;
  if (ending?.undoneForTaskId) draft.post({ ...news, taskId: ending.undoneForTaskId });
  else if (ending)
    draft.post({
      ...news,
      error: error?.verbatim ? error : error && draft.secretSearch.errorToPassOn(error),
      rerunReason: rerunReasonOfChild(draft, ending),
    });
  else {
    const mayHaveWork = undoTop !== undefined || draft.tasksWhere(mayYetNeedUndo).length > 0;
    const sensitivity = sensitivityUnder('output', sensitivityAt(draft.pipeline.secrets, 'output'));
    const isSensitive = Object.values(sensitivity).some(Boolean);
    const secrets = isSensitive ? secretsToPassOn(draft, { output }, sensitivity) : undefined;
    draft.post({ ...news, output, secrets, undoable: mayHaveWork || undefined });
  }
}

/** It is not on the undo stack, but can get there: a task that a limit holds back, or a child that has not ended. */
const mayYetNeedUndo = (task: Task) =>
  task.status !== 'done' && (task.undo || (isChildTask(task) && task.role !== 'detached'));

function childFailed({ parentId, taskId, pipelineId, retries }: Omit<UndoChild, 'op'>, error: Failure): ChildEnded {
  return {
    op: 'childEnded',
    pipelineId: parentId,
    taskId,
    childId: pipelineId,
    retries,
    error: { ...error, verbatim: true },
  };
}

export function retryRefused(request: RetryChild, rerunReason: string): ChildEnded {
  const message = `The task cannot be retried: ${askForRerun(rerunReason)}.`;
  return { ...childFailed(request, { message, code: 'WRONG_PHASE' }), rerunReason };
}

/** The answer for a parent that waits on a child which could not be started, or has been purged. */
export function answerToRefused(outboxMessage: OutboxMessage, refusal: Refusal): ChildEnded | undefined {
  const error = failureOf(refusal);
  switch (outboxMessage.op) {
    case 'startChild': {
      const { pipelineId: parentId, taskId } = outboxMessage.parent;
      return {
        ...childFailed({ parentId, taskId, pipelineId: outboxMessage.pipelineId }, error),
        reversible: true,
        neverStarted: true,
      };
    }
    case 'undoChild':
      return childFailed(outboxMessage, error);
    case 'retryChild':
      if (outboxMessage.rerun) return { ...childFailed(outboxMessage, error), restart: true };
      return retryRefused(outboxMessage, 'its child pipeline is gone, and a new one may repeat its work');
    default:
      return undefined;
  }
}

export function hearChildEnded(draft: Draft, task: Task, news: ChildEnded): void {
  const { childId, output, secrets, error, undoable, retries, rerunReason, neverStarted } = news;
  const { id, child } = task;
  if (!child?.running || child.pipelineId !== childId || child.retries !== retries) return;
  const ownsItsWork = task.role === 'detached' || task.role === 'hook';
  const isUndoneWithParent = error ? news.reversible : task.undo?.action || (news.reversible && !ownsItsWork);
  if (!isUndoneWithParent && task.role !== 'undo' && task.role !== 'hook') markIrreversible(draft);
  if (news.restart && task.status === 'open') {
    startChild(draft, task, child);
    return;
  }
  const { ending } = draft.pipeline;
  if (ending && child.cancelling) draft.update({ ending: { ...ending, openChildren: ending.openChildren - 1 } });

  const origins = secrets && takeSecretsOfOutput(draft, task.name, output ?? null, secrets);

  const ended = {
    plan: child.plan,
    pipelineId: childId,
    retries,
    rerunReason,
    neverStarted,
    undoable: ownsItsWork ? undefined : undoable,
  };
  draft.updateTask(
    id,
    error
      ? { child: ended }
      : { child: ended, succeeded: true, result: output, echoes: origins?.echoes, provenance: origins?.provenance },
  );
  // A child that failed has undone its own work.
  if (!error && (task.undo || ended.undoable)) stackForUndo(draft, id);

  if (task.status !== 'open') {
    returnPermit(draft, id, 'concurrency');
    if (task.status === 'dead' && task.element) passOnPlace(draft, task.element.fanOutId);
    return;
  }
  const refusal = error ? undefined : draft.attempt(() => succeed(draft, id, output));
  const failure = error ?? (refusal ? failureOf(refusal) : undefined);
  if (failure) failAttempt(draft, id, failure);
}
