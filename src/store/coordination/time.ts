/** The database's own time, and the repair of what was stored by a clock that has since been set back. */

import { type Column, isNotNull, isNull, type SQL, sql, type Table } from 'drizzle-orm';
import { distinctValues, param, type Queryable, statement } from '../database/index.ts';
import { LEASE_MS } from '../outboxes/tasks.ts';
import { bulkJobs, outboxMessages, permits, tasks, unsentEvents } from '../schema/index.ts';

const PAGE = 5000;

const databaseTime = sql`floor(extract(epoch from clock_timestamp()) * 1000)::bigint`;
const selectTime = statement(sql`select ${databaseTime} as time`);

export async function readDatabaseTime(database: Queryable): Promise<number> {
  const [row] = await database.run<{ time: number }>(selectTime, {});
  return Number(row?.time);
}

/** The later of the two clocks, so that a replica that lags cuts nobody's lease short. */
const now = sql`(select greatest(${param('now', 'bigint')}, ${databaseTime}))`;

/** Brings `column` down to `longestMs` from now where it is clearly later, in the rows that meet `condition`. */
const capAt = (column: Column & { table: Table }, longestMs: SQL | Column | number, condition: SQL = sql`true`) =>
  statement(sql`
    with capped as (
      update ${column.table} set ${sql.identifier(column.name)} = ${now} + ${longestMs} where id = any(array(
        select id from ${column.table}
        where ${condition} and ${column} > ${now} + ${LEASE_MS} and ${column} > ${now} + ${LEASE_MS} + ${longestMs}
        limit ${PAGE} for update skip locked)) returning 1)
    select count(*) from capped`);

/** Names each value of an index's first column, so that Postgres can seek by the time in its second. */
const inEach = (column: Column, time: Column) => sql`${column} = any(array(
  with recursive ${distinctValues('found', column, isNotNull(time))} select value from found))`;

const CAPS = [
  capAt(tasks.sendAt, sql`greatest(lease_ms, ${LEASE_MS})`, inEach(tasks.queueName, tasks.sendAt)),
  capAt(
    outboxMessages.dueAt,
    LEASE_MS,
    sql`${inEach(outboxMessages.planName, outboxMessages.dueAt)} and ${isNull(outboxMessages.heldFor)}`,
  ),
  capAt(unsentEvents.dueAt, LEASE_MS),
  capAt(bulkJobs.dueAt, LEASE_MS),
  capAt(permits.expiresAt, permits.perMs),
];

/**
 * A lease, or a rate limit's window, cannot rightly end later than its whole length from now. This shortens a page of
 * each kind that does, and tells whether more may be left.
 */
export async function capLeases(database: Queryable, now: number): Promise<boolean> {
  let more = false;
  for (const cap of CAPS) {
    const [row] = await database.run<{ count: number }>(cap, { now });
    more ||= row?.count === PAGE;
  }
  return more;
}
