/** All replicas go by the database's time, so that no machine's own clock can set one apart from the others. */

import { type Context, Loop } from '../../background/loop.ts';
import type { SteadyClock } from '../../common/time/steady-clock.ts';
import { readDatabaseTime } from '../../store/coordination/time.ts';

const COMPARE_MS = 1000;

/** Resolves once the clock is set. */
export async function startTimekeeping(context: Context & { clock: SteadyClock }): Promise<Loop> {
  const { database, clock, logger } = context;

  async function compare(): Promise<void> {
    const step = await clock.compareWith(() => readDatabaseTime(database));
    if (!step) return;
    const message = step.isFollowed
      ? "The service's clock was set to the database's time"
      : "The database's time has jumped; the service follows only if that lasts";
    logger.warn(message, { stepMs: Math.round(step.ms) });
  }

  await compare();
  return new Loop(context, "reading the database's time", COMPARE_MS, compare);
}
