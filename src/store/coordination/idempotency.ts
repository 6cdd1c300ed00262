/** The stored idempotency records. `src/rules/idempotency.ts` says which ones a command leaves. */

import { sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { Refusal } from '../../common/model/errors.ts';
import { IDEMPOTENCY_KEY_LIFE_MS, type RequestKey, type StoredIdempotencyRecord } from '../../rules/idempotency.ts';
import { arrayOf, type Queryable, statement } from '../database/index.ts';
import { idempotencyRecords } from '../schema/index.ts';

const selectIdempotencyRecords = statement(sql`
  select key, fingerprint, subject_id as "subjectId", expires_at as "expiresAt"
  from ${idempotencyRecords} where key = any(${arrayOf('keys', 'text')})`);

/** An expired record counts until it is deleted, because its key cannot be inserted again before then. */
export async function findIdempotencyRecords(database: Queryable, keys: string[]) {
  const rows = keys.length === 0 ? [] : await database.run<StoredIdempotencyRecord>(selectIdempotencyRecords, { keys });
  return new Map(rows.map((row) => [row.key, row]));
}

/**
 * Takes an idempotency key for a request that is not a pipeline's command. Gives the subject of the first request
 * with that key, which is `subjectId` unless this is a repeat.
 */
export async function claimIdempotencyKey(
  { orm, now }: Queryable,
  record: RequestKey,
  subjectId: string,
  lifeMs = IDEMPOTENCY_KEY_LIFE_MS,
) {
  const isExpired = sql`${idempotencyRecords.expiresAt} <= ${now()}`;
  const keptUnlessExpired = (column: PgColumn) =>
    sql`case when ${isExpired} then excluded.${sql.identifier(column.name)} else ${column} end`;
  const [first] = await orm
    .insert(idempotencyRecords)
    .values({ ...record, subjectId, expiresAt: now() + lifeMs })
    .onConflictDoUpdate({
      target: idempotencyRecords.key,
      set: {
        fingerprint: keptUnlessExpired(idempotencyRecords.fingerprint),
        subjectId: keptUnlessExpired(idempotencyRecords.subjectId),
        expiresAt: keptUnlessExpired(idempotencyRecords.expiresAt),
      },
    })
    .returning();
  if (first?.fingerprint === record.fingerprint) return first.subjectId;
  throw new Refusal('IDEMPOTENCY_CONFLICT', 'This Idempotency-Key was used for another request. Choose a new key.');
}
