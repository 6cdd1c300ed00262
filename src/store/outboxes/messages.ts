import { sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json/exact.ts';
import type { OutboxEntry } from '../../engine/effects.ts';
import { fromDue, givenIds, param, type Queryable, statement } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { outboxMessages } from '../schema/index.ts';
import { LEASE_MS } from './tasks.ts';

export const OUTBOX_PAGE = 200;

export function outboxRow(
  { id, afterId, outboxMessage }: OutboxEntry,
  now: number,
): typeof outboxMessages.$inferSelect {
  return { id, afterId: afterId ?? null, senderId: null, dueAt: now + LEASE_MS, body: stringifyJson(outboxMessage) };
}

const isNext = sql`(select id from ${outboxMessages} earlier where earlier.id = ${outboxMessages.afterId}) is null`;
const takeOverdue = statement(sql`
  update ${outboxMessages} set due_at = ${param('leasedUntil')}
  where id = any(array(select id ${fromDue(outboxMessages.dueAt, OUTBOX_PAGE, isNext)}))
  returning id, body`);

/** Outbox messages whose writer has not delivered them, and that no longer wait behind another. */
export async function takeOverdueOutboxMessages(database: Queryable, now: number): Promise<OutboxEntry[]> {
  const rows = await database.run<{ id: string; body: string }>(takeOverdue, { now, leasedUntil: now + LEASE_MS });
  return rows.map(({ id, body }) => ({ id, outboxMessage: parseStored(body) }));
}

const remove = statement(sql`delete from ${outboxMessages} where id = any(${givenIds})`);

export async function deleteOutboxMessages(database: Queryable, ids: string[]): Promise<void> {
  await database.run(remove, { ids });
}
