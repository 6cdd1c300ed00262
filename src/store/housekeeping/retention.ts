/** Finding the pipelines whose retention has run out. */

import { sql } from 'drizzle-orm';
import { durationMs } from '../../common/time/duration.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { arrayOf, fromDue, givenIds, param, type Queryable, statement } from '../database/index.ts';
import { pipelines } from '../schema/index.ts';

/** Null for a pipeline that is live, or kept for ever. */
export function retentionEnd({ endedAt }: Pick<Pipeline, 'endedAt'>, { definition }: CompiledPlan): number | null {
  return endedAt === null || definition.retention === undefined ? null : endedAt + durationMs(definition.retention);
}

export type Expired = Pick<Pipeline, 'id' | 'planId' | 'endedAt'>;

const selectExpired = statement(sql`
  select id, plan_id as "planId", ended_at as "endedAt" ${fromDue(pipelines.purgeAt, param('max'))}`);

/** Locks them until the transaction ends, so that each replica gets others. */
export function takeExpired(transaction: Queryable, now: number, max: number): Promise<Expired[]> {
  return transaction.run(selectExpired, { now, max });
}

const updatePurgeAt = statement(sql`
  update ${pipelines} stored set purge_at = given.at
  from unnest(${givenIds}, ${arrayOf('times', 'bigint')}) as given(id, at) where stored.id = given.id`);

export async function postponePurges(transaction: Queryable, ids: string[], times: number[]): Promise<void> {
  if (ids.length > 0) await transaction.run(updatePurgeAt, { ids, times });
}
