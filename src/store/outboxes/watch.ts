/**
 * Tasks that have been sent and not reported. `WATCH_STATES` says what is recorded of them. The index groups those that
 * are alike, oldest first, so finding the few that need something costs the same however many others are open.
 */

import { type SQL, sql } from 'drizzle-orm';
import type { Task } from '../../engine/model.ts';
import { arrayOf, givenIds, param, type Queryable, statement } from '../database/index.ts';
import { type TaskRow, taskColumns, taskFromRow } from '../rows.ts';
import { isOverdue, isWatched, pipelines, queues, tasks, type WatchState } from '../schema/index.ts';
import { type Attempt, bindAttempts, isUnsent, lockGiven } from './tasks.ts';

export const WATCH_PAGE = 500;

// `role` comes before any of the users' data in `detail`, whose text Postgres's JSON operators may refuse.
const isUndo = sql`starts_with(split_part(t.detail, '"role":"', 2), 'undo')`;

/**
 * Holds for a task `t` of the current visit of a pipeline that has not ended, and for an undo, which a late success can
 * bring even after the end. Consumers need not report any other.
 */
export const mustBeReported = sql`(exists (
  select from ${pipelines} owner where id = t.pipeline_id and sequence = t.sequence and ended_at is null offset 0) or ${isUndo})`;

const isKnownAttempt = sql`watched_attempt = attempt`;

/** Updates the given attempts that meet `condition`. The row `given` has each one's `time`, and its `value`. */
function recorder(valueType: string, condition: SQL, changes: SQL) {
  const update = statement(sql`
    update ${tasks} t set watched_attempt = attempt, may_resend = coalesce(may_resend or watched_attempt <> attempt, true),
      ${changes}
    from (
      select given.id as task_id, given.time, given.value
      from unnest(${givenIds}, ${arrayOf('attempts', 'integer')}, ${arrayOf('times', 'bigint')}, ${arrayOf('values', valueType)})
        as given(id, attempt, time, value), ${lockGiven(condition)} offset 0) given
    where id = given.task_id returning id`);
  return async (database: Queryable, entries: (Attempt & { time: number; value?: unknown })[]) => {
    if (entries.length === 0) return new Set<string>();
    const given = { times: entries.map(({ time }) => time), values: entries.map(({ value }) => value ?? null) };
    const values = { ...bindAttempts(entries), ...given, now: database.now() };
    return new Set((await database.run<Attempt>(update, values)).map(({ id }) => id));
  };
}

// Its consumer's first heartbeat may be recorded before its confirm is.
const wasTaken = sql`${isKnownAttempt} and watch = 'taken'`;

/** Ends the outbox entries of confirmed messages. The value is the queue's generation, if it is known. */
export const recordSent = recorder(
  'integer',
  isUnsent,
  sql`send_at = null, refusal = null,
    watch = case when ${wasTaken} then watch when ${mustBeReported} then 'sent' end,
    silent_since = case when ${wasTaken} then greatest(silent_since, given.time) else given.time end,
    queue_generation = coalesce(given.value, (select generation from ${queues} where name = t.queue_name), 0)`,
);

const wasRefused = sql`${isKnownAttempt} and refusal is not null`;

/** Leaves refused messages in the outbox, due at their times. The value is the broker's reason. */
export const recordRefused = recorder(
  'text',
  isUnsent,
  sql`send_at = given.time, refusal = given.value, queue_generation = coalesce(queue_generation, 0),
    watch = case when ${wasRefused} then watch else 'refused' end,
    silent_since = case when ${wasRefused} then silent_since else ${param('now', 'bigint')} end`,
);

/** Records heartbeats and claims. The value is the generation of a message that is not yet marked as sent. */
export const recordHeard = recorder(
  'integer',
  sql`locked.status = 'open'`,
  sql`watch = 'taken', silent_since = given.time, refusal = null,
    queue_generation = coalesce(given.value, queue_generation, 0)`,
);

export interface WatchGroup {
  queueName: string;
  generation: number;
  mayResend: boolean;
  watch: WatchState;
  /** The earliest among its tasks. */
  silentSince: number;
}

const GROUP_KEY = sql`queue_name, queue_generation, may_resend, watch`;
const firstGroupWhere = (condition: SQL) => sql`
  select ${GROUP_KEY}, silent_since from ${tasks} where ${isWatched} and ${condition}
  order by ${GROUP_KEY}, silent_since limit 1`;

