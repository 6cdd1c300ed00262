/** Granting permits under concurrency and rate limits. */

import { sql } from 'drizzle-orm';
import type { OutboxEntry } from '../../engine/effects.ts';
import { grantable } from '../../rules/permits.ts';
import { commit, noWrites } from '../commit/index.ts';
import { arrayOf, type Database, distinctValues, param, type Queryable, statement } from '../database/index.ts';
import { outboxRow } from '../outboxes/messages.ts';
import { permits } from '../schema/index.ts';

export const KEY_PAGE = 500;
const MAX_GRANTS_PER_KEY = 500;
/** Keeps these locks apart from any others in the database. */
export const LOCK_CLASS = 0x5348_4c50;

const keys = sql`unnest(${arrayOf('keys', 'text')}) as wanted(key)`;
const now = param('now', 'bigint');

// Keys share 16 locks: Postgres has room for few locks in all. They are taken in order, so as not to deadlock.
const lockKeys = statement(sql`
  select pg_advisory_xact_lock(${LOCK_CLASS}, stripe)
  from (select distinct hashtext(key) & 15 as stripe from ${keys} order by stripe) stripes`);

// Reads one more waiting permit than the oldest one's limit has room for. Permits of one key can have different limits,
// so if that extra one is granted too, the caller must look again at once.
const selectWaiting = statement(sql`
  select wanted.key, taken.count as taken, taken.first_expiry as "firstExpiry", page.size as "pageSize",
    (select json_agg(oldest order by "permitId") from (
      select id as "permitId", pipeline_id as "pipelineId", task_id as "taskId", max from ${permits}
      where key = wanted.key and not granted and page.size > 1
      order by id limit page.size for update skip locked) oldest) as waiting
  from ${keys},
  lateral (select max from ${permits} where key = wanted.key and not granted order by id limit 1) next,
  lateral (select count(*), min(expires_at) as first_expiry from ${permits}
    where key = wanted.key and granted and (expires_at is null or expires_at > ${now})) taken,
  lateral (select 1 + least(greatest(next.max - taken.count, 0), ${MAX_GRANTS_PER_KEY}) as size) page`);

interface KeyRow {
  key: string;
  taken: number;
  firstExpiry: number | null;
  pageSize: number;
  waiting: { permitId: string; pipelineId: string; taskId: string; max: number }[] | null;
}

/**
 * Grants what the limits allow, and posts an outbox message to release each task. `lookAgainAt` tells, by key, when
 * there may be more room even though no task has ended.
 */
export function grantPermits(database: Database, keys: string[], now: number) {
  return database.transaction(async (transaction) => {
    // Locking is a separate statement, so that the next one's snapshot includes what the last holder granted.
    await transaction.run(lockKeys, { keys });
    const outboxMessages: OutboxEntry[] = [];
    const lookAgainAt = new Map<string, number | null>();
    for (const row of await transaction.run<KeyRow>(selectWaiting, { keys, now })) {
      const granted = [...grantable(row.waiting ?? [], row.taken)];
      for (const { max: _, ...permit } of granted)
        outboxMessages.push({ id: permit.permitId, outboxMessage: { op: 'admit', ...permit } });
      lookAgainAt.set(row.key, granted.length === row.pageSize ? now : row.firstExpiry);
    }
    const newOutboxMessages = outboxMessages.map((entry) => ({ ...outboxRow(entry, now), owner: null }));
    await commit(transaction, { ...noWrites(), grantedPermits: outboxMessages, newOutboxMessages });
    return { outboxMessages, lookAgainAt };
  });
}

const selectWaitingKeys = statement(sql`
  with recursive ${distinctValues('waiting', permits.key, sql`not granted`, param('after'))}
  select value as key from waiting where value is not null limit ${KEY_PAGE}`);

export async function findWaitingKeys(database: Queryable, after: string): Promise<string[]> {
  return (await database.run<{ key: string }>(selectWaitingKeys, { after })).map((row) => row.key);
}
