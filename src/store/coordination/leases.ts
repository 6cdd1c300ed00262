/** SQL for work that is stored with a due time, and that replicas take plan by plan. */

import { and, type Column, isNotNull, type SQL, sql, type Table } from 'drizzle-orm';
import { distinctValues, param } from '../database/index.ts';

type WorkTable = Table & { planName: Column };

export interface NextDue {
  planName: string;
  dueAt: number;
}

/** How much more of a plan's work a replica can hold. */
export interface Room {
  count: number;
  bytes: number;
}

/** A query of `NextDue`. It needs an index on the plan's name and `dueAt`. */
export const nextDueByPlan = (table: WorkTable, dueAt: Column, condition?: SQL) => sql`
  with recursive ${distinctValues('plans', table.planName, isNotNull(dueAt))}
  select value as "planName", next.* from plans, lateral (
    select ${dueAt} as "dueAt" from ${table} where ${and(sql`plan_name = value`, isNotNull(dueAt), condition)}
    order by ${dueAt} limit 1) next`;

const lastTakenAt = sql`leased_until - (${param('leasedUntil', 'bigint')} - ${param('now', 'bigint')})`;

/**
 * For the select list of due rows, before they are leased. Either the last lease has run out, or another command, such
 * as a heartbeat, has written the old due time over it.
 */
export const isRetaken = (dueAt: Column) =>
  sql`coalesce(${dueAt} = leased_until or ${dueAt} < ${lastTakenAt}, false) as "isRetaken"`;

/** The assignments that postpone a row until its lease ends, so that other replicas skip it. */
export const startLease = (dueAt: Column) =>
  sql`${sql.identifier(dueAt.name)} = ${param('leasedUntil')}, leased_until = ${param('leasedUntil')}`;

/** A query for the first rows of `due`, which has a column `bytes`, that fit in `maxBytes`. It gives at least one. */
export const rowsThatFit = (due: SQL, maxBytes: SQL | number) => sql`
  with due as (${due})
  select * from (select *, sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from due) sized
  where bytes_before < ${maxBytes}`;
