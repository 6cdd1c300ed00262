/**
 * The runs of a task that consumers announce. One that is never heard of again has crashed, and if it had its process
 * to itself, the task is the likely cause. `src/sdk/consumer/isolation.ts` is the consumer's side.
 */

import { CONSUMER_CRASHED, INDETERMINATE } from '../../common/model/errors.ts';
import { RUN_STATES } from '../../common/model/statuses.ts';
import type { Draft } from '../draft.ts';
import { recordWork } from '../ending/undo-stack.ts';
import type { Task } from '../model.ts';
import { moveTask } from './move.ts';
import { failLastAttempt, stopWaitingForAttempt } from './outcomes.ts';
import { release } from './release.ts';

const MAX_CRASHES = 3;
const MAX_RUNS_REMEMBERED = 20;
/** Half of the 20 after which a quorum queue drops a message by default. */
const MAX_DELIVERIES = 10;

type Run = NonNullable<Task['runs']>[number];

export function recordRun(draft: Draft, { id: taskId, runs = [] }: Task, { id, state: given }: Run): void {
  const index = runs.findIndex((run) => run.id === id);
  const known = runs[index];
  if (!known) {
    draft.updateTask(taskId, { runs: [...runs, { id, state: given }].slice(-MAX_RUNS_REMEMBERED) });
    return;
  }
  // It is alive although its task has gone to another consumer, so it lost only a connection or a lease.
  const state = runs.slice(index + 1).some((later) => later.state !== 'ended') ? 'ended' : given;
  // Heartbeats can overtake each other.
  if (RUN_STATES.indexOf(state) <= RUN_STATES.indexOf(known.state)) return;
  draft.updateTask(taskId, { runs: runs.with(index, { id, state }) });
}

/** For a task that a consumer is about to run again. Ends its attempt if that must not be, and returns whether it did. */
export function endIfRepeatedTooOften(draft: Draft, task: Task, next: { id: string; deliveries?: number }): boolean {
  const { id, name, runs = [], forgivenAttempts = 0 } = task;
  if (runs.filter((run) => run.state === 'alone' && run.id !== next.id).length >= MAX_CRASHES) {
    recordWork(draft, draft.updateTask(id, { outcomeUnknown: true }));
    const message = `"${name}" ended its consumer's process ${MAX_CRASHES} times, with no other task running in it.`;
    failLastAttempt(draft, id, { message, code: CONSUMER_CRASHED, category: INDETERMINATE });
    return true;
  }
  if ((next.deliveries ?? 0) < MAX_DELIVERIES) return false;
  // A new attempt has a new message, whose deliveries the broker counts from zero.
  stopWaitingForAttempt(draft, task);
  moveTask(draft, id, 'held', { forgivenAttempts: forgivenAttempts + 1 });
  release(draft, id);
  return true;
}
