import { sql } from 'drizzle-orm';
import { feed } from '../schema/index.ts';

/**
 * For a commit's CTE `transactions`: one row for the whole batch.
 *
 * Its position is at least its own Postgres transaction id, so no row can still appear below the oldest id in progress.
 * That id alone would not keep a pipeline's order, because a commit that waits for a row lock has its id before the
 * lock's holder may. So the position is also at least the newest id that has ended, and the serial breaks ties.
 */
export const appendToFeed = sql`
  insert into ${feed} (position, created_at, pipeline_ids, sequences)
  select greatest(pg_current_xact_id()::text::bigint, pg_snapshot_xmax(pg_current_snapshot())::text::bigint - 1),
    max(created_at), array_agg(pipeline_id), array_agg(sequence)
  from "transactions" having count(*) > 0`;
