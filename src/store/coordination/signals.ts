/** Signals sent to a key, and the pipelines that listen to it. */

import { and, eq, gt, or, type SQL, type SQLWrapper, sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import { stringifyJson } from '../../common/json/exact.ts';
import { SIGNAL_LIFE_MS } from '../../common/model/limits.ts';
import { HOUR_MS } from '../../common/time/units.ts';
import type { Outline } from '../../engine/model.ts';
import { type KeyListeners, originOf, type SignalHead } from '../../engine/transitions/keys.ts';
import { digest, type IdempotencyRecord, type RequestKey } from '../../rules/idempotency.ts';
import type { WaitingSignal } from '../../rules/signals.ts';
import { arrayOf, type Database, param, type Queryable, statement } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { idempotencyRecords, lookups, pastListeners, pipelines, signals } from '../schema/index.ts';
import { claimIdempotencyKey, findIdempotencyRecords } from './idempotency.ts';

/** Far longer than any batch that read the signal before it was deleted can take to commit. */
const USE_REMEMBERED_MS = HOUR_MS;
export const SIGNAL_PAGE = 20;
/** In `lookups`, these go before an address to find its paused listeners, and those that are catching up. */
export const PAUSED_KEY = 'paused ';
export const BUSY_KEY = 'busy ';

const listeners = (prefix: string, address: SQLWrapper) =>
  sql`${lookups} where ${lookups.key} = ${prefix} || ${address}`.inlineParams();

/** A condition on `signals`. Such a signal does not expire, so that its listener gets it when resumed. */
export const hasPausedListener = sql`exists (select from ${listeners(PAUSED_KEY, sql`signals.address`)} offset 0)`;

/** A late signal can arrive one signal lifetime after its listener has left, and then wait for one more. */
const PAST_LISTENER_LIFE_MS = 2 * SIGNAL_LIFE_MS;

type SignalRow = Omit<typeof signals.$inferSelect, 'position'>;
export const isWaiting = (now: number) => or(gt(signals.expiresAt, now), hasPausedListener);

/** Where to go on reading the listeners of one address. */
export type Cursor = { address: string; afterId?: string };

export function signalAddress(name: string, key: string): string {
  return digest('signal', name, key);
}

export function signalRow(key: string, { sender, payload, planName, ...signal }: WaitingSignal): SignalRow {
  const address = signalAddress(signal.name, key);
  const texts = { sender: stringifyJson(sender), payload: stringifyJson(payload) };
  return { ...signal, ...texts, address, key, planName: planName ?? null };
}

export function signalFromRow({
  id,
  sender,
  payload,
  expiresAt,
  hasOwnTtl,
}: Omit<SignalRow, 'address' | 'name' | 'key' | 'planName'>): Omit<WaitingSignal, 'name'> {
  return {
    id,
    sender: sender === null ? undefined : parseStored(sender),
    payload: parseStored(payload),
    expiresAt,
    hasOwnTtl,
  };
}

export function pastListenerRow(address: string, pipeline: Outline, now: number): typeof pastListeners.$inferSelect {
  const [originId, { planName }] = [originOf(pipeline), pipeline];
  return { id: digest(address, originId), address, originId, planName, expiresAt: now + PAST_LISTENER_LIFE_MS };
}

/** Of two pipelines that race for a signal, the second fails on this idempotency record. */
export function usedSignalRecord(id: string, now: number): IdempotencyRecord {
  return { key: digest('usedSignal', id), fingerprint: '', expiresAt: now + USE_REMEMBERED_MS };
}

/** As `isWithinPlan`: for a trigger's signal, only its own plan's listeners count. */
const counts = (planName: SQL) =>
  sql`(found.plan_name is null or starts_with(${planName} || '/', found.plan_name || '/'))`;
const planOfListener = sql`(select plan_name from ${pipelines} where id = ${lookups.pipelineId})`;

const oldest = (prefix: string) => sql`(
  select pipeline_id from ${listeners(prefix, sql`wanted.address`)} and ${counts(planOfListener)}
  order by pipeline_id limit 1)`;

// One statement, so that a listener that leaves meanwhile is seen either as present or as past. `octet_length` does
// not fetch a large value, so a payload beyond `maxBytes` costs nothing.
const selectSignals = statement(sql`
  select wanted.number, id, position, sender, expires_at as "expiresAt", has_own_ttl as "hasOwnTtl", bytes,
    plan_name as "planName",
    case when sum(bytes) over earlier - bytes < ${param('maxBytes')} then payload end as payload,
    case when row_number() over ofPlan = 1 then json_strip_nulls(json_build_object(
      'oldestListenerId', ${oldest('')},
      'oldestPausedListenerId', ${oldest(PAUSED_KEY)},
      'oldestBusyListenerId', ${oldest(BUSY_KEY)},
      'pastListeners', array(
        select json_build_object('originId', origin_id, 'leftAt', expires_at - ${PAST_LISTENER_LIFE_MS})
        from ${pastListeners} past where address = wanted.address and ${counts(sql`coalesce(past.plan_name, found.plan_name)`)}
        order by expires_at desc limit 2))) end as listeners
  from unnest(${arrayOf('addresses', 'text')}, ${arrayOf('afters', 'bigint')}) with ordinality as wanted(address, after, number),
    lateral (
      select *, octet_length(payload) as bytes from ${signals} where address = wanted.address and position > wanted.after
      order by position limit ${param('limit')}) found
  window earlier as (order by wanted.number, position rows unbounded preceding),
    ofPlan as (partition by wanted.number, plan_name order by position)
  order by wanted.number, position`);

/** Its payload is null where it was not read. */
export type FoundSignal = SignalHead & { sender: string | null; payload: string | null };

/**
 * For each start, the next `limit` signals behind its position, oldest first. Payloads are read until they come to
 * `maxBytes` in all.
 */
export async function findSignals(
  database: Queryable,
  starts: { address: string; after: number }[],
  limit: number,
  maxBytes: number,
): Promise<FoundSignal[][]> {
  if (starts.length === 0) return [];
  type Context = { number: number; planName: string | null; listeners: KeyListeners | null };
  type Row = Omit<FoundSignal, keyof KeyListeners | 'planName'> & Context;
  const values = { addresses: starts.map(({ address }) => address), afters: starts.map(({ after }) => after) };
  const pages = starts.map((): FoundSignal[] => []);
  // In each page, only a plan's first row carries the key's listeners.
  const known = new Map<string | null, KeyListeners>();
  const rows = await database.run<Row>(selectSignals, { ...values, limit, maxBytes });
  for (const { number, listeners, planName, ...row } of rows) {
    if (listeners) known.set(planName, listeners);
    pages[number - 1]?.push(Object.assign(row, known.get(planName), { planName: planName ?? undefined }));
  }
  return pages;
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
  from unnest(${arrayOf('addresses', 'text')}, ${arrayOf('afterIds', 'uuid')}) as wanted(address, after_id),
    lateral (select from ${signals} where address = wanted.address limit 1) waiting`);

/** The next page of listeners, oldest first, for each address at which a signal waits. */
export function findListeners(database: Queryable, wanted: Cursor[]) {
  return database.run<{ address: string; pipelineIds: string[] }>(selectListeners, {
    addresses: wanted.map(({ address }) => address),
    afterIds: wanted.map(({ afterId }) => afterId ?? NIL),
  });
}
