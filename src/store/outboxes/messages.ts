import { sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json/exact.ts';
import { weighText } from '../../common/json/weight.ts';
import type { OutboxEntry, OutboxMessage } from '../../engine/effects.ts';
import type { Submission } from '../../rules/commands.ts';
import { isRetaken, type NextDue, nextDueByPlan, type Room, rowsThatFit, startLease } from '../coordination/leases.ts';
import { givenIds, param, type Queryable, statement } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { outboxMessages } from '../schema/index.ts';
import { NO_PLAN } from '../schema/shared.ts';
import { LEASE_MS } from './tasks.ts';

/** A command that was set aside with its pipeline, and had no outbox message of its own. */
export type HeldCommand = { op: 'held' } & Pick<Submission, 'command' | 'origin'>;

export interface StoredOutboxEntry extends Omit<OutboxEntry, 'outboxMessage'> {
  outboxMessage: OutboxMessage | HeldCommand;
  isRetaken?: boolean;
}

/** Its writer has the first lease. */
export function outboxRow(
  { id, afterId, outboxMessage }: StoredOutboxEntry,
  now: number,
  planName = NO_PLAN,
): typeof outboxMessages.$inferSelect {
  const [dueAt, body] = [now + LEASE_MS, stringifyJson(outboxMessage)];
  return { id, afterId: afterId ?? null, senderId: null, planName, dueAt, leasedUntil: dueAt, heldFor: null, body };
}

const { dueAt } = outboxMessages;
const isNext = sql`(select id from ${outboxMessages} earlier where earlier.id = ${outboxMessages.afterId}) is null`;
const selectNextDue = statement(nextDueByPlan(outboxMessages, dueAt, isNext));

export function findNextOutboxMessages(database: Queryable): Promise<NextDue[]> {
  return database.run(selectNextDue, {});
}

const due = sql`
  select id, due_at, octet_length(body) as bytes, ${isRetaken(dueAt)} from ${outboxMessages}
  where plan_name = ${param('planName')} and due_at <= ${param('now')} and ${isNext}
  order by due_at, id limit ${param('count')} for update skip locked`;
const take = statement(sql`
  with taken as (
    update ${outboxMessages} stored set ${startLease(dueAt)} from (${rowsThatFit(due, param('bytes'))}) due
    where stored.id = due.id returning due.*, stored.body)
  select id, body, "isRetaken" from taken order by due_at, id`);

/** A plan's oldest outbox messages that their writer has not delivered, and that no longer wait behind another. */
export async function takeOutboxMessages(database: Queryable, planName: string, room: Room, now: number) {
  type Row = { id: string; body: string; isRetaken: boolean };
  const rows = await database.run<Row>(take, { planName, ...room, now, leasedUntil: now + LEASE_MS });
  // The table knows only their lengths. Those that turn out too heavy are given back unparsed.
  const taken: (StoredOutboxEntry & { bytes: number })[] = [];
  let weight = 0;
  for (const { body, ...row } of rows) {
    if (weight >= room.bytes) break;
    const bytes = weighText(body);
    weight += bytes;
    taken.push({ ...row, bytes, outboxMessage: parseStored<OutboxMessage | HeldCommand>(body) });
  }
  const left = rows.slice(taken.length).map(({ id }) => id);
  if (left.length > 0) await releaseOutboxMessages(database, left, now);
  return taken;
}

const release = statement(sql`
  update ${outboxMessages} set due_at = ${param('now')}, leased_until = null where id = any(array(
    select id from ${outboxMessages} where id = any(${givenIds}) and held_for is null for update skip locked))`);

/** For new outbox messages that their writer has no room for: any replica may take them at once. */
export async function releaseOutboxMessages(database: Queryable, ids: string[], now: number): Promise<void> {
  await database.run(release, { ids, now });
}

const remove = statement(sql`delete from ${outboxMessages} where id = any(${givenIds})`);

export async function deleteOutboxMessages(database: Queryable, ids: string[]): Promise<void> {
  await database.run(remove, { ids });
}
