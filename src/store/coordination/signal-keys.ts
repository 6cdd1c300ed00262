/** How much waits at each key, to hold it to its limits. */

import { sql } from 'drizzle-orm';
import type { KeyUsage } from '../../rules/signals.ts';
import { arrayOf, param, type Queryable, statement } from '../database/index.ts';
import { signalKeys, signals } from '../schema/index.ts';
import { hasPausedListener } from './signals.ts';

const usage = sql`sent_count - gone_count as count, sent_bytes - gone_bytes as bytes`;

const selectUsages = statement(
  sql`select address, ${usage} from ${signalKeys} where address = any(${arrayOf('addresses', 'text')})`,
);

/** Upper bounds: a signal that has gone is noticed only by a recount. */
export async function findKeyUsages(database: Queryable, addresses: string[]) {
  return addresses.length === 0 ? [] : database.run<KeyUsage & { address: string }>(selectUsages, { addresses });
}

// What was sent and what waits are read in one snapshot, so their difference holds whatever commits meanwhile.
const recount = statement(sql`
  update ${signalKeys} stored
  set gone_count = greatest(gone_count, gone.count), gone_bytes = greatest(gone_bytes, gone.bytes)
  from (
    select seen.address, sent_count - waiting.count as count, sent_bytes - waiting.bytes as bytes
    from ${signalKeys} seen, lateral (
      select count(*), coalesce(sum(octet_length(payload)), 0) as bytes from ${signals}
      where address = seen.address and (expires_at > ${param('now')} or ${hasPausedListener})) waiting
    where seen.address = ${param('address')}) gone
  where stored.address = gone.address returning ${usage}`);

/** This visits every signal at the key, so it is only for a key that seems full. */
export async function recountKey(database: Queryable, address: string): Promise<KeyUsage | undefined> {
  return (await database.run<KeyUsage>(recount, { address, now: database.now() }))[0];
}

/** A condition on `signalKeys`. */
export const hasNoSignals = sql`not exists (select from ${signals} where address = signal_keys.address offset 0)`;
