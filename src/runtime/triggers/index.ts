/** Follows the triggers of the live plans: fires their cron ticks, binds their exchanges, and consumes their queues. */

import { Loop, logFailure } from '../../background/loop.ts';
import type { Broker } from '../../broker/index.ts';
import { nextTick } from '../../plan/cron.ts';
import type { CronTrigger } from '../../plan/trigger-schema.ts';
import { tickFiring } from '../../rules/triggers.ts';
import { syncOlderVersions } from '../../store/plans/sync-triggers.ts';
import { type DueTick, passTick, readAgenda, recheckSchedules, takeDueTicks } from '../../store/plans/triggers.ts';
import { parseStored } from '../../store/rows.ts';
import { Bindings } from './bindings.ts';
import { BrokerTriggers } from './queues.ts';
import { submitTriggered, type TriggerContext } from './start.ts';

const REFRESH_MS = 1000;
const OLDER_VERSIONS_MS = 5000;
/** A tick that is still due after this replica's attempt is being leased by another, so do not look again at once. */
const MIN_PAUSE_MS = 20;
/** How long before an earlier tick a schedule is moved back to it. */
const REWIND_LEAD_MS = 60_000;

export function startTriggers(context: TriggerContext, broker: Broker | undefined) {
  const { database, clock, logger } = context;
  const queues = broker && new BrokerTriggers(context, broker, 'queue');
  const exchanges = broker && new BrokerTriggers(context, broker, 'exchange');
  const bindings = exchanges && new Bindings(context, broker, (names) => exchanges.follow(names));
  let hasWarned = false;
  let lookedAt = Infinity;

  async function fireDueTicks(): Promise<void> {
    const ticks = await takeDueTicks(database, clock.now());
    await Promise.all(
      ticks.map((tick) =>
        fire(tick).catch((error) =>
          logFailure(logger, 'starting a plan on schedule', error, { planName: tick.planName }),
        ),
      ),
    );
  }

  /** After a crash between the start and `passTick`, the tick fires again, and its idempotency record stops a second run. */
  async function fire(tick: DueTick): Promise<void> {
    const { planName, key, isRetaken, lastPipelineId: id, lastPhase: phase } = tick;
    const lastRun = id && phase ? { id, phase } : undefined;
    const tickAt = tick.tickAt ?? 0;
    const trigger = parseStored<CronTrigger>(tick.trigger ?? '');
    if (tickAt > clock.now()) return rewind(tick, tickAt, trigger);
    // Counted from now, so that all the ticks missed during an outage cause just this one run.
    const next = nextTick(trigger, Math.max(tickAt, clock.now())) ?? null;
    const firing = tickFiring(planName, trigger, `${key} ${tickAt}`, lastRun);
    if (!firing) logger.info('Skipped a tick: the last run has not ended', { planName, cron: trigger.cron });
    const run = firing
      ? await submitTriggered(context, { ...firing, origin: { ...firing.origin, isRetaken } })
      : lastRun;
    await passTick(database, tick, { tickAt: next, lastPipelineId: run?.id ?? null });
  }

  /**
   * A clock that was ahead leaves a schedule waiting for too late a tick. But it may be the present time that is wrong,
   * as just after a boot. So the stored tick is kept until the earlier one is near, lest the correction cause a run.
   */
  function rewind(tick: DueTick, tickAt: number, trigger: CronTrigger): Promise<void> {
    const now = clock.now();
    const first = Math.min(nextTick(trigger, now) ?? tickAt, tickAt);
    const isFar = first < tickAt && first - now > REWIND_LEAD_MS;
    return passTick(database, tick, isFar ? { tickAt, dueAt: first - REWIND_LEAD_MS } : { tickAt: first });
  }

  const loop: Loop = new Loop(context, 'following triggers', REFRESH_MS, async () => {
    const now = clock.now();
    // At the start, and when the clock has been set back.
    if (now < lookedAt) await recheckSchedules(database, now);
    lookedAt = now;
    const { queues: names, dueAt } = await readAgenda(database);
    await queues?.follow(names);
    if (!queues && names.length > 0 && !hasWarned) {
      hasWarned = true;
      logger.warn('Queue triggers start nothing until AMQP_URL is set', { queues: names });
    }
    if (dueAt === null) return;
    if (dueAt <= clock.now()) await fireDueTicks();
    loop.runBy(Math.max(dueAt, clock.now() + MIN_PAUSE_MS));
  });

  const olderVersions = new Loop(context, 'following older versions', OLDER_VERSIONS_MS, () =>
    syncOlderVersions(database),
  );

  return {
    bind: async (planName: string) => (await bindings?.updateFor(planName)) ?? [],
    async stop(): Promise<void> {
      await Promise.all([loop, olderVersions, bindings].map((part) => part?.stop()));
      await Promise.all([queues, exchanges].map((part) => part?.stop()));
    },
  };
}
