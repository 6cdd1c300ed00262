/**
 * Open tasks whose message has not reached the broker, or waits for a poller. These statements skip rows that a
 * commit holds, and so never wait for one or deadlock with it.
 */

import { type SQL, sql } from 'drizzle-orm';
import { MIB } from '../../common/time/units.ts';
import type { Sendable, Task } from '../../engine/model.ts';
import { rowsThatFit } from '../coordination/leases.ts';
import { arrayOf, distinctValues, fromDue, givenIds, param, type Queryable, statement } from '../database/index.ts';
import { payloadBytes, type TaskRow, taskColumns } from '../rows.ts';
import { tasks } from '../schema/index.ts';
import { withMessages } from './payloads.ts';

/** How long work is left to the replica that took it, before any other may. */
export const LEASE_MS = 5000;
/** A read of an outbox ends with the message that passes this size. */
export const MAX_BYTES_AT_ONCE = 4 * MIB;

const now = param('now', 'bigint');

/** A query for the first ids of `due`, a query of `(id, bytes)`, that fit in memory together. It gives at least one. */
export const idsThatFit = (due: SQL, maxBytes: SQL | number = MAX_BYTES_AT_ONCE) =>
  sql`select id from (${rowsThatFit(due, maxBytes)}) fitting`;

const selectDueQueues = statement(sql`
  with recursive ${distinctValues('queues', tasks.queueName, sql`send_at is not null`)}
  select value as name from queues,
    lateral (select from ${tasks} where queue_name = value and send_at <= ${now} limit 1) due`);

export async function findQueuesWithUnsent(database: Queryable, now: number): Promise<string[]> {
  return (await database.run<{ name: string }>(selectDueQueues, { now })).map((row) => row.name);
}

// Pollers are not given the messages that only RabbitMQ can deliver.
const mayBeTaken = sql`not (${param('isPoll', 'boolean')} and starts_with(payload, '{"amqp":'))`;
const dueInQueue = fromDue(tasks.sendAt, param('max'), sql`queue_name = ${param('queueName')} and ${mayBeTaken}`);
const leaseMs = param('leaseMs', 'bigint');

const sized = sql`
  select * from (select id, ${payloadBytes} as bytes ${dueInQueue}) oldest
  where coalesce(bytes <= ${param('maxMessageBytes', 'int')}, true)`;

const isFirstPoll = sql`${param('isPoll', 'boolean')} and (watched_attempt = attempt and watch in ('taken', 'stalled', 'ignored')) is not true`;

// A task's silence counts from its first poll, however often its lease runs out.
// A subquery sees the row as it was before the update.
const take = statement(sql`
  update ${tasks} t set send_at = ${now} + ${leaseMs}, lease_ms = ${leaseMs},
    (watched_attempt, watch, silent_since, queue_generation, may_resend) = (
      select attempt, 'taken', ${now}, 0, true where ${isFirstPoll}
      union all select watched_attempt, watch, silent_since, queue_generation, may_resend where not (${isFirstPoll}))
  where id = any(array(${idsThatFit(sized, param('maxBytes', 'int'))}))
  returning ${taskColumns('always')}, (watched_attempt = attempt and watch = 'resent') as "isResent",
    (select lease_ms is not null from ${tasks} where id = t.id) as redelivered`);

interface UnsentRequest {
  queueName: string;
  max: number;
  leaseMs: number;
  isPoll: boolean;
  now: number;
  maxBytes: number;
  /** Larger messages are left where they are. */
  maxMessageBytes?: number;
}

/** Leases up to `max` of a queue's due tasks, oldest first; fewer where they are large. */
export async function takeUnsent(database: Queryable, request: UnsentRequest): Promise<Sendable[]> {
  return withMessages(database, await database.run<TaskRow>(take, { maxMessageBytes: null, ...request }));
}

export type Attempt = Pick<Task, 'id' | 'attempt'>;

/**
 * Follows a `from` item `given` of attempts. It keeps the tasks that are still on that attempt, are not locked by a
 * commit, and meet `condition`.
 */
export const lockGiven = (condition: SQL) => sql`
  lateral (select id, attempt, status, send_at from ${tasks} where id = given.id for update skip locked) locked
  where locked.attempt = given.attempt and ${condition}`;
export const isUnsent = sql`locked.send_at is not null`;

export const isGivenAttempt = (condition: SQL) => sql`id = any(array(
  select locked.id from unnest(${givenIds}, ${arrayOf('attempts', 'integer')}) as given(id, attempt), ${lockGiven(condition)}))`;
const isUnsentAttempt = isGivenAttempt(isUnsent);

export const bindAttempts = (attempts: Attempt[]) => ({
  ids: attempts.map(({ id }) => id),
  attempts: attempts.map(({ attempt }) => attempt),
});

const updateSendAt = statement(sql`update ${tasks} set send_at = ${param('sendAt')} where ${isUnsentAttempt}`);

export async function setSendAt(database: Queryable, attempts: Attempt[], sendAt: number): Promise<void> {
  if (attempts.length > 0) await database.run(updateSendAt, { ...bindAttempts(attempts), sendAt });
}

const renew = statement(sql`
  update ${tasks} set send_at = ${now} + lease_ms where ${isUnsentAttempt} and lease_ms is not null`);

export async function renewPollLeases(database: Queryable, attempts: Attempt[], now: number): Promise<void> {
  if (attempts.length > 0) await database.run(renew, { ...bindAttempts(attempts), now });
}
