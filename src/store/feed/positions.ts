/**
 * Positions in the feed are Postgres's transaction ids plus an offset. Another cluster has other ids, so an import
 * raises the offset: positions go on rising, and readers' cursors stay valid.
 */

import { type SQL, sql } from 'drizzle-orm';
import type { Queryable } from '../database/index.ts';
import { feedOffsets } from '../schema/index.ts';

/** Room for what the old cluster commits after the export. A cursor from then still comes before every new position. */
const GAP = 2 ** 32;

const oldestOpenId = sql`pg_snapshot_xmin(pg_current_snapshot())::text::bigint`;
export const nextTransactionId = sql`pg_snapshot_xmax(pg_current_snapshot())::text::bigint`;

export const positionOf = (transactionId: SQL) =>
  sql`(${transactionId} + (select coalesce(max(value), 0) from ${feedOffsets}))`;

/** Every feed row below this is committed, and no more can come. */
export const horizon = positionOf(oldestOpenId);
/** Every position so far is below this. */
export const ceiling = positionOf(nextTransactionId);

/** `nextOldId` is the `nextTransactionId` of the snapshot that was imported. */
export async function continueFeed(transaction: Queryable, nextOldId: number): Promise<void> {
  const raised = positionOf(sql`greatest(1, ${nextOldId + GAP}::bigint - ${oldestOpenId})`);
  await transaction.query(sql`insert into ${feedOffsets} values (${raised})`);
}
