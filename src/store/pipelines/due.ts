/** Pipelines and tasks whose time has come. */

import { type Column, type SQL, sql } from 'drizzle-orm';
import { isRetaken, type NextDue, nextDueByPlan, startLease } from '../coordination/leases.ts';
import { fromDue, param, type Queryable, statement } from '../database/index.ts';
import { LEASE_MS } from '../outboxes/tasks.ts';
import { pipelines, tasks } from '../schema/index.ts';

export interface Due {
  pipelineId: string;
  taskId: string | null;
  isRetaken: boolean;
}

const selectNextDue = statement(sql`
  select "planName", min("dueAt") as "dueAt"
  from ((${nextDueByPlan(pipelines, pipelines.wakeAt)}) union all (${nextDueByPlan(tasks, tasks.dueAt)})) next
  group by 1`);

export function findNextTimers(database: Queryable): Promise<NextDue[]> {
  return database.run(selectNextDue, {});
}

const ofPlan = sql`plan_name = ${param('planName')}`;
const lease = (column: Column, ids: SQL) => sql`
  update ${column.table} stored set ${startLease(column)}
  from (select id, ${isRetaken(column)} ${fromDue(column, param('count'), ofPlan)}) due
  where stored.id = due.id returning ${ids}, due."isRetaken"`;

const leaseDue = statement(sql`
  with woken as (${lease(pipelines.wakeAt, sql`stored.id as "pipelineId", null::uuid as "taskId"`)}),
    due_tasks as (${lease(tasks.dueAt, sql`stored.pipeline_id, stored.id`)})
  select * from woken union all select * from due_tasks`);

/**
 * Leases up to `count` of a plan's pipelines, and as many of its tasks. One that keeps failing thus does not block the
 * rest. The commit that handles each one writes its real next due time.
 */
export function takeDue(database: Queryable, planName: string, count: number, now: number): Promise<Due[]> {
  return database.run(leaseDue, { planName, count, now, leasedUntil: now + LEASE_MS });
}
