/** How an attempt, or a whole task, comes to its end. */

import type { Json } from '../../common/json/exact.ts';
import type { Failure } from '../../common/model/fields.ts';
import { publicId } from '../../common/model/ids.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import { recordWork } from '../ending/undo-stack.ts';
import type { ReplayFacts } from '../history.ts';
import { isChildTask, type Task } from '../model.ts';
import { setTaskResultOrigins } from '../secrets/taint.ts';
import { isLive } from '../working-set.ts';
import { closeElement } from './fan-out.ts';
import { isFinished, moveTask } from './move.ts';
import { isRetried, isUnsafeToRepeat, retryDelayMs, withJitter } from './policy.ts';

/** Enough to recognise any late report, while a task that times out for ever does not grow without bound. */
const MAX_ATTEMPTS_REMEMBERED = 100;

export const withAttempt = (attempts: number[] | undefined, attempt: number) =>
  [...(attempts ?? []), attempt].slice(-MAX_ATTEMPTS_REMEMBERED);

export const mayHaveRun = (task: Task) => Boolean(task.succeeded || task.unreported?.length || task.outcomeUnknown);

/** It may have run, and cannot be undone: a person must find out whether the pipeline really failed. */
export function needsPerson(task: Task): boolean {
  return task.policy?.mustClaim === true && !task.undo && mayHaveRun(task);
}

/** `result` is undefined where the report must leave `results` alone. */
export function succeed(draft: Draft, taskId: string, result: Json | undefined): void {
  const before = draft.task(taskId);
  const { sequence } = draft.pipeline;
  const setsResult = result !== undefined;
  const task = moveTask(draft, taskId, 'done', {
    succeeded: true,
    payload: null,
    error: undefined,
    arrival: draft.takeArrival(),
    doneInSequence: sequence === before.sequence ? undefined : sequence,
    setsResult: setsResult === (before.result !== undefined) ? undefined : setsResult,
  });
  if (task.element) closeElement(draft, task, isLive(before) && before.heldBy !== 'maxParallel');
  else if (result !== undefined && task.role !== 'undo') {
    setResult(draft, task.name, result, task.sequence);
    setTaskResultOrigins(draft, task.name, result, [task]);
  }
}

function recordFailedAttempt(draft: Draft, task: Task, error: Failure, facts?: ReplayFacts): void {
  const { id: taskId, name, queueName, attempt, releasedAt = task.createdAt } = task;
  const childId = task.child?.pipelineId ? publicId('pipeline', task.child.pipelineId) : null;
  draft.journal(
    'attemptFailed',
    {
      taskId: publicId('task', taskId),
      name,
      queueName,
      childId,
      attempt,
      releasedAt,
      error,
    },
    facts,
  );
}

export function failAttempt(draft: Draft, taskId: string, error: Failure, retryable = true): void {
  const task = draft.task(taskId);
  const mayRetry = retryable && isRetried(task, error) && !isUnsafeToRepeat(task, error);
  const delayMs = mayRetry ? retryDelayMs(task, draft.world.random()) : undefined;
  if (delayMs === undefined) {
    failLastAttempt(draft, taskId, error, retryable);
    return;
  }
  recordFailedAttempt(draft, task, error);
  moveTask(draft, taskId, 'held', { error, unhandledSince: undefined, heldBy: 'retry', dueAt: draft.now + delayMs });
}

export function failLastAttempt(draft: Draft, taskId: string, error: Failure, retryable = true): void {
  const task = draft.task(taskId);
  const awaitsPerson = (retryable && isRetried(task, error) && task.policy?.retry?.exhausted === 'stuck') || undefined;
  recordFailedAttempt(draft, task, error, { dead: { awaitsPerson, needsPerson: needsPerson(task) || undefined } });
  endAsDead(draft, taskId, { error, unhandledSince: undefined, runs: undefined, awaitsPerson });
}

export function endAsDead(draft: Draft, taskId: string, changes: Partial<Task>): void {
  const dead = moveTask(draft, taskId, 'dead', changes);
  // A child that has timed out keeps its slot under `maxParallel` until it has stopped.
  if (dead.element) closeElement(draft, dead, !dead.child?.running);
  else if (isFinished(dead)) setResult(draft, dead.name, null, dead.sequence);
}

export function timeOut(draft: Draft, task: Task): void {
  stopWaitingForAttempt(draft, task);
  const error = { message: `Attempt ${task.attempt} of "${task.name}" was not reported in time.`, code: 'TIMEOUT' };
  failAttempt(draft, task.id, error);
}

export function abandon(draft: Draft, task: Task): void {
  if (task.status === 'open') stopWaitingForAttempt(draft, task);
  moveTask(draft, task.id, 'abandoned');
}

/** Ends the open attempt without a report. The consumer that has it may still do the work. */
export function stopWaitingForAttempt(draft: Draft, task: Task): void {
  if (isChildTask(task)) {
    cancelChild(draft, task);
    return;
  }
  // An attempt that opens and ends within one commit is never sent.
  const wasSent = draft.storedTasks.get(task.id)?.attempt === task.attempt;
  const mayRun = task.policy?.mustClaim ? task.claimId !== undefined : wasSent;
  if (mayRun) recordWork(draft, task);
  const list = mayRun ? 'unreported' : 'voided';
  draft.updateTask(task.id, { [list]: withAttempt(task[list], task.attempt) });
}

export function cancelChild(draft: Draft, { child }: Task): void {
  if (!child?.running || !child.pipelineId) return;
  const { pipelineId, retries } = child;
  const undo = draft.pipeline.ending?.skipsUndo ? false : undefined;
  draft.post({ op: 'cancelChild', pipelineId, retries, undo }, { afterId: pipelineId });
}

/** The delay grows with the wait: it is short during a rolling deploy, and long if the handler stays missing. */
const OFFER_DELAY = { shareOfWait: 0.1, minMs: 250, maxMs: 30_000 };

/** A consumer that lacks the handler has tried nothing. So the attempt does not count, and the task is sent again. */
export function waitForHandler(draft: Draft, task: Task, error: Failure): void {
  const { unhandledSince = draft.now, forgivenAttempts = 0 } = task;
  // Only the first is recorded, or a long wait would fill the history.
  if (task.unhandledSince === undefined) recordFailedAttempt(draft, task, error);
  const { shareOfWait, minMs, maxMs } = OFFER_DELAY;
  const delayMs = Math.min(Math.max((draft.now - unhandledSince) * shareOfWait, minMs), maxMs);
  moveTask(draft, task.id, 'held', {
    heldBy: 'handler',
    dueAt: draft.now + withJitter(delayMs, draft.world.random()),
    forgivenAttempts: forgivenAttempts + 1,
    unhandledSince,
    error,
  });
}
