/**
 * Exact counts without counting. Whatever writes or deletes pipelines appends the difference to `countDeltas` in the
 * same statement, and a reader adds up `counts` and `countDeltas` in one snapshot.
 */

import { sql } from 'drizzle-orm';
import { MINUTE_MS } from '../../common/time/units.ts';
import { type Database, param, statement } from '../database/index.ts';
import { countDeltas, counts, throughput } from '../schema/index.ts';

export const THROUGHPUT_MINUTES = 60;

const intoCountDeltas = sql`insert into ${countDeltas} (plan_id, state, phase, change, started, arrived, at)`;

const movesOfWritten = sql`
  select side.plan_id, side.state, side.phase, change, started, arrived, updated_at
  from written, lateral (values
    (plan_id, state, phase, 1, (old_phase is null)::int, (old_phase is distinct from phase)::int),
    (old_plan_id, old_state, old_phase, -1, 0, 0)) as side(plan_id, state, phase, change, started, arrived)
  where side.phase is not null
    and (written.plan_id, written.state, written.phase) is distinct from (old_plan_id, old_state, old_phase)`;

/** For a commit's CTE `written`. With a single pipeline there is nothing to add up. */
export const deltasOfWritten = {
  one: sql`${intoCountDeltas} ${movesOfWritten}`,
  many: sql`
    ${intoCountDeltas} select plan_id, state, phase, sum(change), sum(started), sum(arrived), max(updated_at)
    from (${movesOfWritten}) moves group by 1, 2, 3`,
};

/** For a purge's CTE `deleted`. */
export const deltasOfDeleted = sql`
  ${intoCountDeltas} select plan_id, state, phase, -count(*), 0, 0, 0 from deleted group by 1, 2, 3`;

/** A subquery of `(plan_id, state, phase, pipelines)`: how many pipelines each plan version has, by state and phase. */
export const places = sql`(
  select plan_id, state, phase, sum(pipelines)::bigint as pipelines from (
    select plan_id, state, phase, pipelines from ${counts}
    union all select plan_id, state, phase, change from ${countDeltas}) parts
  group by 1, 2, 3 having sum(pipelines) > 0)`;

/** Turns rows of `countDeltas` into rows of `throughput`. */
export const byMinute = (source: unknown) => sql`
  select at - at % ${MINUTE_MS} as minute, sum(started) as started,
    sum(arrived * (phase = 'completed')::int) as completed, sum(arrived * (phase = 'failed')::int) as failed,
    sum(arrived * (phase = 'cancelled')::int) as cancelled
  from ${source} where arrived > 0 group by 1`;

const anyCountDelta = statement(sql`select from ${countDeltas} limit 1`);
const tryLock = statement(sql`select pg_try_advisory_xact_lock(hashtextextended('shiftline.count_deltas', 0)) as held`);

const fold = statement(sql`
  with taken as (delete from ${countDeltas} returning *),
  counted as (
    insert into ${counts} as stored (plan_id, state, phase, pipelines)
    select plan_id, state, phase, sum(change) from taken group by 1, 2, 3 having sum(change) <> 0
    on conflict (plan_id, state, phase) do update set pipelines = stored.pipelines + excluded.pipelines)
  insert into ${throughput} as stored (minute, started, completed, failed, cancelled) ${byMinute(sql`taken`)}
  on conflict (minute) do update set
    started = stored.started + excluded.started, completed = stored.completed + excluded.completed,
    failed = stored.failed + excluded.failed, cancelled = stored.cancelled + excluded.cancelled`);

const tidy = statement(sql`
  with emptied as (delete from ${counts} where pipelines = 0)
  delete from ${throughput} where minute < ${param('oldest')}`);

/** Moves the count deltas into the totals. One replica at a time does so, as two could deadlock. */
export async function foldCountDeltas(database: Database, now: number): Promise<void> {
  if ((await database.run(anyCountDelta, {})).length === 0) return;
  await database.transaction(async (transaction) => {
    const [lock] = await transaction.run<{ held: boolean }>(tryLock, {});
    if (!lock?.held) return;
    await transaction.run(fold, {});
    await transaction.run(tidy, { oldest: now - THROUGHPUT_MINUTES * MINUTE_MS });
  });
}
