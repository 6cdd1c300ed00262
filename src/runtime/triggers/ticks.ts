/**
 * Cron triggers. One replica leases a due tick; its idempotency record covers a crash between the start and the next
 * tick.
 */

import { logFailure } from '../../background/log-failure.ts';
import { hasEnded } from '../../common/statuses.ts';
import { nextTick } from '../../plan/cron.ts';
import type { CronTrigger } from '../../plan/schema.ts';
import { readPipelines } from '../../store/pipelines/read.ts';
import { type PlanTrigger, passTick, takeDueTicks } from '../../store/plans/triggers.ts';
import { parseStored } from '../../store/rows.ts';
import { startOnce, type TriggerParts } from './start-once.ts';

export async function fireDueTicks(parts: TriggerParts): Promise<void> {
  const ticks = await takeDueTicks(parts.database, Date.now());
  const lastIds = ticks.flatMap(({ lastPipelineId }) => lastPipelineId ?? []);
  const lastRuns = await readPipelines(parts.database, lastIds, 'all');
  const busy = new Set(lastRuns.filter(({ phase }) => !hasEnded(phase)).map(({ id }) => id));
  await Promise.all(
    ticks.map((tick) =>
      fire(parts, tick, busy.has(tick.lastPipelineId ?? '')).catch((error) =>
        logFailure(parts.logger, 'starting a plan on schedule', error, { planName: tick.planName }),
      ),
    ),
  );
}

async function fire(parts: TriggerParts, tick: PlanTrigger, isBusy: boolean): Promise<void> {
  const { planName, key } = tick;
  const tickAt = tick.tickAt ?? 0;
  const trigger = parseStored<CronTrigger>(tick.trigger ?? '');
  // Counted from now, so that all the ticks that an outage has missed make this one run.
  const next = nextTick(trigger, Math.max(tickAt, Date.now())) ?? null;
  let { lastPipelineId } = tick;
  if (isBusy && trigger.overlap !== 'allow') {
    parts.logger.info('Skipped a tick: the last run has not ended', { planName, cron: trigger.cron });
  } else {
    const started = await startOnce(parts, {
      kind: 'cron',
      planName,
      params: trigger.params,
      once: `${key} ${tickAt}`,
    });
    lastPipelineId = started?.id ?? null;
  }
  await passTick(parts.database, tick, { tickAt: next, lastPipelineId });
}
