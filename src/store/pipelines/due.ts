/** Pipelines and tasks whose time has come. */

import { type Column, sql } from 'drizzle-orm';
import { fromDue, param, type Queryable, statement } from '../database/index.ts';
import { LEASE_MS } from '../outboxes/tasks.ts';
import { pipelines, tasks } from '../schema/index.ts';

const PAGE = 1000;

const earliest = (column: Column) =>
  sql`(select ${column} from ${column.table} where ${column} is not null order by ${column} limit 1)`;

const selectNextDue = statement(sql`select least(${earliest(pipelines.wakeAt)}, ${earliest(tasks.dueAt)}) as "dueAt"`);

export async function findNextDue(database: Queryable): Promise<number> {
  const [row] = await database.run<{ dueAt: number | null }>(selectNextDue, {});
  return row?.dueAt ?? Infinity;
}

const lease = (column: Column) => sql`
  update ${column.table} set ${sql.identifier(column.name)} = ${param('leasedUntil')}
  where id = any(array(select id ${fromDue(column, PAGE)}))`;

const leaseDue = statement(sql`
  with woken as (${lease(pipelines.wakeAt)} returning id), due as (${lease(tasks.dueAt)} returning id, pipeline_id)
  select id as "pipelineId", null::uuid as "taskId" from woken union all select pipeline_id, id from due`);

/**
 * Leases them by postponing their due time, so that other replicas skip them, and one that keeps failing does not block
 * the rest. The commit that handles each one writes its real next due time.
 */
export function takeDue(database: Queryable, now: number) {
  return database.run<{ pipelineId: string; taskId: string | null }>(leaseDue, { now, leasedUntil: now + LEASE_MS });
}
