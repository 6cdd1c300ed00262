/** What the original plan tells about a visit's record: which of it came from outside, and how it may be read. */
import { jsonEquals } from '../common/canonical-json.ts';
import { type JsonObject, own } from '../common/json.ts';
import { mapState } from '../engine/operator/migrate.ts';
import type { CompiledPlan, CompiledState } from '../plan/compile.ts';
import type { VisitRecord } from './history.ts';
import type { Position } from './player.ts';
import type { Ordering, Script } from './visit.ts';

/** A visit with many events is tried with its results at this many places, counted from its end. */
const MAX_PLACES = 8;

const pick = (object: JsonObject, keeps: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => keeps(key)));

export function scriptOf(
  { plan, pipeline, leftOver }: Position,
  visitRecord: VisitRecord,
  planById: (id: string) => CompiledPlan,
): Script {
  const { closing } = visitRecord;
  const states = [plan.states.get(pipeline.state)];
  for (const event of visitRecord.events) {
    if (event.kind !== 'migrate') continue;
    states.push(planById(event.planId).states.get(mapState(event.stateMap, states.at(-1)?.name ?? '')));
  }
  const state = states.at(-1);
  const ownResults = new Set(
    visitRecord.events.some(({ kind }) => kind === 'reminder') ? states.flatMap(assignedIn) : [],
  );
  for (const each of states) for (const { on } of each?.signals.values() ?? []) ownResults.add(on.signal);
  const wasSetOnEntering = (name: string) =>
    pipeline.visit.newResults?.includes(name) &&
    jsonEquals(own(pipeline.results, name) ?? null, own(closing.results, name) ?? null);

  const manualItem = closing.cause === 'shift' ? state?.manual.get(closing.toState ?? '') : undefined;
  return {
    events: [...leftOver, ...visitRecord.events],
    closing,
    reported: pick(closing.results, (name) => !ownResults.has(name) && !wasSetOnEntering(name)),
    given: manualItem ? pick(closing.params, (key) => own(manualItem.set, key) === undefined) : {},
    manualItem,
    isInit:
      !!manualItem && pipeline.sequence === 0 && closing.at === pipeline.createdAt && visitRecord.events.length === 0,
    timers: new Map(states.flatMap((each) => [...(each?.timers ?? [])])),
  };
}

function assignedIn(state: CompiledState | undefined): string[] {
  if (!state) return [];
  const triggered = [...state.timers.values(), ...state.signals.values()].flatMap(({ items }) => items);
  return [...state.done, ...state.failed, ...triggered].flatMap(({ stateName, assign = {} }) =>
    stateName === undefined ? Object.keys(assign) : [],
  );
}

/** The likeliest first. */
export function* orderingsOf({ events, timers }: Script, enteredAt: number): Generator<Ordering> {
  const all = events.length;
  const places = Array.from({ length: Math.min(all + 1, MAX_PLACES) }, (_, back) => all - back);
  if (all >= MAX_PLACES) places.push(0);
  // A signal sent to a key is recorded when it is used, which may be at the very start of the visit.
  const [first] = events;
  const mayHaveWaited = first?.kind === 'signal' && first.at <= enteredAt;

  for (const timersWereLate of timers.size > 0 ? [false, true] : [false]) {
    for (const waiting of mayHaveWaited ? [0, 1] : [0]) {
      for (const place of places) yield { resultsAfter: place, closesAfter: all, waiting, timersWereLate };
      for (const place of places.slice(1)) yield { resultsAfter: place, closesAfter: place, waiting, timersWereLate };
    }
  }
}
