/** Pipelines and tasks whose time has come. */
import { type Column, sql } from 'drizzle-orm';
import { type Queryable, statement } from '../database/index.ts';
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
  update ${column.table} set ${sql.identifier(column.name)} = ${sql.placeholder('leasedUntil')} where id = any(array(
    select id from ${column.table} where ${column} <= ${sql.placeholder('now')}
    order by ${column} limit ${sql.raw(`${PAGE}`)} for update skip locked))`;

const leaseDue = statement(sql`
  with woken as (${lease(pipelines.wakeAt)} returning id), due as (${lease(tasks.dueAt)} returning id, pipeline_id)
  select id as "pipelineId", null::uuid as "taskId" from woken union all select pipeline_id, id from due`);

/**
 * Moves their time a lease ahead, so that other replicas leave them alone, and one that keeps failing holds up no
 * other. The commit that deals with each writes its true next time.
 */
export function takeDue(database: Queryable, now: number) {
  return database.run<{ pipelineId: string; taskId: string | null }>(leaseDue, { now, leasedUntil: now + LEASE_MS });
}
