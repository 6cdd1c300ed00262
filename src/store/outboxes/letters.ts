import { sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json.ts';
import type { PostedLetter } from '../../engine/effects.ts';
import { type Queryable, statement } from '../database/index.ts';
import { arrayOf } from '../database/sql-parts.ts';
import { parseStored } from '../rows.ts';
import { letters } from '../schema/index.ts';
import { LEASE_MS } from './tasks.ts';

export const LETTER_PAGE = 200;

export function letterRow({ id, afterId, letter }: PostedLetter, now: number): typeof letters.$inferSelect {
  return { id, afterId: afterId ?? null, senderId: null, dueAt: now + LEASE_MS, body: stringifyJson(letter) };
}

const takeOverdue = statement(sql`
  update ${letters} set due_at = ${sql.placeholder('leasedUntil')} where id = any(array(
    select id from ${letters} letter
    where due_at <= ${sql.placeholder('now')} and (select id from ${letters} where id = letter.after_id) is null
    order by due_at limit ${sql.raw(`${LETTER_PAGE}`)} for update skip locked))
  returning id, body`);

/** Letters whose writer has not delivered them, and that no longer wait behind another. */
export async function takeOverdueLetters(database: Queryable, now: number): Promise<PostedLetter[]> {
  const rows = await database.run<{ id: string; body: string }>(takeOverdue, { now, leasedUntil: now + LEASE_MS });
  return rows.map(({ id, body }) => ({ id, letter: parseStored(body) }));
}

const remove = statement(sql`delete from ${letters} where id = any(${arrayOf('ids', 'uuid')})`);

export async function deleteLetters(database: Queryable, ids: string[]): Promise<void> {
  await database.run(remove, { ids });
}
