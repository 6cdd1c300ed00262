/**
 * Open tasks whose message has not reached the broker, or waits for a poller. These statements skip rows that a
 * commit holds, and so never wait for one or deadlock with it.
 */
import { sql } from 'drizzle-orm';
import { MIB } from '../../common/units.ts';
import type { Task } from '../../engine/model.ts';
import { type Queryable, statement } from '../database/index.ts';
import { arrayOf, distinctValues, selectList } from '../database/sql-parts.ts';
import { type TaskRow, taskFromRow } from '../rows.ts';
import { tasks } from '../schema/index.ts';

/** How long work is left to the replica that took it, before any other may. */
export const LEASE_MS = 5000;
const MAX_BYTES_AT_ONCE = 16 * MIB;

const now = sql`${sql.placeholder('now')}::bigint`;

const selectDueQueues = statement(sql`
  with recursive ${distinctValues('queues', tasks.queueName, sql`send_at is not null`)}
  select value as name from queues,
    lateral (select from ${tasks} where queue_name = value and send_at <= ${now} limit 1) due`);

export async function findQueuesWithUnsent(database: Queryable, now: number): Promise<string[]> {
  return (await database.run<{ name: string }>(selectDueQueues, { now })).map((row) => row.name);
}

const take = statement(sql`
  with due as (
    select id, octet_length(payload) as bytes from ${tasks}
    where queue_name = ${sql.placeholder('queueName')} and send_at <= ${now}
    order by send_at limit ${sql.placeholder('max')} for update skip locked),
  fitting as (select id, sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from due)
  update ${tasks} t
  set send_at = ${now} + ${sql.placeholder('leaseMs')}::bigint, lease_ms = ${sql.placeholder('leaseMs')}::bigint
  where id = any(array(select id from fitting where bytes_before < ${sql.raw(`${MAX_BYTES_AT_ONCE}`)}))
  returning ${selectList(tasks, 't')}`);

/** Leases up to `max` of a queue's due tasks, oldest first; fewer where they are large. */
export async function takeUnsent(
  database: Queryable,
  request: { queueName: string; max: number; leaseMs: number; now: number },
): Promise<Task[]> {
  return (await database.run<TaskRow>(take, request)).map(taskFromRow);
}

type Attempt = Pick<Task, 'id' | 'attempt'>;

const lockedAttempts = sql`
  select locked.id from unnest(${arrayOf('ids', 'uuid')}, ${arrayOf('attempts', 'integer')}) as given(id, attempt),
  lateral (select id, attempt, send_at from ${tasks} where id = given.id for update skip locked) locked
  where locked.attempt = given.attempt and locked.send_at is not null`;
const bind = (attempts: Attempt[]) => ({
  ids: attempts.map(({ id }) => id),
  attempts: attempts.map(({ attempt }) => attempt),
});

const updateSendAt = statement(sql`
  update ${tasks} set send_at = ${sql.placeholder('sendAt')} where id = any(array(${lockedAttempts})) returning id`);

/** Null marks the messages as sent. Returns the tasks that it changed. */
export async function setSendAt(database: Queryable, attempts: Attempt[], sendAt: number | null): Promise<Set<string>> {
  const rows = attempts.length === 0 ? [] : await database.run<Attempt>(updateSendAt, { ...bind(attempts), sendAt });
  return new Set(rows.map((row) => row.id));
}

const renew = statement(sql`
  update ${tasks} set send_at = ${now} + lease_ms where id = any(array(${lockedAttempts})) and lease_ms is not null`);

export async function renewPollLeases(database: Queryable, attempts: Attempt[], now: number): Promise<void> {
  if (attempts.length > 0) await database.run(renew, { ...bind(attempts), now });
}
