/** Granting permits under concurrency and rate limits. */

import { type SQL, sql } from 'drizzle-orm';
import type { OutboxEntry } from '../../engine/effects.ts';
import { grantable } from '../../rules/permits.ts';
import { commit, noWrites } from '../commit/index.ts';
import { arrayOf, type Database, distinctValues, param, type Queryable, statement } from '../database/index.ts';
import { outboxRow } from '../outboxes/messages.ts';
import { permits, pipelines } from '../schema/index.ts';
import { NO_PLAN } from '../schema/shared.ts';
import type { NextDue } from './leases.ts';

const SWEEP_PAGE = 2000;
const MAX_GRANTS_AT_ONCE = 2000;
/** Keeps these locks apart from any others in the database. */
export const LOCK_CLASS = 0x5348_4c50;

const keys = sql`unnest(${arrayOf('keys', 'text')}) as wanted(key)`;
const now = param('now', 'bigint');

// Keys share 16 locks: Postgres has room for few locks in all. They are taken in order, so as not to deadlock.
const lockKeys = statement(sql`
  select pg_advisory_xact_lock(${LOCK_CLASS}, stripe)
  from (select distinct hashtext(key) & 15 as stripe from ${keys} order by stripe) stripes`);

const planName = (pipelineId: SQL) =>
  sql`coalesce((select plan_name from ${pipelines} where id = ${pipelineId}), ${NO_PLAN}) as "planName"`;

/** For a `from` list: the oldest waiting permit of `wanted.key`, and the permits that count against that key. */
const nextAndTaken = sql`
  lateral (select max, pipeline_id from ${permits} where key = wanted.key and not granted order by id limit 1) next,
  lateral (select count(*), min(expires_at) as first_expiry from ${permits}
    where key = wanted.key and granted and (expires_at is null or expires_at > ${now})) taken`;

// Reads one more waiting permit than the oldest one's limit has room for. Permits of one key can have different limits,
// so if that extra one is granted too, the caller must look again at once.
const selectWaiting = statement(sql`
  select wanted.key, taken.count as taken, taken.first_expiry as "firstExpiry", page.size as "pageSize",
    ${planName(sql`next.pipeline_id`)},
    (select json_agg(oldest order by "permitId") from (
      select id as "permitId", pipeline_id as "pipelineId", task_id as "taskId", max, ${planName(sql`permit.pipeline_id`)}
      from ${permits} permit where key = wanted.key and not granted and page.size > 1
      order by id limit page.size for update skip locked) oldest) as waiting
  from ${keys}, ${nextAndTaken},
  lateral (select 1 + least(greatest(next.max - taken.count, 0), ${param('maxGrants', 'integer')}) as size) page`);

interface KeyRow {
  key: string;
  planName: string;
  taken: number;
  firstExpiry: number | null;
  pageSize: number;
  waiting: { permitId: string; pipelineId: string; taskId: string; max: number; planName: string }[] | null;
}

/** When a key may have room, and the plan of the task that is next in its line. */
type DueKey = NextDue & { key: string };

/**
 * Grants what the limits allow, and posts an outbox message to release each task. `lookAgain` tells when there may be
 * more room even though no task has ended.
 */
export function grantPermits(database: Database, keys: string[], now: number) {
  return database.transaction(async (transaction) => {
    // Locking is a separate statement, so that the next one's snapshot includes what the last holder granted.
    await transaction.run(lockKeys, { keys });
    const grants: (OutboxEntry & { planName: string })[] = [];
    const lookAgain: DueKey[] = [];
    const maxGrants = Math.ceil(MAX_GRANTS_AT_ONCE / keys.length);
    for (const row of await transaction.run<KeyRow>(selectWaiting, { keys, now, maxGrants })) {
      const granted = [...grantable(row.waiting ?? [], row.taken)];
      for (const { max: _, planName, ...permit } of granted)
        grants.push({ id: permit.permitId, planName, outboxMessage: { op: 'admit', ...permit } });
      const dueAt = granted.length === row.pageSize ? now : row.firstExpiry;
      if (dueAt !== null) lookAgain.push({ key: row.key, planName: row.planName, dueAt });
    }
    const newOutboxMessages = grants.map((entry) => ({ ...outboxRow(entry, now, entry.planName), owner: null }));
    await commit(transaction, { ...noWrites(), grantedPermits: grants, newOutboxMessages });
    return { grants, lookAgain };
  });
}

const selectWaitingKeys = statement(sql`
  with recursive ${distinctValues('waiting', permits.key, sql`not granted`, param('after'))},
    wanted as (select value as key from waiting where value is not null limit ${SWEEP_PAGE})
  select (select max(key) from wanted having count(*) = ${SWEEP_PAGE}) as "lastKey",
    (select coalesce(json_agg(due), '[]') from (
      select wanted.key, ${planName(sql`next.pipeline_id`)},
        case when taken.count < next.max then 0 else taken.first_expiry end as "dueAt"
      from wanted, ${nextAndTaken} where taken.count < next.max or taken.first_expiry is not null) due) as keys`);

/**
 * Of the next page of keys that tasks wait for, those that have room, or will have when a rate's window moves on. It
 * takes no locks. `lastKey` is null on the last page.
 */
export async function findWaitingKeys(database: Queryable, after: string, now: number) {
  const [page] = await database.run<{ keys: DueKey[]; lastKey: string | null }>(selectWaitingKeys, { after, now });
  return page ?? { keys: [], lastKey: null };
}
