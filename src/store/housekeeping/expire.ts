import { type Column, not, type SQL, sql } from 'drizzle-orm';
import { deleteOldJobs } from '../bulk/jobs.ts';
import { deleteUnusedSelections } from '../bulk/selections.ts';
import { hasNoSignals } from '../coordination/signal-keys.ts';
import { hasPausedListener } from '../coordination/signals.ts';
import { deleteOldTrials } from '../coordination/trials.ts';
import { type Database, fromDue, statement } from '../database/index.ts';
import { trimFeed } from '../feed/trim.ts';
import { sweepFiles } from '../files/files.ts';
import { idempotencyRecords, pastListeners, permits, signalKeys, signals } from '../schema/index.ts';

const PAGE = 5000;

const deleteExpiredBy = (key: Column, expiresAt: Column, condition?: SQL) =>
  statement(sql`
    with deleted as (
      delete from ${key.table}
      where ${key} = any(array(select ${key} ${fromDue(expiresAt, PAGE, condition)})) returning 1)
    select count(*) from deleted`);

const DELETIONS = [
  deleteExpiredBy(signals.id, signals.expiresAt, not(hasPausedListener)),
  deleteExpiredBy(signalKeys.address, signalKeys.expiresAt, hasNoSignals),
  deleteExpiredBy(idempotencyRecords.key, idempotencyRecords.expiresAt),
  deleteExpiredBy(pastListeners.id, pastListeners.expiresAt),
  deleteExpiredBy(permits.id, permits.expiresAt),
];

/** Deletes a page of each kind of row that has a life span, and tells whether more may be left. */
export async function deleteExpired(database: Database, now: number): Promise<boolean> {
  let more = false;
  for (const deletion of DELETIONS) {
    const [row] = await database.run<{ count: number }>(deletion, { now });
    more ||= row?.count === PAGE;
  }
  await deleteOldJobs(database, now);
  await deleteOldTrials(database, now);
  if (await deleteUnusedSelections(database, now)) more = true;
  return [more, await trimFeed(database, now), await sweepFiles(database, now)].includes(true);
}
