/** Events whose subscribing plans have been started, and that have still to be published to the broker. */

import { sql } from 'drizzle-orm';
import { stringifyJson } from '../../common/json/exact.ts';
import type { PlanEvent } from '../../engine/effects.ts';
import { arrayOf, fromDue, givenIds, param, type Queryable, statement } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { unsentEvents } from '../schema/index.ts';
import { idsThatFit, LEASE_MS } from './tasks.ts';

export type PostedEvent = { id: string; event: PlanEvent };

const PAGE = 500;

const insert = statement(sql`
  insert into ${unsentEvents} (id, due_at, body)
  select id, ${param('now')}, body from unnest(${givenIds}, ${arrayOf('bodies', 'text')}) as given(id, body)
  on conflict do nothing`);

export async function shelveEvents(database: Queryable, events: PostedEvent[], now: number): Promise<void> {
  if (events.length === 0) return;
  const bodies = events.map(({ event }) => stringifyJson(event));
  await database.run(insert, { ids: events.map(({ id }) => id), bodies, now });
}

const due = sql`select id, octet_length(body) as bytes ${fromDue(unsentEvents.dueAt, PAGE)}`;
const take = statement(sql`
  update ${unsentEvents} set due_at = ${param('leasedUntil')} where id = any(array(${idsThatFit(due)}))
  returning id, body`);

export async function takeUnsentEvents(database: Queryable, now: number): Promise<PostedEvent[]> {
  const rows = await database.run<{ id: string; body: string }>(take, { now, leasedUntil: now + LEASE_MS });
  return rows.map(({ id, body }) => ({ id, event: parseStored(body) }));
}

const remove = statement(sql`delete from ${unsentEvents} where id = any(${givenIds})`);

export async function deleteUnsentEvents(database: Queryable, sent: PostedEvent[]): Promise<void> {
  if (sent.length > 0) await database.run(remove, { ids: sent.map(({ id }) => id) });
}
