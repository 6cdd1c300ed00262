/** Signals sent to a key, and the pipelines that listen to it. */

import { and, eq, gt, or, type SQLWrapper, sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import { stringifyJson } from '../../common/json/exact.ts';
import { SIGNAL_LIFE_MS } from '../../common/model/limits.ts';
import { HOUR_MS } from '../../common/time/units.ts';
import type { KeyedSignal, KeyListeners } from '../../engine/model.ts';
import type { WaitingSignal } from '../../rules/batch.ts';
import { digest, type IdempotencyRecord, type RequestKey } from '../../rules/idempotency.ts';
import { arrayOf, type Database, param, type Queryable, selectList, statement } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { idempotencyRecords, lookups, pastListeners, signals } from '../schema/index.ts';
import { claimIdempotencyKey, findIdempotencyRecords } from './idempotency.ts';

/** Far longer than any batch that read the signal before it was deleted can take to commit. */
const USE_REMEMBERED_MS = HOUR_MS;
export const SIGNAL_PAGE = 20;
/** In `lookups`, this goes before an address to find its paused listeners. */
export const PAUSED_KEY = 'paused ';

const pausedListeners = (address: SQLWrapper) =>
  sql`${lookups} where ${lookups.key} = ${PAUSED_KEY} || ${address}`.inlineParams();

/** A condition on `signals`. Such a signal does not expire, so that its listener gets it when resumed. */
export const hasPausedListener = sql`exists (select from ${pausedListeners(sql`signals.address`)} offset 0)`;

/** A late signal can arrive one signal lifetime after its listener has left, and then wait for one more. */
const PAST_LISTENER_LIFE_MS = 2 * SIGNAL_LIFE_MS;

export type SignalRow = typeof signals.$inferSelect;
export const isWaiting = (now: number) => or(gt(signals.expiresAt, now), hasPausedListener);

/** Where to go on reading the signals or listeners of one address. */
export type Cursor = { address: string; afterId?: string };

export function signalAddress(name: string, key: string): string {
  return digest('signal', name, key);
}

export function signalRow(key: string, { sender, payload, ...signal }: WaitingSignal): SignalRow {
  const address = signalAddress(signal.name, key);
  return { ...signal, address, key, sender: stringifyJson(sender), payload: stringifyJson(payload) };
}

export function signalFromRow({ id, sender, payload, expiresAt, hasOwnTtl }: SignalRow): Omit<WaitingSignal, 'name'> {
  return {
    id,
    sender: sender === null ? undefined : parseStored(sender),
    payload: parseStored(payload),
    expiresAt,
    hasOwnTtl,
  };
}

export function pastListenerRow(address: string, originId: string, now: number): typeof pastListeners.$inferSelect {
  return { id: digest(address, originId), address, originId, expiresAt: now + PAST_LISTENER_LIFE_MS };
}

/** Of two pipelines that race for a signal, the second fails on this idempotency record. */
export function usedSignalRecord(id: string, now: number): IdempotencyRecord {
  return { key: digest('usedSignal', id), fingerprint: '', expiresAt: now + USE_REMEMBERED_MS };
}

const cursors = sql`unnest(${arrayOf('addresses', 'text')}, ${arrayOf('afterIds', 'uuid')}) as wanted(address, after_id)`;

const bind = (wanted: Cursor[]) => ({
  addresses: wanted.map(({ address }) => address),
  afterIds: wanted.map(({ afterId }) => afterId ?? NIL),
});

// One statement, so that a listener that leaves meanwhile is seen either as present or as past.
const selectSignals = statement(sql`
  select ${selectList(signals, 'found')},
    (select pipeline_id from ${lookups} where key = wanted.address order by pipeline_id limit 1) as "oldestListenerId",
    (select pipeline_id from ${pausedListeners(sql`wanted.address`)} order by pipeline_id limit 1) as "oldestPausedListenerId",
    (select json_agg(latest) from (
      select origin_id as "originId", expires_at - ${PAST_LISTENER_LIFE_MS} as "leftAt"
      from ${pastListeners} where address = wanted.address order by expires_at desc limit 2) latest) as "pastListeners"
  from ${cursors}, lateral (
    select * from ${signals} where address = wanted.address and id > wanted.after_id
    order by id limit ${param('limit')}
  ) found`);

export type FoundSignal = SignalRow & { [Field in keyof KeyListeners]-?: KeyListeners[Field] | null };

/** The next `limit` signals at each address, oldest first. */
export async function findSignals(database: Queryable, wanted: Cursor[], limit: number): Promise<FoundSignal[]> {
  return wanted.length === 0 ? [] : database.run(selectSignals, { ...bind(wanted), limit });
}

export function keyedSignalOf(name: string, row: FoundSignal): KeyedSignal {
  const { oldestListenerId, oldestPausedListenerId, pastListeners } = row;
  return {
    ...signalFromRow(row),
    name,
    oldestListenerId: oldestListenerId ?? undefined,
    oldestPausedListenerId: oldestPausedListenerId ?? undefined,
    pastListeners: pastListeners ?? [],
  };
}

/** Returns whether it was still waiting, or this request has deleted it before. */
export function deleteSignal(database: Database, id: string, request: RequestKey | undefined): Promise<boolean> {
  return database.transaction(async (transaction) => {
    const { orm } = transaction;
    const now = transaction.now();
    const isRepeat = request !== undefined && (await findIdempotencyRecords(transaction, [request.key])).size > 0;
    const deleted = await orm
      .delete(signals)
      .where(and(eq(signals.id, id), isWaiting(now)))
      .returning({ id: signals.id });
    if (deleted.length === 0 && !isRepeat) return false;
    if (request) await claimIdempotencyKey(transaction, request, id);
    // A batch that has read the signal fails on this, and is decided again.
    await orm
      .insert(idempotencyRecords)
      .values({ ...usedSignalRecord(id, now), subjectId: id })
      .onConflictDoNothing();
    return true;
  });
}

const selectListeners = statement(sql`
  select wanted.address, array(
    select pipeline_id::text from ${lookups} where key = wanted.address and pipeline_id > wanted.after_id
    order by ${lookups.pipelineId} limit ${SIGNAL_PAGE}) as "pipelineIds"
  from ${cursors}, lateral (select from ${signals} where address = wanted.address limit 1) waiting`);

/** The next page of listeners, oldest first, for each address at which a signal waits. */
export function findListeners(database: Queryable, wanted: Cursor[]) {
  return database.run<{ address: string; pipelineIds: string[] }>(selectListeners, bind(wanted));
}
