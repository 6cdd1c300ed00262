/** Granting places under concurrency and rate limits. */
import { sql } from 'drizzle-orm';
import type { OutboxEntry } from '../../engine/effects.ts';
import { commit, noWrites } from '../commit/index.ts';
import { type Database, type Queryable, statement } from '../database/index.ts';
import { arrayOf, distinctValues } from '../database/sql-parts.ts';
import { outboxRow } from '../outboxes/messages.ts';
import { permits } from '../schema/index.ts';

export const KEY_PAGE = 500;
const MAX_GRANTS_PER_KEY = 500;
/** Keeps these locks apart from any others in the database. */
export const LOCK_CLASS = 0x5348_4c50;

const keys = sql`unnest(${arrayOf('keys', 'text')}) as wanted(key)`;
const now = sql`${sql.placeholder('now')}::bigint`;

// Keys share 16 locks: Postgres has room for few locks in all. They are taken in order, so as not to deadlock.
const lockKeys = statement(sql`
  select pg_advisory_xact_lock(${sql.raw(`${LOCK_CLASS}`)}, stripe)
  from (select distinct hashtext(key) & 15 as stripe from ${keys} order by stripe) stripes`);

// Tasks that share a key may have different limits. Each goes by its own, and none overtakes an older one.
// One more is read than the oldest one's limit has places for: if that one fits too, more may.
const grant = statement(sql`
  with usage as materialized (
    select wanted.key, taken.count, taken.first_expiry,
      least(greatest(next.max - taken.count, 0), ${sql.raw(`${MAX_GRANTS_PER_KEY}`)}) as places
    from ${keys},
    lateral (select max from ${permits} where key = wanted.key and not granted order by id limit 1) next,
    lateral (select count(*), min(expires_at) as first_expiry from ${permits}
      where key = wanted.key and granted and (expires_at is null or expires_at > ${now})) taken),
  candidates as materialized (
    select usage.key, oldest.id, oldest.max - usage.count as free,
      row_number() over (partition by usage.key order by oldest.id) as place
    from usage, lateral (
      select id, max from ${permits} where key = usage.key and not granted and usage.places > 0
      order by id limit usage.places + 1 for update skip locked) oldest),
  granting as (
    update ${permits} set granted = true where id = any(array(
      select id from (
        select id, bool_and(place <= free) over (partition by key order by id) as fits from candidates) checked
      where fits))
    returning key, id, pipeline_id, task_id)
  select
    (select json_agg(json_build_object('permitId', id, 'pipelineId', pipeline_id, 'taskId', task_id) order by id)
      from granting) as granted,
    (select json_object_agg(key, case when granted > places then ${now} else first_expiry end)
      from (
        select key, max(places) as places, max(first_expiry) as first_expiry, sum(granted) as granted
        from (select key, places, first_expiry, 0 as granted from usage
          union all select key, null, null, 1 from granting) counted
        group by key) totals) as "lookAgainAt"`);

type GrantRow = {
  granted: { permitId: string; pipelineId: string; taskId: string }[] | null;
  lookAgainAt: Record<string, number | null> | null;
};

/**
 * Grants what the limits allow, oldest first, and posts an outbox message to release each task. `lookAgainAt` tells, by
 * key, when time alone makes more room.
 */
export function grantPermits(database: Database, keys: string[], now: number) {
  return database.transaction(async (transaction) => {
    // A statement of its own: the count must see what the lock's last holder granted.
    await transaction.run(lockKeys, { keys });
    const [row] = await transaction.run<GrantRow>(grant, { keys, now });
    const outboxMessages = (row?.granted ?? []).map(
      (permit): OutboxEntry => ({ id: permit.permitId, outboxMessage: { op: 'admit', ...permit } }),
    );
    const newOutboxMessages = outboxMessages.map((outboxMessage) => ({
      ...outboxRow(outboxMessage, now),
      owner: null,
    }));
    await commit(transaction, { ...noWrites(), newOutboxMessages });
    return { outboxMessages, lookAgainAt: row?.lookAgainAt ?? {} };
  });
}

const selectWaitingKeys = statement(sql`
  with recursive ${distinctValues('waiting', permits.key, sql`not granted`, sql`${sql.placeholder('after')}`)}
  select value as key from waiting where value is not null limit ${sql.raw(`${KEY_PAGE}`)}`);

export async function findWaitingKeys(database: Queryable, after: string): Promise<string[]> {
  return (await database.run<{ key: string }>(selectWaitingKeys, { after })).map((row) => row.key);
}
