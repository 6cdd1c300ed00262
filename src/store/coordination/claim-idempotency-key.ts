import { sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { Refusal } from '../../common/errors.ts';
import type { Queryable } from '../database/index.ts';
import { idempotencyRecords } from '../schema/index.ts';
import type { IdempotencyRecord } from './idempotency.ts';

const keptUnlessExpired = (column: PgColumn, now: number) =>
  sql`case when ${idempotencyRecords.expiresAt} <= ${now} then excluded.${sql.identifier(column.name)} else ${column} end`;

/**
 * Takes an idempotency key for a request that is not a pipeline's command. Gives the subject of the first request
 * with that key, which is `subjectId` unless this is a repeat.
 */
export async function claimIdempotencyKey(
  { orm }: Queryable,
  idempotencyRecord: IdempotencyRecord,
  subjectId: string,
): Promise<string> {
  const now = Date.now();
  const [first] = await orm
    .insert(idempotencyRecords)
    .values({ ...idempotencyRecord, subjectId })
    .onConflictDoUpdate({
      target: idempotencyRecords.key,
      set: {
        fingerprint: keptUnlessExpired(idempotencyRecords.fingerprint, now),
        subjectId: keptUnlessExpired(idempotencyRecords.subjectId, now),
        expiresAt: keptUnlessExpired(idempotencyRecords.expiresAt, now),
      },
    })
    .returning();
  if (first?.fingerprint === idempotencyRecord.fingerprint) return first.subjectId;
  throw new Refusal('IDEMPOTENCY_CONFLICT', 'This Idempotency-Key was used for another request. Choose a new key.');
}
