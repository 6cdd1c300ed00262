import { sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json.ts';
import type { OutboxEntry } from '../../engine/effects.ts';
import { type Queryable, statement } from '../database/index.ts';
import { arrayOf } from '../database/sql-parts.ts';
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

const takeOverdue = statement(sql`
  update ${outboxMessages} set due_at = ${sql.placeholder('leasedUntil')} where id = any(array(
    select id from ${outboxMessages} message
    where due_at <= ${sql.placeholder('now')} and (select id from ${outboxMessages} where id = message.after_id) is null
    order by due_at limit ${sql.raw(`${OUTBOX_PAGE}`)} for update skip locked))
  returning id, body`);

/** Outbox messages whose writer has not delivered them, and that no longer wait behind another. */
export async function takeOverdueOutboxMessages(database: Queryable, now: number): Promise<OutboxEntry[]> {
  const rows = await database.run<{ id: string; body: string }>(takeOverdue, { now, leasedUntil: now + LEASE_MS });
  return rows.map(({ id, body }) => ({ id, outboxMessage: parseStored(body) }));
}

const remove = statement(sql`delete from ${outboxMessages} where id = any(${arrayOf('ids', 'uuid')})`);

export async function deleteOutboxMessages(database: Queryable, ids: string[]): Promise<void> {
  await database.run(remove, { ids });
}
