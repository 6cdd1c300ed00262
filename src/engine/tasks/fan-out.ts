/** `forEach`. Results stay on their tasks until the last is in, so each report costs the same however long the list. */
import type { Json } from '../../common/json.ts';
import { assertDataFits, jsonBytes, setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import type { FanOut, Task } from '../model.ts';
import { release } from './release.ts';

export function startFanOut(draft: Draft, tasks: Task[], maxParallel = tasks.length): void {
  const [first] = tasks;
  if (!first) return;
  const { id: fanOutId, name, sequence } = first;
  const total = tasks.length;
  const nextHeldId = tasks[maxParallel]?.id;
  putFanOut(draft, fanOutId, { name, sequence, total, live: total, finished: 0, resultBytes: 0, nextHeldId });
  tasks.forEach((task, index) => {
    const waits = index >= maxParallel;
    const element = { fanOutId, index, nextId: waits ? tasks[index + 1]?.id : undefined };
    draft.putTask({ ...task, element, heldBy: waits ? 'maxParallel' : undefined });
    if (!waits) release(draft, task.id);
  });
}

/** An element is now done or dead. `wasLive` tells whether it leaves a place under `maxParallel`. */
export function closeElement(draft: Draft, task: Task, wasLive: boolean): void {
  const id = task.element?.fanOutId;
  let fanOut = id && draft.pipeline.fanOuts?.[id];
  if (!id || !fanOut) return;

  // What was counted for an element can always be gathered: the report that would overflow is the one refused.
  const resultBytes = fanOut.resultBytes + jsonBytes(task.result ?? null) + 1;
  if (task.result !== undefined && task.result !== null) assertDataFits(draft.pipeline.dataBytes + resultBytes);
  fanOut = { ...fanOut, resultBytes };

  const next = wasLive && fanOut.nextHeldId ? draft.task(fanOut.nextHeldId) : undefined;
  putFanOut(draft, id, next ? { ...fanOut, nextHeldId: next.element?.nextId } : fanOut);
  if (next?.heldBy === 'maxParallel') release(draft, next.id);

  if (fanOut.finished === fanOut.total) {
    gather(draft, id, fanOut);
    putFanOut(draft, id, undefined);
  } else if (fanOut.live === 0) forgetIdleFanOuts(draft);
}

/** For a join that does not wait for all: elements that have not finished read null. */
export function gatherSoFar(draft: Draft): void {
  for (const [id, fanOut] of Object.entries(draft.pipeline.fanOuts ?? {})) {
    if (draft.task(id).role === 'awaited') gather(draft, id, fanOut);
  }
}

/** Those of past visits with nothing left to hear from will never be whole. */
export function forgetIdleFanOuts(draft: Draft): void {
  const { fanOuts, sequence } = draft.pipeline;
  for (const [id, fanOut] of Object.entries(fanOuts ?? {})) {
    if (fanOut.live === 0 && fanOut.sequence !== sequence) putFanOut(draft, id, undefined);
  }
}

function gather(draft: Draft, id: string, { name, sequence, total }: FanOut): void {
  const results: Json[] = new Array(total).fill(null);
  for (const { element, status, result } of draft.tasksWhere((task) => task.element?.fanOutId === id)) {
    if (element && status === 'done') results[element.index] = result ?? null;
  }
  setResult(draft, name, results, sequence);
}

function putFanOut(draft: Draft, id: string, fanOut: FanOut | undefined): void {
  const { [id]: _, ...others } = draft.pipeline.fanOuts ?? {};
  const fanOuts = fanOut ? { ...others, [id]: fanOut } : others;
  draft.update({ fanOuts: Object.keys(fanOuts).length > 0 ? fanOuts : undefined });
}
