/** The stored triggers: the schedules, events, queues and MCP tool that start each plan name's newest live version. */

import { and, desc, eq, isNotNull, sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json/exact.ts';
import type { Phase } from '../../common/model/statuses.ts';
import { MIB } from '../../common/time/units.ts';
import { nextTick } from '../../plan/cron.ts';
import type { PlanDefinition } from '../../plan/schema.ts';
import type { CronTrigger } from '../../plan/trigger-schema.ts';
import { digest } from '../../rules/idempotency.ts';
import { rowsThatFit } from '../coordination/leases.ts';
import { arrayOf, distinctValues, fromDue, param, type Queryable, selectList, statement } from '../database/index.ts';
import { LEASE_MS } from '../outboxes/tasks.ts';
import { pipelines, plans, planTriggers } from '../schema/index.ts';
import { parseDefinition } from './catalog.ts';

export type PlanTrigger = typeof planTriggers.$inferSelect;
const TICK_PAGE = 200;
const TICK_PAGE_BYTES = 8 * MIB;

/** Keeps these advisory locks apart from those of other programs that share the database. */
const LOCK_CLASS = 0x504c414e;

/** Until the transaction ends, no other may add or deprecate a version of the name. */
export async function lockPlanName(tx: Queryable, name: string): Promise<void> {
  await tx.query(sql`select pg_advisory_xact_lock(${LOCK_CLASS}, hashtext(${name}))`);
}

function planTriggersOf({ triggers = [], mcp }: PlanDefinition, now: number) {
  const found = new Map<string, Pick<PlanTrigger, 'kind' | 'key'> & Partial<PlanTrigger>>();
  const add = (kind: PlanTrigger['kind'], key: string, more = {}) =>
    found.set(`${kind} ${key}`, { kind, key, ...more });
  if (mcp) add('mcp', '');
  for (const trigger of triggers) {
    const { cron, timeZone = null, event, queue } = trigger;
    if (event !== undefined) add('event', event);
    if (queue !== undefined) add('queue', queue);
    if (cron === undefined) continue;
    // Equal schedules in one plan are numbered, so that each has a key of its own.
    let copy = 0;
    while (found.has(`cron ${digest(cron, timeZone, copy)}`)) copy += 1;
    const tickAt = nextTick({ ...trigger, cron } satisfies CronTrigger, now) ?? null;
    add('cron', digest(cron, timeZone, copy), { trigger: stringifyJson(trigger), tickAt, dueAt: tickAt });
  }
  return [...found.values()];
}

/** After a change of versions, under `lockPlanName`. A schedule that stays keeps its next tick and its last run. */
export async function syncPlanTriggers({ orm, now }: Queryable, planName: string): Promise<void> {
  const [live] = await orm
    .select({ id: plans.id, definition: plans.definition })
    .from(plans)
    .where(and(eq(plans.name, planName), isNotNull(plans.version), eq(plans.isDeprecated, false)))
    .orderBy(desc(plans.version))
    .limit(1);
  const ofName = eq(planTriggers.planName, planName);
  const wanted = live ? planTriggersOf(parseDefinition(live.definition), now()) : [];
  if (live && wanted.length > 0) {
    await orm
      .insert(planTriggers)
      .values(wanted.map((each) => ({ ...each, planName, planId: live.id })))
      .onConflictDoUpdate({
        target: [planTriggers.kind, planTriggers.key, planTriggers.planName],
        set: { planId: live.id, trigger: sql`excluded.trigger` },
      });
  }
  const keys = sql.param(wanted.map(({ kind, key }) => `${kind} ${key}`));
  await orm.delete(planTriggers).where(and(ofName, sql`kind || ' ' || key <> all(${keys}::text[])`));
}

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
