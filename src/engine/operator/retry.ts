/** Retries a pipeline that is stuck, or that failed without undoing any work. */
import { durationMs } from '../../common/duration.ts';
import { quote } from '../../common/suggest.ts';
import type { CompiledState } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import type { Ending, Outline, Task } from '../model.ts';
import { cannotBe } from '../phase.ts';
import { isBlocking } from '../tasks/move.ts';
import { succeed } from '../tasks/outcomes.ts';
import { sendAgain, whyTooLate } from '../tasks/revive.ts';
import { listenToKeys } from '../transitions/keys.ts';

type PipelineInState = { pipeline: Outline; state: CompiledState };

export function retry(draft: Draft, { rerun, reason }: { rerun?: boolean; reason?: string }): void {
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
    ? draft.tasksWhere(({ id, status }) => id === ending.undoTaskId && status === 'dead')
    : unfinishedTasks(draft);
  for (const { id, result } of tasks.filter((task) => task.succeeded)) succeed(draft, id, result ?? null);
  const unfinished = tasks.filter((task) => !task.succeeded);
  for (const task of inSendingOrder(draft, unfinished)) sendAgain(draft, task, rerun);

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

/** Oldest first. */
export function unfinishedTasks(draft: Draft): Task[] {
  const { sequence } = draft.pipeline;
  const wanted = (task: Task) =>
    task.interrupted || (task.sequence === sequence && (isBlocking(task) || task.status === 'abandoned'));
  return draft.tasksWhere(wanted).sort((left, right) => (left.id < right.id ? -1 : 1));
}

/** An element that gets no slot under `maxParallel` is queued at the front, so those are sent in reverse order. */
function* inSendingOrder(draft: Draft, tasks: Task[]): Generator<Task> {
  const waiting: Task[] = [];
  for (const task of tasks) {
    const fanOut = task.element && draft.pipeline.fanOuts?.[task.element.fanOutId];
    if (fanOut && fanOut.live >= fanOut.maxParallel) waiting.push(task);
    else yield task;
  }
  yield* waiting.reverse();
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
