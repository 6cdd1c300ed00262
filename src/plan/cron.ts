import { Cron, CronPattern } from 'croner';
import { DAY_MS } from '../common/time/units.ts';
import { offsetAt } from './time-zones.ts';
import type { CronTrigger } from './trigger-schema.ts';

const MODE = '5-or-6-parts';

/**
 * The first tick after `time`, if there is one. A schedule for every hour follows real time. In any other, a time of day
 * that a clock change skips ticks at the change, and one that it repeats ticks the first time only. Throws for a pattern
 * or a time zone that cannot be read.
 */
export function nextTick({ cron, timeZone = 'UTC' }: CronTrigger, time: number): number | undefined {
  const nextMatch = (timezone: string, after: number) =>
    new Cron(cron.trim(), { timezone, mode: MODE }).nextRun(new Date(after))?.getTime();
  const isHourly = new CronPattern(cron.trim(), undefined, { mode: MODE }).hour.every(Boolean);
  if (isHourly || timeZone === 'UTC') return nextMatch(timeZone, time);

  // Croner's own rule for clock changes (`fixedTimeRule`) misses steps such as `0 */2 * * *`, and gaps that end at
  // midnight. So it is given local times as if they were UTC, and the clock changes are handled here.
  const localTime = nextMatch('UTC', latestLocalTime(timeZone, time));
  return localTime === undefined ? undefined : firstTimeAt(timeZone, localTime);
}

/** The latest local time that has been reached. After clocks go back, that is for a while the time of the change. */
function latestLocalTime(timeZone: string, time: number): number {
  const { at, before, after } = offsetChange(timeZone, time - DAY_MS, time);
  return Math.max(at - 1 + before, time + after);
}

/** The first time at which the zone's clocks show `localTime`, or jump past it. */
function firstTimeAt(timeZone: string, localTime: number): number {
  const { at, before, after } = offsetChange(timeZone, localTime - DAY_MS, localTime + DAY_MS);
  return localTime - before < at ? localTime - before : Math.max(at, localTime - after);
}

/**
 * The offsets at `start` and `end`, and the time of the change between them, or `start` if there is none. No zone
 * changes its offset twice within two days.
 */
function offsetChange(timeZone: string, start: number, end: number): { at: number; before: number; after: number } {
  const [before, after] = [offsetAt(timeZone, start), offsetAt(timeZone, end)];
  let [low, high] = [start, before === after ? start : end];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(timeZone, middle) === before) low = middle;
    else high = middle;
  }
  return { at: high, before, after };
}
