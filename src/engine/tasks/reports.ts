/**
 * Consumers' reports on their tasks. A thrown refusal undoes the command's changes, but a returned one keeps them: a
 * report that comes too late to count still tells whether there is something to undo.
 */

import type { Json } from '../../common/json/exact.ts';
import { INDETERMINATE, Refusal, UNKNOWN_ADDRESS } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import type { Claim, Complete, Fail, Heartbeat, SystemCommand } from '../commands.ts';
import type { Draft } from '../draft.ts';
import { recordWork, stackForUndo } from '../ending/undo-stack.ts';
import { isChildTask, type Task } from '../model.ts';
import { echoesInReport } from '../secrets/taint.ts';
import { failAttempt, stopWaitingForAttempt, succeed, waitForHandler, withAttempt } from './outcomes.ts';
import { attemptDueAt, earliest } from './policy.ts';
import { endIfRepeatedTooOften, recordRun } from './runs.ts';

export function staleTask(task: Task, reason: string): Refusal {
  const taskId = publicId('task', task.id);
  const message = `Task ${taskId} ${reason}. Stop working on it, and acknowledge its message.`;
  return new Refusal('STALE_TASK', message, { taskId, status: task.status, attempt: task.attempt });
}

function staleAttempt(task: Task, attempt: number): Refusal {
  return staleTask(task, attempt < task.attempt ? `has gone on to attempt ${task.attempt}` : `is ${task.status}`);
}

const claimedByAnother = (task: Task) => staleTask(task, 'has been claimed by another consumer');

/** The attempt that a report is about: the latest, unless it says otherwise. */
export function reportedAttempt(task: Task, attempt = task.attempt): number {
  const id = publicId('task', task.id);
  if (isChildTask(task)) throw new Refusal('BAD_REQUEST', `Task ${id} is a child pipeline, which reports by ending.`);
  if (task.attempt === 0) throw new Refusal('BAD_REQUEST', `Task ${id} has not been released to any consumer.`);
  if (attempt > task.attempt) {
    throw new Refusal('BAD_REQUEST', `Task ${id} has had no attempt ${attempt}. Send the \`attempt\` of the message.`);
  }
  return attempt;
}

export function complete(draft: Draft, task: Task, report: Complete): Refusal | undefined {
  if (acceptSuccess(draft, task, reportedAttempt(task, report.attempt), report.result ?? null)) return;
  return staleTask(task, 'is no longer waited for');
}

/** Returns whether the task is done. If `setsResult` is false, the task is closed but `results` do not change. */
export function acceptSuccess(draft: Draft, task: Task, attempt: number, result?: Json, setsResult = true): boolean {
  const { id } = task;
  if (task.succeeded && !task.unreported?.includes(attempt)) return task.status === 'done';

  if (task.status === 'open' && attempt !== task.attempt) stopWaitingForAttempt(draft, task);
  draft.updateTask(id, {
    succeeded: true,
    result: task.succeeded ? task.result : result,
    echoes: task.succeeded ? task.echoes : echoesInReport(draft, task, result),
    unreported: draft.task(id).unreported?.filter((other) => other !== attempt),
  });
  recordWork(draft, task);
  // Where its undo has already run, this success needs another.
  if (task.undo) stackForUndo(draft, id);

  if (task.status === 'done') return true;
  const { sequence, ending } = draft.pipeline;
  const waitIsOver = task.role === 'awaited' && (task.sequence !== sequence || ending !== undefined);
  if (task.status === 'abandoned' || waitIsOver) return false;
  succeed(draft, id, setsResult ? result : undefined);
  return true;
}

