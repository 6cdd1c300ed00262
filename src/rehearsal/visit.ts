/** Feeds what is on record of one visit to a plan. */
import { jsonEquals } from '../common/canonical-json.ts';
import { type JsonObject, own } from '../common/json.ts';
import { addParams } from '../engine/data.ts';
import type { Draft } from '../engine/draft.ts';
import { beginEnding } from '../engine/ending/begin.ts';
import { force } from '../engine/operator/force.ts';
import { migrate } from '../engine/operator/migrate.ts';
import { DEADLINE_PASSED } from '../engine/settle.ts';
import { requireManualItem, takeManualItem } from '../engine/shift.ts';
import { beginVisit } from '../engine/take-item.ts';
import { queueSignal } from '../engine/transitions/receive-signal.ts';
import type { CompiledItem, CompiledPlan } from '../plan/compile.ts';
import { assertMatchesSchema } from '../plan/json-schema.ts';
import type { Closing, Event } from './history.ts';
import type { Player } from './player.ts';

/** One way to fill in what the record leaves open. */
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
  events: Event[];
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

export interface Role {
  /** From the names in the record to this plan's. */
  stateName(recorded: string): string;
  /** Only the original plans migrate. */
  planById?: (id: string) => CompiledPlan;
  /** Only where the draft's deadline differs. */
  deadlineAt?: number;
}

/** Returns the signals that came too late for this visit. */
export function playVisit(player: Player, script: Script, ordering: Ordering, role: Role): Event[] {
  const { events, closing } = script;
  const recorded = new Set([closing.trigger, ...events.map((event) => event.kind === 'reminder' && event.trigger)]);
  const isHeld = (trigger: string) => recorded.has(trigger) || (ordering.timersWereLate && script.timers.has(trigger));
  const waitUntil = (time: number) => {
    const until = Math.min(time, role.deadlineAt ?? Infinity);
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
    if (event.kind === 'signal' && !player.isOver) hear(player, event);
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
      hear(player, event);
      player.move();
    } else if (event.kind === 'reminder') {
      const isOutcome = event.trigger === 'done' || event.trigger === 'failed';
      if (isOutcome) report();
      if (isOutcome) player.conclude(event.trigger === 'failed' ? event.error : undefined);
      player.move(event.trigger);
    } else if (role.planById) {
      const target = role.planById(event.planId);
      player.command((draft) => migrate(draft, target, event));
      if (player.unpaused(event.at) === event.at) player.move();
    }
  }

  waitUntil(closing.at);
  report();
  if (!player.isOver && !closing.inPause) close(player, script, role);
  // Where this plan left by itself, later guards should still see what the request brought.
  if (player.transaction && player.transaction.cause !== 'shift')
    player.draft.attempt(() => addParams(player.draft, script.given));
  return events.slice(played).filter(({ kind }) => kind === 'signal');
}

/** The sender's permissions are not on record. A draft may not listen for the signal, which then waits unused. */
function hear({ draft }: Player, { name, payload }: Extract<Event, { kind: 'signal' }>): void {
  queueSignal(draft, {
    id: draft.world.newId(),
    name,
    payload,
    sender: { name: draft.actor.name, permissions: ['*'] },
  });
}

function close(player: Player, script: Script, role: Role): void {
  const { cause, trigger, error, toState = '' } = script.closing;
  if (cause === 'force') player.command((draft) => force(draft, { toState: role.stateName(toState), skip: true }));
  else if (cause === 'shift') {
    if (player.command((draft) => shiftAsRecorded(draft, script, role.stateName(toState)))) return;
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

/** The caller's permissions are not on record, and a schema that has not changed has had its say. */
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
