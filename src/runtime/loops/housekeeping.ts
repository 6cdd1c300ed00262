import { type Context, Loop } from '../../background/loop.ts';
import type { Refusal } from '../../common/model/errors.ts';
import { releaseHeldCommands } from '../../store/coordination/set-aside.ts';
import { capLeases } from '../../store/coordination/time.ts';
import { foldCountDeltas } from '../../store/housekeeping/count-deltas.ts';
import { deleteExpired } from '../../store/housekeeping/expire.ts';
import { FIRST_BATCH_SIZE, nextBatchSize, purgeLocked } from '../../store/housekeeping/purge.ts';
import { type Expired, postponePurges, retentionEnd, takeExpired } from '../../store/housekeeping/retention.ts';
import type { PlanCatalog } from '../../store/plans/catalog.ts';

const EXPIRY_MS = 10_000;
const CAP_MS = 10_000;
const FOLD_MS = 2000;
const RELEASE_MS = 1000;
const RETENTION_MS = 1000;
/** A pipeline that cannot be purged yet is checked again after a tenth of the time that it has been overdue. */
const RECHECK = { share: 0.1, minMs: 1000, maxMs: 600_000 };

export function startHousekeeping(context: Context, plans: PlanCatalog) {
  const { database, clock } = context;
  const folding = new Loop(context, 'folding the count deltas', FOLD_MS, () => foldCountDeltas(database, clock.now()));
  const expiry: Loop = new Loop(context, 'deleting what has expired', EXPIRY_MS, async () => {
    if (await deleteExpired(database, clock.now())) expiry.runSoon();
  });
  const capping: Loop = new Loop(context, 'shortening leases that end too late', CAP_MS, async () => {
    if (await capLeases(database, clock.now())) capping.runSoon();
  });
  const release = new Loop(context, 'releasing held work', RELEASE_MS, () =>
    releaseHeldCommands(database, clock.now()),
  );
  let size = FIRST_BATCH_SIZE;

  const retention: Loop = new Loop(context, 'purging by retention', RETENTION_MS, async () => {
    const now = clock.now();
    const kept = await database.transaction(async (transaction) => {
      const expired = await takeExpired(transaction, now, size);
      if (expired.length === 0) return [];
      const ids = expired.map(({ id }) => id);
      const refusals = new Map<string, Refusal>();
      const deferred = await purgeLocked(transaction, ids, refusals);
      if (expired.length === size || deferred.length > 0) retention.runSoon();
      size = nextBatchSize(size, ids, deferred);
      const kept = expired.filter(({ id }) => refusals.has(id));
      const times = kept.map((each) => recheckAt(each, now));
      await postponePurges(
        transaction,
        kept.map(({ id }) => id),
        times,
      );
      return kept;
    });
    // The catalog cannot be read inside the transaction: the embedded database has one connection.
    for (const planId of new Set(kept.map((each) => each.planId))) await plans.get(planId);
  });

  function recheckAt(pipeline: Expired, now: number): number {
    const plan = plans.peek(pipeline.planId);
    const overdueMs = now - ((plan && retentionEnd(pipeline, plan)) ?? now);
    return now + Math.round(Math.min(Math.max(overdueMs * RECHECK.share, RECHECK.minMs), RECHECK.maxMs));
  }

  return { stop: () => Promise.all([folding, expiry, capping, release, retention].map((loop) => loop.stop())) };
}
