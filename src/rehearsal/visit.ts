/** Turns the record of one visit into a script of its outside inputs, and plays that script under a plan. */
import { jsonEquals } from '../common/json/canonical.ts';
import { type JsonObject, own } from '../common/json/exact.ts';
import { addParams } from '../engine/data.ts';
import type { Draft } from '../engine/draft.ts';
import { beginEnding } from '../engine/ending/begin.ts';
import { force } from '../engine/operator/act.ts';
import { mapState, migrate } from '../engine/operator/migrate.ts';
import { DEADLINE_PASSED } from '../engine/settle.ts';
import { requireManualItem, takeManualItem } from '../engine/shift.ts';
import { beginVisit } from '../engine/take-item.ts';
import { queueSignal } from '../engine/transitions/signals.ts';
import type { CompiledItem, CompiledPlan, CompiledState } from '../plan/compile.ts';
import { assertMatchesSchema } from '../plan/json-schema.ts';
import type { Closing, VisitEvent, VisitRecord } from './history.ts';
import type { Checkpoint, Player } from './player.ts';

/** One guess at the order of a visit's inputs, which the record does not give. */
export interface Ordering {
  /** How many of the visit's events came before its results. */
  resultsAfter: number;
  /** How many came before the report that closed it. Fewer than all, where they were kept through a pause. */
  closesAfter: number;
  /** How many signals were waiting when it began. */
  waiting: number;
  /** Timers were late: those of the original plan that left no record never got their turn. */
  timersWereLate: boolean;
}

/** The parts of a visit that are the same for both plans. */
export interface Script {
  events: VisitEvent[];
  closing: Closing;
  /** The results that came from outside, and were not assigned by the original plan. */
  reported: JsonObject;
  /** The params that a shift request brought, and the item that it took. */
  given: JsonObject;
  manualItem: CompiledItem | undefined;
  /** The shift came with the init. */
  isInit: boolean;
  /** The original plan's timers in this state. */
  timers: ReadonlyMap<string, unknown>;
}

export interface PlayOptions {
  /** From the names in the record to this plan's. */
  stateName(recorded: string): string;
  /** Only the original plans migrate. */
  planById?: (id: string) => CompiledPlan;
  /** Only where the draft's deadline differs. */
  deadlineAt?: number;
}

/** Returns the signals that came too late for this visit. */
export function playVisit(player: Player, script: Script, ordering: Ordering, options: PlayOptions): VisitEvent[] {
  const { events, closing } = script;
  const recorded = new Set([closing.trigger, ...events.map((event) => event.kind === 'reminder' && event.trigger)]);
  const isHeld = (trigger: string) => recorded.has(trigger) || (ordering.timersWereLate && script.timers.has(trigger));
  const waitUntil = (time: number) => {
    const until = Math.min(time, options.deadlineAt ?? Infinity);
    player.waitUntil(until, isHeld);
    if (until < time && !player.isOver) beginEnding(player.draft, 'failed', DEADLINE_PASSED);
  };
  let hasReported = false;
  const report = () => {
    if (!hasReported) player.report(script.reported, closing.results);
    hasReported = true;
  };
  const isInTime = (time: number) => time <= closing.at || (closing.toState !== undefined && closing.cause !== 'force');

  let played = 0;
  for (const event of events.slice(0, ordering.waiting)) {
    if (event.kind === 'signal' && !player.isOver) deliverSignal(player, event);
    played += 1;
  }
  if (!script.isInit && !player.isOver) {
    if (player.draft.pipeline.sequence === 0) player.command((draft) => beginVisit(draft));
    const beginsAt = player.unpaused(player.draft.now);
    if (isInTime(beginsAt) && !player.refusal) {
      waitUntil(beginsAt);
      player.move();
    }
  }

  for (const event of events.slice(played, ordering.closesAfter)) {
    if (player.isOver || !isInTime(event.at)) break;
    if (played === ordering.resultsAfter) {
      report();
      player.move();
    }
    waitUntil(event.at);
    if (player.isOver) break;
    played += 1;
    if (event.kind === 'signal') {
      deliverSignal(player, event);
      player.move();
    } else if (event.kind === 'reminder') {
      const isOutcome = event.trigger === 'done' || event.trigger === 'failed';
      if (isOutcome) report();
      if (isOutcome) player.conclude(event.trigger === 'failed' ? event.error : undefined);
      player.move(event.trigger);
    } else if (options.planById) {
      const target = options.planById(event.planId);
      player.command((draft) => migrate(draft, target, event));
      if (player.unpaused(event.at) === event.at) player.move();
    }
  }

  waitUntil(closing.at);
  report();
  if (!player.isOver && !closing.inPause) close(player, script, options);
  // Where this plan left by itself, later guards should still see what the request brought.
  if (player.transaction && player.transaction.cause !== 'shift')
    player.draft.attempt(() => addParams(player.draft, script.given));
  return events.slice(played).filter(({ kind }) => kind === 'signal');
}

/** The sender's permissions are not on record. A draft may not listen for the signal, which then waits unused. */
function deliverSignal({ draft }: Player, { name, payload }: Extract<VisitEvent, { kind: 'signal' }>): void {
  queueSignal(draft, {
    id: draft.world.newId(),
    name,
    payload,
    sender: { name: draft.actor.name, permissions: ['*'] },
  });
}

function close(player: Player, script: Script, options: PlayOptions): void {
  const { cause, trigger, error, toState = '' } = script.closing;
  if (cause === 'force') player.command((draft) => force(draft, { toState: options.stateName(toState), skip: true }));
  else if (cause === 'shift') {
    if (player.command((draft) => shiftAsRecorded(draft, script, options.stateName(toState)))) return;
    // The plan may now make by itself the move that a consumer used to ask for.
    const { refusal } = player;
    if (script.isInit) player.command((draft) => beginVisit(draft));
    player.conclude(undefined);
    player.move();
    player.refusal = refusal;
  } else {
    if (cause === 'done' || cause === 'failed') player.conclude(cause === 'failed' ? error : undefined);
    player.move(cause === 'timer' ? trigger : undefined);
  }
}

/** The caller's permissions are not on record, so they are not checked. Nor is a schema that has not changed. */
function shiftAsRecorded(draft: Draft, { given, manualItem, closing, isInit }: Script, toState: string): void {
  const item = requireManualItem(draft, toState);
  const hasChanged = (field: 'params' | 'form') => !jsonEquals(item[field] ?? null, manualItem?.[field] ?? null);
  if (item.params && hasChanged('params')) {
    assertMatchesSchema(item.params, { ...mayHaveBeenSent(draft, item.params, isInit), ...given }, 'params');
  }
  const result = own(closing.results, closing.toState ?? '');
  if (item.form && result !== undefined && hasChanged('form')) assertMatchesSchema(item.form, result, 'result');
  takeManualItem(draft, item, given);
}

/** A transaction lists new keys only, and the request may have repeated old ones. */
function mayHaveBeenSent({ pipeline: { params } }: Draft, schema: JsonObject, isInit: boolean): JsonObject {
  if (isInit) return params;
  const required = Array.isArray(schema.required) ? schema.required : [];
  return Object.fromEntries(Object.entries(params).filter(([key]) => required.includes(key)));
}

/** A visit with many events is tried with its results at this many places, counted from its end. */
const MAX_PLACES = 8;

const pick = (object: JsonObject, keeps: (key: string) => boolean) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => keeps(key)));

/** Uses the original plan to tell which of the recorded results and params came from outside. */
export function scriptOf(
  { plan, pipeline, leftOver }: Checkpoint,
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
