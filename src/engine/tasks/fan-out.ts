/** `forEach`. Results stay on their tasks until the last is in, so each report costs the same however long the list. */

import { type Json, own } from '../../common/json/exact.ts';
import { jsonBytes } from '../../common/json/size.ts';
import { changedTask } from '../copies.ts';
import { assertDataFits, setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import type { FanOut, Task } from '../model.ts';
import { setTaskResultOrigins } from '../secrets/taint.ts';
import { release } from './release.ts';

export function startFanOut(draft: Draft, tasks: Task[], maxParallel = tasks.length): void {
  const [first] = tasks;
  if (!first) return;
  const { id: fanOutId, name, sequence } = first;
  const total = tasks.length;
  const nextHeldId = tasks[maxParallel]?.id;
  // In a loop, the list will take the place of the last round's.
  const resultBytes = -jsonBytes(own(draft.pipeline.results, name) ?? null);
  const counts = { total, live: total, finished: 0, resultBytes };
  putFanOut(draft, fanOutId, { name, sequence, ...counts, maxParallel, nextHeldId });
  draft.map(tasks, (task, index) => {
    const waits = index >= maxParallel;
    const element = { fanOutId, index, nextId: waits ? tasks[index + 1]?.id : undefined };
    draft.putTask(changedTask(task, { element, heldBy: waits ? 'maxParallel' : undefined }));
    if (!waits) release(draft, task.id);
  });
}

/** If `maxParallel` leaves no slot for a retried element, queues it at the front. Returns whether it must wait. */
export function waitForSlot(draft: Draft, { id, element }: Task): boolean {
  const fanOut = element && draft.pipeline.fanOuts?.[element.fanOutId];
  if (!element || !fanOut || fanOut.live <= fanOut.maxParallel) return false;
  draft.updateTask(id, { heldBy: 'maxParallel', element: { ...element, nextId: fanOut.nextHeldId } });
  putFanOut(draft, element.fanOutId, { ...fanOut, nextHeldId: id });
  return true;
}

/** An element is now done or dead. `freesSlot` tells whether it had one under `maxParallel`. */
export function closeElement(draft: Draft, task: Task, freesSlot: boolean): void {
  const id = task.element?.fanOutId;
  const fanOut = id && draft.pipeline.fanOuts?.[id];
  if (!id || !fanOut) return;

  // Only a report that brings a result is refused for size. A refused death or timeout would leave its task open.
  const result = task.status === 'done' ? draft.read(task.result ?? null) : null;
  const bringsResult = result !== null;
  const addedBytes = jsonBytes(result) + 1;
  if (bringsResult) assertDataFits(bytesOnceGathered(draft) + addedBytes);
  putFanOut(draft, id, { ...fanOut, resultBytes: fanOut.resultBytes + addedBytes });
  if (freesSlot) passOnSlot(draft, id);

  if (fanOut.finished === fanOut.total) {
    gather(draft, id, fanOut, bringsResult);
    putFanOut(draft, id, undefined);
  } else if (fanOut.live === 0) forgetIdleFanOuts(draft);
}

/** Gives a free slot under `maxParallel` to the next queued element. */
export function passOnSlot(draft: Draft, id: string): void {
  const fanOut = draft.pipeline.fanOuts?.[id];
  if (!fanOut?.nextHeldId) return;
  let next: Task | undefined;
  let nextHeldId: string | undefined = fanOut.nextHeldId;
  // Skip those that no longer wait: an earlier attempt of a retried element can succeed while it is queued.
  while (nextHeldId && next?.heldBy !== 'maxParallel') {
    next = draft.task(nextHeldId);
    nextHeldId = next.element?.nextId;
  }
  putFanOut(draft, id, { ...fanOut, nextHeldId });
  if (next?.heldBy === 'maxParallel') release(draft, next.id);
}

/** For a join that does not wait for all: elements that have not finished read null. */
export function gatherSoFar(draft: Draft): void {
  for (const [id, fanOut] of Object.entries(draft.pipeline.fanOuts ?? {})) {
    if (draft.task(id).role === 'awaited') gather(draft, id, fanOut);
  }
}

/**
 * Drops the fan-outs of past visits that have nothing left to do, or a loop would collect one in each round: those that
 * can never finish, and those that hold back no element and whose result a later visit has replaced.
 */
export function forgetIdleFanOuts(draft: Draft): void {
  const { fanOuts, sequence, resultSequences } = draft.pipeline;
  for (const [id, fanOut] of Object.entries(fanOuts ?? {})) {
    const isReplaced = (own(resultSequences, fanOut.name) ?? 0) > fanOut.sequence;
    const isIdle = fanOut.live === 0 || (isReplaced && fanOut.maxParallel >= fanOut.total);
    if (isIdle && fanOut.sequence !== sequence) putFanOut(draft, id, undefined);
  }
}

function bytesOnceGathered({ pipeline: { dataBytes, fanOuts = {} } }: Draft): number {
  return Object.values(fanOuts).reduce((sum, { resultBytes }) => sum + resultBytes, dataBytes);
}

function gather(draft: Draft, id: string, { name, sequence, total }: FanOut, mustFit = true): void {
  const results: Json[] = new Array(total).fill(null);
  const done = draft.tasksWhere((task) => task.element?.fanOutId === id && task.status === 'done', sequence);
  draft.readAhead(done.map(({ result }) => result));
  for (const { element, result } of done) if (element) results[element.index] = draft.read(result ?? null);
  setResult(draft, name, results, sequence, mustFit);
  setTaskResultOrigins(draft, name, results, done);
}

function putFanOut(draft: Draft, id: string, fanOut: FanOut | undefined): void {
  const { [id]: _, ...others } = draft.pipeline.fanOuts ?? {};
  const fanOuts = fanOut ? { ...others, [id]: fanOut } : others;
  draft.update({ fanOuts: Object.keys(fanOuts).length > 0 ? fanOuts : undefined });
}
