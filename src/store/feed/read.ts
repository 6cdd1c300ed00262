import { sql } from 'drizzle-orm';
import { MIB } from '../../common/time/units.ts';
import type { Transaction } from '../../engine/history.ts';
import { param, type Queryable, statement } from '../database/index.ts';
import { type TransactionRow, transactionsFromRows } from '../rows.ts';
import { feed, feedTrims, transactions } from '../schema/index.ts';
import { ceiling, horizon } from './positions.ts';

/** The last transaction read: its batch's position and serial, and its place in that batch, counted from 1. */
export type Cursor = readonly [position: number, serial: number, place: number];

export const compareCursors = (left: Cursor, right: Cursor): number =>
  left[0] - right[0] || left[1] - right[1] || left[2] - right[2];

interface FeedPage {
  entries: { cursor: Cursor; transaction: Transaction }[];
  /** Where the next page begins. */
  end: Cursor;
  hasMore: boolean;
}

const PAGE = 1000;
const MAX_BYTES = MIB;
const MAX_UNSETTLED = 10_000;

const batchKey = sql`${param('position')}::bigint, ${param('serial')}::bigint`;

const selectPage = statement(sql`
  select ${horizon} as horizon, page.* from (select) always left join (
    select position, serial, place, pipeline_id as "pipelineId", sequence, id, created_at as "createdAt",
      case when coalesce(sum(octet_length(detail) + referenced_bytes) over earlier, 0) < ${MAX_BYTES} then detail end as detail
    from (
      select position, serial, entry.* from (
        select * from ${feed} where (position, serial) >= (${batchKey}) and position < ${horizon}
        order by position, serial) batch,
      unnest(pipeline_ids, sequences) with ordinality as entry(pipeline_id, sequence, place)
      where (position, serial, place) > (${batchKey}, ${param('place')}::bigint)
      order by position, serial, place limit ${PAGE}) entry
    left join lateral (
      select id, created_at, referenced_bytes, detail from ${transactions}
      where pipeline_id = entry.pipeline_id and sequence = entry.sequence offset 0) stored on true
    window earlier as (order by position, serial, place rows between unbounded preceding and 1 preceding)
  ) page on true order by position, serial, place`);

type Row = { horizon: number; position: number | null; serial: number; place: number } & TransactionRow;

/** The transactions after a cursor, but for those that have been purged. */
export async function readFeed(database: Queryable, after: Cursor): Promise<FeedPage> {
  const [position, serial, place] = after;
  const rows = await database.run<Row>(selectPage, { position, serial, place });
  const read = await transactionsFromRows(
    database,
    rows.filter(({ detail }) => detail !== null),
  );
  const byId = new Map(read.map((transaction) => [transaction.id, transaction]));
  const entries: FeedPage['entries'] = [];
  let end = after;
  for (const row of rows) {
    if (row.position === null) break;
    if (row.id !== null && row.detail === null) return { entries, end, hasMore: true };
    end = [row.position, row.serial, row.place];
    const transaction = byId.get(row.id);
    if (transaction) entries.push({ cursor: end, transaction });
  }
  if (rows.length === PAGE) return { entries, end, hasMore: true };
  const settled: Cursor = [rows[0]?.horizon ?? 0, 0, 0];
  return { entries, end: compareCursors(settled, end) > 0 ? settled : end, hasMore: false };
}

export interface FeedBounds {
  horizon: number;
  /** Every position so far is below this. */
  ceiling: number;
  /** The highest position that has been dropped. */
  trimmed: number | null;
  /** The serials of the batches that are committed, and not yet below the horizon. */
  unsettled: number[];
}

const selectBounds = statement(sql`
  select ${horizon} as horizon, ${ceiling} as ceiling,
    (select max(position) from ${feedTrims}) as trimmed,
    array(select serial from ${feed} where position >= ${horizon} limit ${MAX_UNSETTLED}) as unsettled`);

export async function readFeedBounds(database: Queryable): Promise<FeedBounds> {
  const [bounds] = await database.run<FeedBounds>(selectBounds, {});
  return bounds as FeedBounds;
}
