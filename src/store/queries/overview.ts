/** The figures of the overview that are not counts of pipelines. None reads more than a bounded number of rows. */

import { sql } from 'drizzle-orm';
import { timeOfId } from '../../common/model/ids.ts';
import { MINUTE_MS } from '../../common/time/units.ts';
import { distinctValues, param, type Queryable, statement } from '../database/index.ts';
import { byMinute, THROUGHPUT_MINUTES } from '../housekeeping/count-deltas.ts';
import { countDeltas, plans, tasks, throughput } from '../schema/index.ts';
import type { PlanRow } from './plans.ts';

const MAX_COUNTED = 10_000;

type Minute = typeof throughput.$inferSelect;

const selectMinutes = statement(sql`
  select minute, sum(started)::int as started, sum(completed)::int as completed, sum(failed)::int as failed,
    sum(cancelled)::int as cancelled
  from (select minute, started, completed, failed, cancelled from ${throughput} union all ${byMinute(countDeltas)}) parts
  group by minute`);

export async function readThroughput(database: Queryable, now: number): Promise<Minute[]> {
  const rows = new Map((await database.run<Minute>(selectMinutes, {})).map((row) => [row.minute, row]));
  return Array.from({ length: THROUGHPUT_MINUTES }, (_, index) => {
    const minute = now - (now % MINUTE_MS) - (THROUGHPUT_MINUTES - 1 - index) * MINUTE_MS;
    return rows.get(minute) ?? { minute, started: 0, completed: 0, failed: 0, cancelled: 0 };
  });
}

const selectDead = statement(sql`
  select count(*) from (select from ${tasks} where status = 'dead' and send_at is null limit ${MAX_COUNTED}) dead`);

export async function countDeadTasks(database: Queryable): Promise<number> {
  return (await database.run<{ count: number }>(selectDead, {}))[0]?.count ?? 0;
}

const selectUnsent = statement(sql`
  with recursive ${distinctValues('queues', tasks.queueName, sql`send_at is not null`)}
  select value as name, count, "releasedAt", "createdId" from queues, lateral (
    select count(*), min(released_at) as "releasedAt",
      min(id::text collate "C") filter (where released_at is null) as "createdId"
    from (select id, released_at from ${tasks} where queue_name = value and send_at <= ${param('now')}
      order by send_at limit ${MAX_COUNTED}) due) figures
  where value is not null order by value`);

/** By queue: the messages that no replica or poller has leased, and when the oldest was released. */
export async function readUnsent(database: Queryable, now: number) {
  type Row = { name: string; count: number; releasedAt: number | null; createdId: string | null };
  return (await database.run<Row>(selectUnsent, { now })).map(({ name, count, releasedAt, createdId }) => ({
    name,
    count,
    // A task that was released as it was created has that time only in its id.
    oldestAt: Math.min(releasedAt ?? now, createdId ? timeOfId(createdId) : now),
  }));
}

const selectVersions = statement(sql`select id, name, version from ${plans} order by name, version nulls first`);

/** By name, oldest first. A child plan written inside another has no version. */
export function readPlanVersions(database: Queryable) {
  return database.run<Pick<PlanRow, 'id' | 'name' | 'version'>>(selectVersions, {});
}
