import { Refusal } from '../../common/errors.ts';
import { publicId } from '../../common/ids.ts';
import type { RetryTask } from '../commands.ts';
import type { Draft } from '../draft.ts';
import { isChildTask, type Outline, type Task } from '../model.ts';
import { waitForSlot } from './fan-out.ts';
import { moveTask } from './move.ts';
import { succeed } from './outcomes.ts';
import { release } from './release.ts';

/** Retries a dead task. Its earlier attempts no longer count against `maxAttempts`. */
export function revive(draft: Draft, task: Task, { rerun, reason }: Pick<RetryTask, 'rerun' | 'reason'>): void {
  if (task.status !== 'dead') throw cannotRetry(task, `it is ${task.status}, and only a dead task can be`);
  draft.journal('retry', { taskId: publicId('task', task.id), name: task.name, reason: reason ?? null });
  sendAgain(draft, task, rerun);
}

function cannotRetry(task: Task, obstacle: string): Refusal {
  return new Refusal('WRONG_PHASE', `Task ${publicId('task', task.id)} cannot be retried: ${obstacle}.`);
}

/** For a task that is dead, or that was abandoned when its pipeline failed. */
export function sendAgain(draft: Draft, task: Task, rerun: boolean | undefined): void {
  const obstacle = obstacleTo(draft, task, rerun);
  if (obstacle) throw cannotRetry(task, obstacle);
  if (task.succeeded) {
    // Its success came too late to count. A new attempt's would be taken for a repeat of that one.
    succeed(draft, task.id, task.result ?? null);
    return;
  }
  const child = task.child && { ...task.child, rerun: rerun || undefined };
  const revived = moveTask(draft, task.id, 'held', { forgivenAttempts: task.attempt, claimId: undefined, child });
  if (!waitForSlot(draft, revived)) release(draft, task.id);
}

function obstacleTo(draft: Draft, task: Task, rerun = false): string | undefined {
  if (task.payload === null) return 'its message could not be built';
  if (task.child?.running) return 'its child pipeline has not stopped yet';
  const tooLate = whyTooLate(draft.pipeline, task);
  if (tooLate) return tooLate;
  const rerunReason = !rerun && rerunReasonOf(task);
  return rerunReason ? askForRerun(rerunReason) : undefined;
}

export const askForRerun = (reason: string) => `${reason}. Send "rerun": true to run it again`;

/** Why sending the task again could do some work twice. */
export function rerunReasonOf({ succeeded, claimId, child }: Task): string | undefined {
  if (succeeded) return undefined;
  return claimId === undefined ? child?.rerunReason : 'it was claimed, and may have run';
}

/** Why the pipeline has no more use for the task. */
export function whyTooLate({ sequence, ending, phase }: Outline, task: Task): string | undefined {
  if (task.role === 'awaited' && task.sequence !== sequence) return 'its pipeline has moved on without it';
  if (ending && stopsWithPipeline(task, ending.phase)) return `its pipeline is ${phase}`;
  return undefined;
}

/** Whether a pipeline that fails, or is cancelled, gives up on the task. */
export function stopsWithPipeline(task: Task, end: 'failed' | 'cancelled'): boolean {
  if (task.role === 'undo' || task.role === 'hook') return false;
  if (end === 'cancelled' || task.role === 'awaited') return true;
  // Work that is about to be undone must not go on being done.
  return isChildTask(task) ? task.role !== 'detached' : task.undo !== undefined;
}
