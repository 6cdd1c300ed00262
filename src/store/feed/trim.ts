import { sql } from 'drizzle-orm';
import { DAY_MS } from '../../common/time/units.ts';
import { param, type Queryable, statement } from '../database/index.ts';
import { feed, feedTrims } from '../schema/index.ts';
import { ceiling } from './positions.ts';

export const FEED_DAYS = 7;
const PAGE = 5000;

const cutoff = param('cutoff', 'bigint');

// Positions are Postgres transaction ids, so one above the ceiling was restored from another cluster's dump. It is
// deleted, or readers would be sent it again when this cluster's ids reach it.
const trim = statement(sql`
  with oldest as (
    select position, serial, created_at from ${feed}
    where (select created_at from ${feed} order by position, serial limit 1) < ${cutoff}
    order by position, serial limit ${PAGE}),
  gone as (
    delete from ${feed} stored using oldest
    where (stored.position, stored.serial) = (oldest.position, oldest.serial)
      and oldest.created_at < ${cutoff} and oldest.position < ${ceiling}
    returning stored.position),
  foreign_gone as (delete from ${feed} where (position, serial) in (
    select position, serial from ${feed} where position >= ${ceiling} limit ${PAGE}) returning 1),
  noted as (insert into ${feedTrims} select max(position) from gone having count(*) > 0 on conflict do nothing),
  outdated as (delete from ${feedTrims} where position < (select max(position) from gone) or position >= ${ceiling})
  select greatest((select count(*) from gone), (select count(*) from foreign_gone)) as count`);

/** Drops a page of the feed's oldest rows, and tells whether more may be left. The transactions themselves stay. */
export async function trimFeed(database: Queryable, now: number): Promise<boolean> {
  const [row] = await database.run<{ count: number }>(trim, { cutoff: now - FEED_DAYS * DAY_MS });
  return row?.count === PAGE;
}
