/** Events that have started their subscribers, and wait for the broker. */
import { sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json.ts';
import { MIB } from '../../common/units.ts';
import type { PlanEvent } from '../../engine/effects.ts';
import { type Queryable, statement } from '../database/index.ts';
import { arrayOf } from '../database/sql-parts.ts';
import { parseStored } from '../rows.ts';
import { unsentEvents } from '../schema/index.ts';
import { LEASE_MS } from './tasks.ts';

export type PostedEvent = { id: string; event: PlanEvent };

const PAGE = 500;
const MAX_BYTES_AT_ONCE = 16 * MIB;
const ids = arrayOf('ids', 'uuid');

const shelve = statement(sql`
  insert into ${unsentEvents} (id, due_at, body)
  select id, ${sql.placeholder('now')}, body from unnest(${ids}, ${arrayOf('bodies', 'text')}) as given(id, body)
  on conflict do nothing`);

export async function shelveEvents(database: Queryable, events: PostedEvent[], now: number): Promise<void> {
  if (events.length === 0) return;
  const bodies = events.map(({ event }) => stringifyJson(event));
  await database.run(shelve, { ids: events.map(({ id }) => id), bodies, now });
}

const take = statement(sql`
  with due as (
    select id, octet_length(body) as bytes from ${unsentEvents} where due_at <= ${sql.placeholder('now')}
    order by due_at limit ${sql.raw(`${PAGE}`)} for update skip locked),
  fitting as (select id, sum(bytes) over (rows unbounded preceding) - bytes as bytes_before from due)
  update ${unsentEvents} set due_at = ${sql.placeholder('leasedUntil')}
  where id = any(array(select id from fitting where bytes_before < ${sql.raw(`${MAX_BYTES_AT_ONCE}`)}))
  returning id, body`);

export async function takeUnsentEvents(database: Queryable, now: number): Promise<PostedEvent[]> {
  const rows = await database.run<{ id: string; body: string }>(take, { now, leasedUntil: now + LEASE_MS });
  return rows.map(({ id, body }) => ({ id, event: parseStored(body) }));
}

const remove = statement(sql`delete from ${unsentEvents} where id = any(${ids})`);

export async function deleteUnsentEvents(database: Queryable, sent: PostedEvent[]): Promise<void> {
  if (sent.length > 0) await database.run(remove, { ids: sent.map(({ id }) => id) });
}
