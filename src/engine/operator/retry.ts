/** Retries a dead task, or a pipeline that is stuck or that failed without undoing any work. */

import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { quote } from '../../common/text/suggest.ts';
import { durationMs } from '../../common/time/duration.ts';
import type { CompiledState } from '../../plan/compile.ts';
import type { RetryTask } from '../commands.ts';
import type { Draft } from '../draft.ts';
import { type Ending, isChildTask, type Outline, type Task } from '../model.ts';
import { cannotBe } from '../phase.ts';
import { waitForSlot } from '../tasks/fan-out.ts';
import { isBlocking, moveTask } from '../tasks/move.ts';
import { succeed } from '../tasks/outcomes.ts';
import { readAheadForRelease, release } from '../tasks/release.ts';
import { listenToKeys } from '../transitions/keys.ts';
import type { ActOf } from './act.ts';

type PipelineInState = { pipeline: Outline; state: CompiledState };

export function retry(draft: Draft, { rerun, reason }: ActOf<'retry'>): void {
  const { phase, ending, problem, error } = draft.pipeline;
  if (phase === 'failed' && ending) {
    const obstacle = obstacleToRetry(draft, ending);
    if (obstacle) throw cannotBe(draft, 'retried', obstacle);
    reopen(draft, ending);
  } else if (phase !== 'stuck') throw cannotBe(draft, 'retried', `it is ${phase}, and not stuck or failed`);
  draft.journal('retry', { reason: reason ?? null, error: problem ?? error ?? null });

  resendUnfinished(draft, rerun);
}

/** Sends again what the pipeline still needs. */
export function resendUnfinished(draft: Draft, rerun: boolean | undefined): void {
  const { ending } = draft.pipeline;
  const tasks = ending
    ? draft.tasksOfVisit(({ id, status }) => id === ending.undoTaskId && status === 'dead')
    : unfinishedTasks(draft);
  const succeeded = tasks.filter((task) => task.succeeded);
  const unfinished = tasks.filter((task) => !task.succeeded);
  draft.readAhead(succeeded.map(({ result }) => result));
  readAheadForRelease(draft, unfinished);
  draft.map(succeeded, ({ id, result }) => succeed(draft, id, draft.read(result ?? null)));
  const waiting = draft.map(unfinished, (task) => (lacksSlot(draft, task) ? task : sendAgain(draft, task, rerun)));
  // An element that gets no slot is queued at the front, so those are sent in reverse order.
  draft.map(waiting.filter((task) => task !== undefined).reverse(), (task) => sendAgain(draft, task, rerun));

  const { spent } = draft.pipeline.visit;
  const stillSpent = unfinished.length > 0 ? spent?.filter((outcome) => outcome !== 'failed') : spent;
  draft.updateVisit({ halted: undefined, spent: stillSpent });
}

/** What must be retried for a dead task to run again: the task itself, or the pipeline that it failed. */
export function retryBy(current: PipelineInState, task: Task): 'task' | 'pipeline' | null {
  if (task.status !== 'dead' || task.payload === null) return null;
  if (!whyTooLate(current.pipeline, task)) return 'task';
  const { phase, ending, sequence } = current.pipeline;
  const canReopen = phase === 'failed' && ending && !obstacleToRetry(current, ending);
  return canReopen && task.sequence === sequence && isBlocking(task) ? 'pipeline' : null;
}

/** Oldest first. The `risky` ones could do some work twice if they were sent again. */
export function unfinishedTasks(draft: Draft, which: 'all' | 'risky' = 'all'): Task[] {
  const { sequence, parent } = draft.pipeline;
  const wanted = (task: Task) =>
    (task.interrupted || (task.sequence === sequence && (isBlocking(task) || task.status === 'abandoned'))) &&
    (which === 'all' || rerunReasonOf(task));
  // Only a child has interrupted tasks.
  const tasks = parent ? draft.searchTasks(`${which} unfinished in ${sequence}`, wanted) : draft.tasksOfVisit(wanted);
  return tasks.sort((left, right) => (left.id < right.id ? -1 : 1));
}

function lacksSlot({ pipeline }: Draft, { element }: Task): boolean {
  const fanOut = element && pipeline.fanOuts?.[element.fanOutId];
  return fanOut !== undefined && fanOut.live >= fanOut.maxParallel;
}

export function reopen(draft: Draft, ending: Ending): void {
  const { deadlineAt = Infinity, fanOuts } = draft.pipeline;
  const { deadline } = draft.plan.definition;
  draft.update({ ending: undefined, error: undefined, phase: 'running', endedAt: null });
  if (deadline && deadlineAt <= draft.now) draft.update({ deadlineAt: draft.now + durationMs(deadline) });
  if (fanOuts) {
    // If all of a fan-out's tasks were abandoned, its queue is built again as they are sent.
    const reset = Object.entries(fanOuts).map(([id, each]) => [
      id,
      each.live > 0 ? each : { ...each, nextHeldId: undefined },
    ]);
    draft.update({ fanOuts: Object.fromEntries(reset) });
  }
  draft.updateVisit({ timers: ending.timers });
  listenToKeys(draft);
}

function obstacleToRetry(current: PipelineInState, ending: Ending): string | undefined {
  if (current.pipeline.parent) return 'its parent has been told that it failed. Retry the parent, which resumes it';
  const obstacle = obstacleToReopening(current, ending);
  return obstacle && `${obstacle}. Start a new pipeline`;
}

export function obstacleToReopening({ state }: PipelineInState, ending: Ending): string | undefined {
  if (ending.neverStarted) return 'its plan refused to start with these params';
  if (ending.undidSomething) return 'its work has been undone';

  if (state.isFinal) return `its plan ended it, in ${quote(state.name)}`;
  if (ending.stoppedEarlierWork) return 'it gave up tasks of earlier states when it failed';
  return undefined;
}

/** Retries a dead task. Its earlier attempts no longer count against `maxAttempts`. */
export function retryTask(draft: Draft, task: Task, { rerun, reason }: RetryTask): void {
  if (task.status !== 'dead') throw cannotRetry(task, `it is ${task.status}, and only a dead task can be`);
  draft.journal('retry', { taskId: publicId('task', task.id), name: task.name, reason: reason ?? null });
  sendAgain(draft, task, rerun);
}

function cannotRetry(task: Task, obstacle: string): Refusal {
  return new Refusal('WRONG_PHASE', `Task ${publicId('task', task.id)} cannot be retried: ${obstacle}.`);
}

/** For a task that is dead, or that was abandoned when its pipeline failed. */
function sendAgain(draft: Draft, task: Task, rerun: boolean | undefined): undefined {
  const obstacle = obstacleTo(draft, task, rerun);
  if (obstacle) throw cannotRetry(task, obstacle);
  if (task.succeeded) {
    // Its success came too late to count. A new attempt's would be taken for a repeat of that one.
    succeed(draft, task.id, draft.read(task.result ?? null));
    return;
  }
  const child = task.child && { ...task.child, rerun: rerun || undefined };
  const held = moveTask(draft, task.id, 'held', { forgivenAttempts: task.attempt, claimId: undefined, child });
  if (!waitForSlot(draft, held)) release(draft, task.id);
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
function whyTooLate({ sequence, ending, phase }: Outline, task: Task): string | undefined {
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
