/** Reads the stored triggers, and moves schedules from tick to tick. */

import { and, eq, sql } from 'drizzle-orm';
import type { Phase } from '../../common/model/statuses.ts';
import { MIB } from '../../common/time/units.ts';
import { addTo } from '../../plan/maps.ts';
import type { MessageSource } from '../../plan/trigger-schema.ts';
import type { Subscriber } from '../../rules/triggers.ts';
import { rowsThatFit } from '../coordination/leases.ts';
import { arrayOf, distinctValues, fromDue, param, type Queryable, selectList, statement } from '../database/index.ts';
import { LEASE_MS } from '../outboxes/tasks.ts';
import { parseStored } from '../rows.ts';
import { pipelines, planTriggers } from '../schema/index.ts';

export type PlanTrigger = typeof planTriggers.$inferSelect;
const TICK_PAGE = 200;
const TICK_PAGE_BYTES = 8 * MIB;

/** In place of an event's name, for a plan that has patterns. Every event must be matched with its triggers. */
export const EVENT_PATTERNS = '';

const selectByKeys = statement(sql`
  select ${selectList(planTriggers, 'e')} from ${planTriggers} e
  where kind = ${param('kind')} and key = any(${arrayOf('keys', 'text')}) order by key, plan_name`);

export function findPlanTriggers(
  database: Queryable,
  kind: PlanTrigger['kind'],
  keys: string[],
): Promise<PlanTrigger[]> {
  return database.run(selectByKeys, { kind, keys });
}

/** By the source's name. */
export async function findSubscribers(database: Queryable, kind: MessageSource, names: string[]) {
  const found = new Map<string, Subscriber[]>();
  for (const { key, planName, planId, trigger } of await findPlanTriggers(database, kind, [...new Set(names)])) {
    const triggers: Subscriber['triggers'] =
      trigger === null ? [{ [kind]: key, isLiteral: true }] : parseStored(trigger);
    addTo(found, key, { planName, planId, triggers });
  }
  return found;
}

const selectAgenda = statement(sql`
  with recursive ${distinctValues('queues', planTriggers.key, sql`kind = 'queue'`)}
  select array(select value from queues where value is not null) as queues,
    (select min(due_at) from ${planTriggers} where due_at is not null) as "dueAt"`);

/** The queues that start plans, and when a schedule next needs looking at. */
export async function readAgenda(database: Queryable): Promise<{ queues: string[]; dueAt: number | null }> {
  const [row] = await database.run<{ queues: string[]; dueAt: number | null }>(selectAgenda, {});
  return row ?? { queues: [], dueAt: null };
}

const due = sql`
  select kind, key, plan_name, due_at <> tick_at as "isRetaken", octet_length(trigger) as bytes
  ${fromDue(planTriggers.dueAt, TICK_PAGE)}`;
const takeDue = statement(sql`
  update ${planTriggers} e set due_at = ${param('leasedUntil')} from (${rowsThatFit(due, TICK_PAGE_BYTES)}) due
  where (e.kind, e.key, e.plan_name) = (due.kind, due.key, due.plan_name)
  returning ${selectList(planTriggers, 'e')}, due."isRetaken",
    (select phase from ${pipelines} where id = e.last_pipeline_id) as "lastPhase"`);

/** `lastPhase` is that of the schedule's last run, if it has one. */
export type DueTick = PlanTrigger & { isRetaken: boolean; lastPhase: Phase | null };

export function takeDueTicks(database: Queryable, now: number): Promise<DueTick[]> {
  return database.run(takeDue, { now, leasedUntil: now + LEASE_MS });
}

const recheck = statement(sql`
  update ${planTriggers} set due_at = ${param('now')} where (kind, key, plan_name) in (
    select kind, key, plan_name from ${planTriggers} where due_at > ${param('leasedUntil')} for update skip locked)`);

/** Makes each schedule that waits for a tick due now, so that the time of that tick is checked. */
export async function recheckSchedules(database: Queryable, now: number): Promise<void> {
  await database.run(recheck, { now, leasedUntil: now + LEASE_MS });
}

/** Moves a schedule to its next tick, unless another replica has already done so. */
export async function passTick(
  { orm }: Queryable,
  tick: PlanTrigger,
  next: Pick<PlanTrigger, 'tickAt'> & Partial<Pick<PlanTrigger, 'dueAt' | 'lastPipelineId'>>,
) {
  const { kind, key, planName, tickAt } = planTriggers;
  await orm
    .update(planTriggers)
    .set({ dueAt: next.tickAt, ...next })
    .where(and(eq(kind, 'cron'), eq(key, tick.key), eq(planName, tick.planName), eq(tickAt, tick.tickAt ?? 0)));
}
