import { Cron } from 'croner';
import type { CronTrigger } from './schema.ts';

/**
 * The first tick after `time`, if there is one. A time of day that a clock change skips ticks at the change, and one
 * that it repeats ticks the first time only. Throws for a pattern or a time zone that cannot be read.
 */
export function nextTick({ cron, timeZone = 'UTC' }: CronTrigger, time: number): number | undefined {
  const schedule = new Cron(cron.trim(), { timezone: timeZone, mode: '5-or-6-parts' });
  return schedule.nextRun(new Date(time))?.getTime();
}
