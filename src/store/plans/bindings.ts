/** The bindings that exchange triggers need, or have needed. AMQP cannot list a queue's bindings. */

import { and, eq, isNull, sql } from 'drizzle-orm';
import { param, type Queryable, statement } from '../database/index.ts';
import { triggerBindings } from '../schema/index.ts';

export type Binding = { exchange: string; routingKey: string };

/** Records a plan's bindings, and retires its others. */
export async function replaceBindings({ orm, now }: Queryable, planName: string, wanted: Binding[]): Promise<void> {
  const { exchange, routingKey, retiredAt } = triggerBindings;
  await orm
    .update(triggerBindings)
    .set({ retiredAt: now() })
    .where(and(eq(triggerBindings.planName, planName), isNull(retiredAt)));
  const distinct = new Map(wanted.map((binding) => [JSON.stringify(binding), { ...binding, planName }]));
  if (distinct.size === 0) return;
  await orm
    .insert(triggerBindings)
    .values([...distinct.values()])
    .onConflictDoUpdate({ target: [exchange, routingKey, triggerBindings.planName], set: { retiredAt: null } });
}

/** `retiredAt` is null while a plan needs the binding, and otherwise says when the last one stopped needing it. */
export type BindingState = Binding & { retiredAt: number | null; isLeased: boolean };

const states = sql`
  select exchange, routing_key as "routingKey",
    case when every(retired_at is not null) then max(retired_at) end as "retiredAt",
    coalesce(max(leased_until) > ${param('now')}, false) as "isLeased"
  from ${triggerBindings}`;
const selectAll = statement(sql`${states} where exchange > '' group by exchange, routing_key`);
const selectOfPlan = statement(sql`
  ${states} where exchange = any(array(select exchange from ${triggerBindings} where plan_name = ${param('planName')}))
  group by exchange, routing_key`);

/** With `planName`, only those of the exchanges that the plan has used. */
export function readBindings(database: Queryable, planName?: string): Promise<BindingState[]> {
  return database.run(planName === undefined ? selectAll : selectOfPlan, { planName, now: database.now() });
}

const selectSoleKey = statement(sql`
  select min(routing_key) as key from ${triggerBindings} where exchange = ${param('exchange')}
  having min(routing_key) = max(routing_key)`);

/** The routing key by which Shiftline's queue is bound to the exchange, if it has lately had only one. */
export async function findSoleRoutingKey(database: Queryable, exchange: string): Promise<string | undefined> {
  return (await database.run<{ key: string }>(selectSoleKey, { exchange }))[0]?.key;
}

const lease = statement(sql`
  update ${triggerBindings} set leased_until = ${param('leasedUntil')} where (exchange, routing_key, plan_name) in (
    select exchange, routing_key, plan_name from ${triggerBindings}
    where exchange = ${param('exchange')} and retired_at is not null and coalesce(leased_until, 0) <= ${param('now')}
    for update skip locked)
  returning routing_key as key`);
const selectWanted = statement(sql`
  select distinct routing_key as key from ${triggerBindings} where exchange = ${param('exchange')} and retired_at is null`);

/**
 * Leases an exchange's retired bindings, and then reads which ones are needed. A registration writes first and then
 * looks for leases, so one of the two sees the other.
 */
export async function leaseRetired(database: Queryable, exchange: string, leasedUntil: number) {
  const keysOf = (rows: { key: string }[]) => new Set(rows.map(({ key }) => key));
  const leased = keysOf(await database.run(lease, { exchange, leasedUntil, now: database.now() }));
  const wanted = keysOf(await database.run(selectWanted, { exchange }));
  const unwanted = [...leased].filter((key) => !wanted.has(key));
  return { unwanted, mayDeleteQueue: leased.size > 0 && wanted.size === 0 };
}

const held = sql`exchange = ${param('exchange')} and leased_until = ${param('leasedUntil')}`;
const forget = statement(sql`delete from ${triggerBindings} where ${held} and retired_at <= ${param('retiredBy')}`);
const release = statement(sql`update ${triggerBindings} set leased_until = null where ${held}`);

/** Ends that lease, and forgets the bindings that were retired by `retiredBy`. */
export async function releaseRetired(database: Queryable, exchange: string, leasedUntil: number, retiredBy: number) {
  await database.run(forget, { exchange, leasedUntil, retiredBy });
  await database.run(release, { exchange, leasedUntil });
}
