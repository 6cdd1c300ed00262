/** How an attempt, or a whole task, comes to its end. */
import type { Failure } from '../../common/fields.ts';
import { publicId } from '../../common/ids.ts';
import type { Json } from '../../common/json.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';
import { noteTaskResult } from '../secrets/reports.ts';
import { isLive } from '../working-set.ts';
import { closeElement } from './fan-out.ts';
import { moveTask } from './move.ts';
import { retryDelayMs } from './policy.ts';

/** Enough to recognise any straggler, and bounded for a task that times out for ever. */
const ATTEMPTS_REMEMBERED = 100;

export const withAttempt = (attempts: number[] | undefined, attempt: number) =>
  [...(attempts ?? []), attempt].slice(-ATTEMPTS_REMEMBERED);

/** `result` is undefined where the report must leave `results` alone. */
export function succeed(draft: Draft, taskId: string, result: Json | undefined): void {
  const before = draft.task(taskId);
  const task = moveTask(draft, taskId, 'done', { succeeded: true, payload: null, error: undefined });
  if (task.element) closeElement(draft, task, isLive(before) && before.heldBy !== 'maxParallel');
  else if (result !== undefined && task.role !== 'undo') {
    setResult(draft, task.name, result, task.sequence);
    noteTaskResult(draft, task.name, result, [task]);
  }
}

export function failAttempt(draft: Draft, taskId: string, error: Failure, retryable = true): void {
  const task = draft.task(taskId);
  const { name, queueName, attempt, releasedAt = task.createdAt } = task;
  const childId = task.child?.pipelineId ? publicId('pipeline', task.child.pipelineId) : null;
  draft.note('attemptFailed', {
    taskId: publicId('task', taskId),
    name,
    queueName,
    childId,
    attempt,
    releasedAt,
    error,
  });
  const delayMs = retryable ? retryDelayMs(task, draft.world.random()) : undefined;
  if (delayMs !== undefined) {
    moveTask(draft, taskId, 'held', { error, heldBy: 'retry', dueAt: draft.now + delayMs });
    return;
  }
  const dead = moveTask(draft, taskId, 'dead', { error });
  if (dead.element) closeElement(draft, dead, true);
  else if (dead.optional) setResult(draft, dead.name, null, dead.sequence);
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

/** The open attempt ends unheard of. Whoever has it may still do the work. */
export function stopWaitingForAttempt(draft: Draft, task: Task): void {
  if (task.child) {
    cancelChild(draft, task);
    return;
  }
  // An attempt that opens and ends within one commit is never sent.
  const wasSent = draft.storedTasks.get(task.id)?.attempt === task.attempt;
  const mayRun = task.policy?.mustClaim ? task.claimId !== undefined : wasSent;
  const list = mayRun ? 'unreported' : 'voided';
  draft.updateTask(task.id, { [list]: withAttempt(task[list], task.attempt) });
}

export function cancelChild(draft: Draft, { child }: Task): void {
  if (!child?.running || !child.pipelineId) return;
  draft.post({ op: 'cancelChild', pipelineId: child.pipelineId }, { afterId: child.pipelineId });
}