// One index look-up for each group. `nth` counts the queues, so that the last one's groups are all there.
const selectGroups = statement(sql`
  with recursive groups as (
    select *, 1 as nth from (${firstGroupWhere(sql`queue_name > ${param('afterName')}`)}) first
    union all
    select next.*, g.nth + (next.queue_name <> g.queue_name)::int from groups g, lateral (
      ${firstGroupWhere(sql`(${GROUP_KEY}) > (g.queue_name, g.queue_generation, g.may_resend, g.watch)`)}) next
    where g.nth <= ${param('maxQueues')})
  select queue_name as "queueName", queue_generation as generation, may_resend as "mayResend", watch,
    silent_since as "silentSince",
    coalesce((select reported_through from ${queues} where name = queue_name), 0) as "reportedThrough"
  from groups where nth <= ${param('maxQueues')}`);

export interface WatchedQueue {
  name: string;
  reportedThrough: number;
  groups: WatchGroup[];
}

/** The queues that have watched tasks, in the order of their names. */
export async function readWatchedQueues(database: Queryable, afterName: string, maxQueues: number) {
  const rows = await database.run<WatchGroup & { reportedThrough: number }>(selectGroups, { afterName, maxQueues });
  const found: WatchedQueue[] = [];
  for (const { reportedThrough, ...group } of rows) {
    if (found.at(-1)?.name !== group.queueName) found.push({ name: group.queueName, reportedThrough, groups: [] });
    found.at(-1)?.groups.push(group);
  }
  return found;
}

export interface WatchedTask {
  task: Task;
  isCurrent: boolean;
  isSent: boolean;
}

const lockOldest = statement(sql`
  select ${taskColumns()}, ${mustBeReported} as "isCurrent" from ${tasks} t
  where ${isWatched} and queue_name = ${param('queueName')} and queue_generation = ${param('generation')}
    and may_resend = ${param('mayResend')} and watch = ${param('watch')} and silent_since < ${param('before')}
  order by silent_since limit ${WATCH_PAGE} for update skip locked`);

/** Locks a page of a group's tasks that have been silent since `before`, skipping those that others hold. */
export async function lockSilent(transaction: Queryable, group: WatchGroup, before: number): Promise<WatchedTask[]> {
  const rows = await transaction.run<TaskRow & { isCurrent: boolean }>(lockOldest, { ...group, before });
  return rows.map((row) => ({ task: taskFromRow(row), isCurrent: row.isCurrent, isSent: row.sendAt === null }));
}

const regroup = statement(sql`
  update ${tasks} set watch = ${param('watch')}, queue_generation = ${param('generation')}, may_resend = ${param('mayResend')}
  where id = any(${givenIds})`);

type GroupFields = Pick<WatchGroup, 'generation' | 'mayResend'> & { watch: WatchState | null };

/** For tasks that the transaction has locked. With `watch` null, they are no longer watched. */
export async function moveToGroup(transaction: Queryable, moved: WatchedTask[], group: GroupFields): Promise<void> {
  if (moved.length > 0) await transaction.run(regroup, { ...group, ids: moved.map(({ task }) => task.id) });
}

/** Returns how many tasks the broker had been given, of those that could be sent again. */
export async function markImported(transaction: Queryable): Promise<number> {
  const [row] = await transaction.query<{ count: number }>(sql`
    with marked as (
      update ${tasks} set watch = 'imported' where ${isWatched} and send_at is null and queue_generation >= 0 returning 1)
    select count(*) from marked`);
  return row?.count ?? 0;
}

export const MAX_OVERDUE_COUNTED = 10_000;

const unwatchPast = statement(sql`
  update ${tasks} set watch = null where id = any(array(
    select locked.id from (
      select id, pipeline_id, sequence, detail from ${tasks} where ${isOverdue} order by pipeline_id limit ${2 * MAX_OVERDUE_COUNTED}) t,
      lateral (select id from ${tasks} where id = t.id and not ${mustBeReported} for update skip locked) locked))`);

/** Drops overdue tasks whose pipelines have moved on. Readers skip them anyway: this keeps reading cheap. */
export async function forgetPastOverdue(database: Queryable): Promise<void> {
  await database.run(unwatchPast, {});
}

const selectOverdue = statement(sql`
  select queue_name as name, count(*) from (
    select queue_name from ${tasks} t where ${isOverdue} and ${mustBeReported}
    order by pipeline_id limit ${MAX_OVERDUE_COUNTED}) overdue
  group by queue_name order by queue_name`);

export function countOverdueByQueue(database: Queryable) {
  return database.run<{ name: string; count: number }>(selectOverdue, {});
}
