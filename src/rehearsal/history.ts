/** A pipeline's records, read as what came from outside in each of its visits. */

import type { Json, JsonObject } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import { uuidOf } from '../common/model/ids.ts';
import type { Cause, History, JournalEntry } from '../engine/model.ts';
import type { StateMap } from '../engine/operator/migrate.ts';

export type Migration = { kind: 'migrate'; at: number; fromPlanId: string; planId: string; stateMap: StateMap };
export type VisitEvent =
  | { kind: 'signal'; at: number; name: string; payload: Json }
  | { kind: 'reminder'; at: number; trigger: string; error?: Failure }
  | Migration;

/** How a visit ended. The last has no `toState`, and no `cause` unless its tasks failed. */
export interface Closing {
  at: number;
  toState?: string;
  cause?: Cause;
  trigger?: string;
  error?: Failure;
  params: JsonObject;
  /** Every result that changed during the visit. When each did is not on record. */
  results: JsonObject;
  /** It is paused, or was cancelled while paused, so nothing has followed from what came since. */
  inPause?: true;
}

export interface VisitRecord {
  events: VisitEvent[];
  closing: Closing;
}

/** Gives the end of the pause that `time` falls in, or `time` itself if the pipeline was not paused. */
export type Unpaused = (time: number) => number;

export function migrationsIn(journal: JournalEntry[]): Migration[] {
  return journal.filter(({ kind }) => kind === 'migrate').map(migrationOf);
}

function migrationOf({ createdAt: at, detail }: JournalEntry): Migration {
  const planOf = (id: Json | undefined) => uuidOf('plan', String(id)) ?? '';
  const stateMap = detail.stateMap as StateMap;
  return { kind: 'migrate', at, fromPlanId: planOf(detail.fromPlanId), planId: planOf(detail.planId), stateMap };
}

export function withoutLaterRows({ pipeline, transactions, journal, readAt }: History): History {
  return {
    pipeline,
    transactions: transactions.filter(({ sequence }) => sequence <= pipeline.sequence),
    journal: journal.filter(
      ({ sequence, createdAt }) =>
        sequence < pipeline.sequence || (sequence === pipeline.sequence && createdAt <= pipeline.updatedAt),
    ),
    readAt,
  };
}

export function initialParams({ pipeline, transactions, journal }: History): JsonObject {
  const added = new Set(transactions.flatMap(({ params }) => Object.keys(params)));
  for (const { kind, detail } of journal) {
    if (kind === 'reminder') for (const key of Object.keys(detail.params ?? {})) added.add(key);
  }
  return Object.fromEntries(Object.entries(pipeline.params).filter(([key]) => !added.has(key)));
}

export function unpausedBy(journal: JournalEntry[]): Unpaused {
  const pauses: { from: number; to: number }[] = [];
  for (const { kind, createdAt } of journal) {
    const last = pauses.at(-1);
    if (kind === 'pause') pauses.push({ from: createdAt, to: Infinity });
    else if (kind === 'resume' && last) last.to = createdAt;
  }
  return (time) => pauses.find(({ from, to }) => from < time && time < to)?.to ?? time;
}

export function visitRecordsOf(history: History, unpaused: Unpaused): VisitRecord[] {
  const visitRecords: VisitRecord[] = history.transactions.map(
    ({ createdAt, toState, cause, trigger, error, params, results }) => ({
      events: [],
      closing: { at: createdAt, toState, cause, trigger, error, params, results: results ?? {} },
    }),
  );
  visitRecords.push({ events: [], closing: lastClosing(history) });

  let error: Failure | undefined;
  for (const entry of history.journal) {
    const { kind, createdAt: at, detail } = entry;
    const events = visitRecords[entry.sequence]?.events;
    if (kind === 'attemptFailed') error = detail.error as Failure;
    else if (kind === 'migrate') events?.push(migrationOf(entry));
    else if (kind === 'reminder') events?.push({ kind, at, trigger: String(detail.trigger), error });
    else if (kind === 'signal') {
      events?.push({ kind, at: unpaused(at), name: String(detail.name), payload: detail.payload ?? null });
    }
  }
  for (const { events } of visitRecords) events.sort((left, right) => (left.at === right.at ? 0 : left.at - right.at));
  return visitRecords;
}

function lastClosing({ pipeline, journal, readAt }: History): Closing {
  const { visit, results, endedAt, ending, error, problem } = pipeline;
  const lastPause = journal.findLast(({ kind }) => kind === 'pause' || kind === 'resume');
  // What was reported during a pause that never ended has moved nothing.
  if (lastPause?.kind === 'pause') return { at: lastPause.createdAt, params: {}, results: {}, inPause: true };
  return {
    at: ending?.beganAt ?? endedAt ?? readAt,
    cause: visit.dead ? 'failed' : undefined,
    error: error ?? problem,
    params: {},
    results: Object.fromEntries((visit.newResults ?? []).map((name) => [name, results[name] ?? null])),
  };
}
