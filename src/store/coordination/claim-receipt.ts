import { sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { Refusal } from '../../common/errors.ts';
import type { Queryable } from '../database/index.ts';
import { receipts } from '../schema/index.ts';
import type { Receipt } from './receipts.ts';

const keptUnlessExpired = (column: PgColumn, now: number) =>
  sql`case when ${receipts.expiresAt} <= ${now} then excluded.${sql.identifier(column.name)} else ${column} end`;

/**
 * Takes an idempotency key for a request that is not a pipeline's command. Gives the subject of the first request
 * with that key, which is `subjectId` unless this is a repeat.
 */
export async function claimReceipt({ orm }: Queryable, receipt: Receipt, subjectId: string): Promise<string> {
  const now = Date.now();
  const [first] = await orm
    .insert(receipts)
    .values({ ...receipt, subjectId })
    .onConflictDoUpdate({
      target: receipts.key,
      set: {
        fingerprint: keptUnlessExpired(receipts.fingerprint, now),
        subjectId: keptUnlessExpired(receipts.subjectId, now),
        expiresAt: keptUnlessExpired(receipts.expiresAt, now),
      },
    })
    .returning();
  if (first?.fingerprint === receipt.fingerprint) return first.subjectId;
  throw new Refusal('IDEMPOTENCY_CONFLICT', 'This Idempotency-Key was used for another request. Choose a new key.');
}
