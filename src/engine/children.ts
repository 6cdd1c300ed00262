/** The messages between a parent and its children once they have started: a child's end, and a retry or cancel. */

import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { publicId } from '../common/model/ids.ts';
import type { CancelChild, ChildEnded, RetryChild, UndoChild } from './commands.ts';
import type { Draft } from './draft.ts';
import type { OutboxMessage } from './effects.ts';
import { cancel, isUndoing } from './ending/begin.ts';
import { isReversible, markIrreversible, stackForUndo } from './ending/undo-stack.ts';
import { type Ending, isChildTask, type Task } from './model.ts';
import { askForRerun, obstacleToReopening, reopen, resendUnfinished, unfinishedTasks } from './operator/retry.ts';
import { failureOf, isUnderWay } from './phase.ts';
import { sensitivityAt, sensitivityUnder } from './secrets/paths.ts';
import { secretsToPassOn, takeSecretsOfOutput } from './secrets/taint.ts';
import { passOnSlot } from './tasks/fan-out.ts';
import { returnPermit } from './tasks/move.ts';
import { failAttempt, succeed } from './tasks/outcomes.ts';
import { startChild } from './tasks/release.ts';

/** Tells the parent, if there is one, how the pipeline ended. */
export function notifyParent(draft: Draft, { restart }: Pick<ChildEnded, 'restart'> = {}): void {
  const { id: childId, parent, output = null, error, ending, undoTop } = draft.pipeline;
  if (!parent) return;
  const { pipelineId, taskId, retries } = parent;
  const reversible = isReversible(draft) || undefined;
  const ended = { op: 'childEnded', pipelineId, taskId, childId, retries, reversible, restart } as const;
  if (ending?.undoneForTaskId) draft.post({ ...ended, taskId: ending.undoneForTaskId });
  else if (ending)
    draft.post({
      ...ended,
      error: error?.verbatim ? error : error && draft.secretSearch.errorToPassOn(error),
      rerunReason: rerunReasonOfChild(draft, ending),
    });
  else {
    const mayHaveWork = undoTop !== undefined || draft.hasTask('may yet need undo', mayYetNeedUndo);
    const sensitivity = sensitivityUnder('output', sensitivityAt(draft.pipeline.secrets, 'output'));
    const isSensitive = Object.values(sensitivity).some(Boolean);
    const secrets = isSensitive ? secretsToPassOn(draft, { output }, sensitivity) : undefined;
    draft.post({ ...ended, output, secrets, undoable: mayHaveWork || undefined });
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

function retryRefused(request: RetryChild, rerunReason: string): ChildEnded {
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

export function handleChildEnded(draft: Draft, task: Task, ended: ChildEnded): void {
  const { childId, output, secrets, error, retries, rerunReason, neverStarted } = ended;
  const { id, child } = task;
  if (!child?.running || child.pipelineId !== childId || child.retries !== retries) return;
  const ownsItsWork = task.role === 'detached' || task.role === 'hook';
  const isUndoneWithParent = error ? ended.reversible : task.undo?.action || (ended.reversible && !ownsItsWork);
  if (!isUndoneWithParent && task.role !== 'undo' && task.role !== 'hook') markIrreversible(draft);
  if (ended.restart && task.status === 'open') {
    startChild(draft, task, child);
    return;
  }
  const { ending } = draft.pipeline;
  if (ending && child.cancelling) draft.update({ ending: { ...ending, openChildren: ending.openChildren - 1 } });

  const origins = secrets && takeSecretsOfOutput(draft, task.name, output ?? null, secrets);

  const undoable = ownsItsWork ? undefined : ended.undoable;
  draft.updateTask(id, {
    child: { plan: child.plan, pipelineId: childId, retries, rerunReason, neverStarted, undoable },
  });
  if (!error)
    draft.updateTask(id, { succeeded: true, result: output, echoes: origins?.echoes, provenance: origins?.provenance });
  // A child that failed has undone its own work.
  if (!error && (task.undo || undoable)) stackForUndo(draft, id);

  if (task.status !== 'open') {
    returnPermit(draft, id, 'concurrency');
    if (task.status === 'dead' && task.element) passOnSlot(draft, task.element.fanOutId);
    return;
  }
  const refusal = error ? undefined : draft.attempt(() => succeed(draft, id, output));
  const failure = error ?? (refusal ? failureOf(refusal) : undefined);
  if (failure) failAttempt(draft, id, failure);
}

/** Why retrying this ended child could do some work twice. */
function rerunReasonOfChild(draft: Draft, ending: Ending): string | undefined {
  const child = `its child pipeline ${publicId('pipeline', draft.pipeline.id)}`;
  const obstacle = obstacleToReopening(draft, ending);
  if (obstacle) {
    if (isReversible(draft)) return undefined;
    return `${child} cannot resume, since ${obstacle}, and a new one would repeat work that has not been undone`;
  }
  const risky = unfinishedTasks(draft, 'risky')[0];
  return risky && (risky.child?.rerunReason ?? `${child} has a task that was claimed, and may have run`);
}

/**
 * The child resumes where it stopped. One that cannot is replaced by a new pipeline, which needs `rerun` unless the old
 * one has left no work behind.
 */
export function retryForParent(draft: Draft, request: RetryChild): void {
  const { parent, ending } = draft.pipeline;
  if (!parent || !ending || request.retries <= (parent.retries ?? 0)) return;
  draft.update({ parent: { ...parent, retries: request.retries } });

  const { rerun } = request;
  const rerunReason = rerunReasonOfChild(draft, ending);
  if (rerunReason && !rerun) draft.post(retryRefused(request, rerunReason));
  else if (obstacleToReopening(draft, ending)) notifyParent(draft, { restart: true });
  else {
    const refusal = draft.attempt(() => {
      draft.journal('retry', { reason: 'Its parent was retried.', error: draft.pipeline.error ?? null });
      reopen(draft, ending);
      resendUnfinished(draft, rerun);
    });
    if (refusal instanceof Refusal) notifyParent(draft);
  }
}

export function cancelForParent(draft: Draft, { retries = 0, undo }: CancelChild): void {
  const { parent } = draft.pipeline;
  if (!parent || retries < (parent.retries ?? 0)) return;
  if (retries > (parent.retries ?? 0)) {
    // The cancel has overtaken the retry that it cancels, so the child is still at its earlier end.
    draft.update({ parent: { ...parent, retries } });
    notifyParent(draft);
  }
  if (isUnderWay(draft.pipeline) || (undo === false && isUndoing(draft.pipeline))) {
    cancel(draft, { reason: 'Its parent no longer waits for it.', undo });
  }
}