export function fail(draft: Draft, task: Task, report: Fail): Refusal | undefined {
  const attempt = reportedAttempt(task, report.attempt);
  const mayHaveTakenEffect = report.error.category === INDETERMINATE;
  if (isOpenAttempt(task, attempt)) {
    const { error, retryable = true } = report;
    if (mayHaveTakenEffect) recordUnknownOutcome(draft, report);
    const lacksHandler = error.code === UNKNOWN_ADDRESS && retryable && task.claimId === undefined;
    if (lacksHandler) waitForHandler(draft, task, error);
    else {
      // The handler has run to its end, so earlier crashes are no longer held against the task.
      if (task.runs) draft.updateTask(task.id, { runs: undefined });
      failAttempt(draft, task.id, error, retryable);
    }
    return;
  }
  if (task.unreported?.includes(attempt)) {
    const unreported = task.unreported.filter((other) => other !== attempt);
    if (mayHaveTakenEffect) {
      draft.updateTask(task.id, { unreported, outcomeUnknown: true });
      // Like a late success, it may have come after its undo, and so needs another.
      if (task.undo) stackForUndo(draft, task.id);
      return;
    }
    draft.updateTask(task.id, { unreported, voided: withAttempt(task.voided, attempt) });
    return staleAttempt(task, attempt);
  }
  // The attempt is over. This report is a harmless repeat, unless the attempt succeeded or ended with no report.
  const wasNoFailure = task.voided?.includes(attempt) || (task.succeeded && attempt === task.attempt);
  return wasNoFailure ? staleAttempt(task, attempt) : undefined;
}

export function kill(draft: Draft, task: Task, command: Extract<SystemCommand, { op: 'kill' }>): void {
  const { attempt = task.attempt, error, retryable = false } = command;
  const isLateWork = error.category === INDETERMINATE && task.unreported?.includes(attempt);
  if (isChildTask(task) || !(isOpenAttempt(task, attempt) || isLateWork)) return;
  fail(draft, task, { ...command, op: 'fail', attempt, retryable });
}

/** The attempt is about to fail although its work may be done, so the task must be undone like one that succeeded. */
export function recordUnknownOutcome(draft: Draft, { taskId, attempt }: { taskId?: string; attempt?: number }): void {
  const task = taskId === undefined ? undefined : draft.findTask(taskId);
  if (!task || isChildTask(task) || task.outcomeUnknown || !isOpenAttempt(task, attempt)) return;
  recordWork(draft, draft.updateTask(task.id, { outcomeUnknown: true }));
}

export function heartbeat(draft: Draft, task: Task, { attempt: given, run }: Heartbeat): Refusal | undefined {
  const attempt = reportedAttempt(task, given);
  if (!isOpenAttempt(task, attempt)) {
    if (!run || task.succeeded || !task.runs?.some(({ id }) => id === run.id)) throw staleAttempt(task, attempt);
    recordRun(draft, task, { id: run.id, state: 'ended' });
    return staleAttempt(task, attempt);
  }
  if (run?.state === 'waiting') {
    if (task.claimId !== undefined) throw claimedByAnother(task);
    if (endIfRepeatedTooOften(draft, task, run)) return staleAttempt(draft.task(task.id), attempt);
  } else if (run) recordRun(draft, task, { id: run.id, state: run.state });

  const startedAt = task.startedAt ?? (run?.state === 'waiting' ? undefined : draft.now);
  const dueAt = attemptDueAt(task.policy, draft.now, startedAt);
  // With no timeout there is nothing to restart, and nothing is written.
  if (dueAt !== undefined) draft.updateTask(task.id, { startedAt, dueAt });
  return undefined;
}

export function claim(draft: Draft, task: Task, { attempt, claimId }: Claim): void {
  assertOpenAttempt(task, attempt);
  if (!task.policy?.mustClaim || task.claimId === claimId) return;
  if (task.claimId !== undefined) throw claimedByAnother(task);
  const startedAt = task.startedAt ?? draft.now;
  const runsUntil = startedAt + (task.policy.runTimeoutMs ?? Infinity);
  draft.updateTask(task.id, { claimId, startedAt, dueAt: earliest(task.dueAt, runsUntil) });
}

export function isOpenAttempt(task: Task, attempt = task.attempt): boolean {
  return task.status === 'open' && attempt === task.attempt;
}

function assertOpenAttempt(task: Task, given: number | undefined): void {
  const attempt = reportedAttempt(task, given);
  if (!isOpenAttempt(task, attempt)) throw staleAttempt(task, attempt);
}
