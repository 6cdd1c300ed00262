/** All that a batch of commands changes, in one statement, and so in one round trip and one sync to disk. */

import { sql } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { TimeSlice } from '../../common/time/time-slice.ts';
import { type Queryable, type Statement, statement } from '../database/index.ts';
import { nextTransactionId, positionOf } from '../feed/positions.ts';
import { deltasOfWritten } from '../housekeeping/count-deltas.ts';
import { feed } from '../schema/index.ts';
import { DEPENDENT_PARTS, type Part, PIPELINE_PARTS } from './parts.ts';
import type { RowCount } from './row-set.ts';

const PARTS = { ...PIPELINE_PARTS, ...DEPENDENT_PARTS };
type PartName = keyof typeof PARTS;
const PART_NAMES = Object.keys(PARTS) as PartName[];

export type Writes = { [Name in PartName]: (typeof PARTS)[Name] extends Part<infer Row> ? Row[] : never };

export function noWrites(): Writes {
  const writes = {} as Writes;
  for (const name of PART_NAMES) writes[name] = [];
  return writes;
}

/**
 * For a commit's CTE `transactions`: one row for the whole batch.
 *
 * A row's position is at least its Postgres transaction id, so readers know that no new row can appear below the oldest
 * id still in progress. That id alone could put one pipeline's shifts out of order: a commit that waits for a row lock
 * may have a lower id than the lock's holder. So the position is also at least the newest id that has finished, and
 * `serial` breaks ties.
 */
const appendToFeed = sql`
  insert into ${feed} (position, created_at, pipeline_ids, sequences)
  select ${positionOf(sql`greatest(pg_current_xact_id()::text::bigint, ${nextTransactionId} - 1)`)},
    max(created_at), array_agg(pipeline_id), array_agg(sequence)
  from "transactions" having count(*) > 0`;

/** Postgres sets up every CTE on each run, even one without rows. So each combination of parts has its own statement. */
const statementsFor = (count: RowCount) =>
  new LRUCache<string, Statement>({ max: 200, memoMethod: (key) => compose(key.split(',') as PartName[], count) });
const statements = { one: statementsFor('one'), many: statementsFor('many') };

function compose(used: PartName[], count: RowCount): Statement {
  const cte = (name: PartName) =>
    sql`${sql.identifier(name)} as (${PARTS[name].statementOn(PARTS[name].rows.source[count])})`;
  const deciding = used.filter((name) => name in PIPELINE_PARTS);
  const winners = deciding.map((name) => sql`select * from ${sql.identifier(name)}`);
  const written =
    winners.length === 0
      ? sql`written as (select null::uuid as id where false)`
      : sql`written as (${sql.join(winners, sql` union all `)}), counted as (${deltasOfWritten[count]})`;
  const ctes = [...deciding.map(cte), written, ...used.filter((name) => name in DEPENDENT_PARTS).map(cte)];
  if (used.includes('transactions')) ctes.push(sql`feed_appended as (${appendToFeed})`);
  // One row with all the ids is far cheaper to read than a row for each.
  return statement(sql`with ${sql.join(ctes, sql`, `)} select string_agg(id::text, ',') as ids from written`);
}

/** Returns the pipelines that were written. The others had changed meanwhile, and none of their rows took effect. */
export async function commit(database: Queryable, writes: Writes): Promise<Set<string>> {
  const used = PART_NAMES.filter((name) => writes[name].length > 0);
  if (used.length === 0) return new Set();
  // Rows are locked in the order given: the same order on every replica keeps them from deadlocking.
  writes.changedPipelines.sort((left, right) => (left.id < right.id ? -1 : 1));
  writes.idempotencyRecords.sort((left, right) => (left.key < right.key ? -1 : 1));

  // One of each is usual on a service that is not busy, where a commit's fixed cost is most of its time.
  const count = used.every((name) => writes[name].length === 1) ? 'one' : 'many';
  const values = {};
  const slice = new TimeSlice();
  for (const name of used) {
    (PARTS[name] as Part<unknown>).rows.bind(writes[name], count, values);
    if (slice.isOver) await slice.next();
  }
  const [row] = await database.run<{ ids: string | null }>(statements[count].memo(used.join()), values);
  return new Set(row?.ids?.split(','));
}
