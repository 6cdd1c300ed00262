/** Idempotency records make a request take effect once. See the table in `../schema/coordination.ts`. */
import { hash } from 'node:crypto';
import { sql } from 'drizzle-orm';
import { canonicalJson } from '../../common/canonical-json.ts';
import type { Json } from '../../common/json.ts';
import { TRIGGER_LIFE_MS } from '../../common/limits.ts';
import { DAY_MS } from '../../common/units.ts';
import { type Queryable, statement } from '../database/index.ts';
import { idempotencyRecords } from '../schema/index.ts';

const IDEMPOTENCY_KEY_LIFE_MS = DAY_MS;

export type IdempotencyRecord = Omit<typeof idempotencyRecords.$inferSelect, 'subjectId'>;
export type StoredIdempotencyRecord = typeof idempotencyRecords.$inferSelect;

/** Fits any text into an index entry. */
export function digest(...parts: Json[]): string {
  return hash('sha256', canonicalJson(parts), 'base64url');
}

export function requestIdempotencyRecord(
  actorName: string,
  key: string,
  request: Json,
  now: number,
): IdempotencyRecord {
  const expiresAt = now + IDEMPOTENCY_KEY_LIFE_MS;
  return { key: digest('idempotency', actorName, key), fingerprint: digest(request), expiresAt };
}

/** For a tick, an event or a message that starts the plan. */
export function triggerIdempotencyRecord(
  planName: string,
  once: string,
  request: Json,
  now: number,
): IdempotencyRecord {
  return { key: digest('trigger', planName, once), fingerprint: digest(request), expiresAt: now + TRIGGER_LIFE_MS };
}

export function correlationKey(planName: string, correlationId: string): string {
  return digest('correlation', planName, correlationId);
}

const selectIdempotencyRecords = statement(sql`
  select key, fingerprint, subject_id as "subjectId", expires_at as "expiresAt"
  from ${idempotencyRecords} where key = any(${sql.placeholder('keys')}::text[])`);

/** One past its time still counts until it is swept away, as its key is still taken. */
export async function findIdempotencyRecords(
  database: Queryable,
  keys: string[],
): Promise<Map<string, StoredIdempotencyRecord>> {
  const rows = keys.length === 0 ? [] : await database.run<StoredIdempotencyRecord>(selectIdempotencyRecords, { keys });
  return new Map(rows.map((row) => [row.key, row]));
}
