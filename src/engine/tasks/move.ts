/** The one place where a task's status changes, so that every count that follows from statuses stays true. */

import type { TaskStatus } from '../../common/model/statuses.ts';
import { changedTask } from '../copies.ts';
import type { Draft } from '../draft.ts';
import type { LimitKind, Task } from '../model.ts';
import { isLive } from '../working-set.ts';

export function moveTask(draft: Draft, id: string, status: TaskStatus, changes?: Partial<Task>): Task {
  const before = draft.task(id);
  // Permits that a held task was granted last for the one attempt that follows.
  if (before.permits && !(before.status === 'held' && status === 'open')) {
    // A cancelled child keeps its concurrency permit while it undoes its work.
    if (!before.child?.running) returnPermit(draft, id, 'concurrency');
    returnPermit(draft, id, 'rate');
  }
  const after = draft.putTask(
    changedTask(draft.task(id), {
      status,
      heldBy: undefined,
      dueAt: undefined,
      startedAt: undefined,
      awaitsPerson: undefined,
      interrupted: undefined,
      updatedAt: draft.now,
      ...changes,
    }),
  );
  countInVisit(draft, before, after);
  countInFanOut(draft, before, after);
  return after;
}

export function returnPermit(draft: Draft, taskId: string, kind: LimitKind, used = false): void {
  const { permits, policy } = draft.task(taskId);
  const [id, limit] = [permits?.[kind], policy?.[kind]];
  if (!id || !limit) return;
  draft.effects.push({ kind: 'permitReturned', id, limit, used });
  draft.updateTask(taskId, { permits: { ...permits, [kind]: undefined } });
}

const mayFail = ({ optional, awaitsPerson }: Task) => optional === true && !awaitsPerson;

export const isFinished = (task: Task) => task.status === 'done' || (task.status === 'dead' && mayFail(task));

/** Dead, and neither optional nor detached, so its visit fails or is stuck. */
export function isBlocking(task: Task): boolean {
  return task.status === 'dead' && !mayFail(task) && (task.role === 'awaited' || task.role === 'unawaited');
}

const change = (counts: (task: Task) => boolean, before: Task, after: Task) => +counts(after) - +counts(before);

function countInVisit(draft: Draft, before: Task, after: Task): void {
  const { sequence, visit } = draft.pipeline;
  if (after.sequence !== sequence) return;
  const finished = after.role === 'awaited' ? change(isFinished, before, after) : 0;
  const dead = change(isBlocking, before, after);
  if (finished !== 0) draft.updateVisit({ finished: (visit.finished ?? 0) + finished });
  const awaiting = change((task) => task.awaitsPerson === true && isBlocking(task), before, after);
  if (awaiting !== 0) draft.updateVisit({ deadAwaitingPerson: (visit.deadAwaitingPerson ?? 0) + awaiting });
  if (dead === 0) return;
  const deadTaskId = dead > 0 ? after.id : visit.deadTaskId === after.id ? anotherDeadTask(draft) : visit.deadTaskId;
  draft.updateVisit({ dead: (visit.dead ?? 0) + dead, deadTaskId });
}

/** The middle one, so that retrying them all in order, or in reverse, needs only a few of these scans. */
function anotherDeadTask(draft: Draft): string | undefined {
  const ids = draft.tasksOfVisit(isBlocking).map(({ id }) => id);
  return ids.sort()[ids.length >> 1];
}

function countInFanOut(draft: Draft, before: Task, after: Task): void {
  const { fanOuts } = draft.pipeline;
  const fanOut = after.element && fanOuts?.[after.element.fanOutId];
  if (!after.element || !fanOut) return;
  const live = fanOut.live + change(isLive, before, after);
  const finished = fanOut.finished + change(isFinished, before, after);
  if (live === fanOut.live && finished === fanOut.finished) return;
  draft.update({ fanOuts: { ...fanOuts, [after.element.fanOutId]: { ...fanOut, live, finished } } });
}
