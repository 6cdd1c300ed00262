import { Cron, CronPattern } from 'croner';
import { DAY_MS } from '../common/units.ts';
import type { CronTrigger } from './schema.ts';

const MODE = '5-or-6-parts';
const OFFSET = /GMT([+-])(\d+):(\d+)(?::(\d+))?/;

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

  // Croner's `fixedTimeRule` leaves out steps such as `0 */2 * * *`, and gaps that end at midnight. So it only matches
  // the clock's readings here, written as times in UTC.
  const clock = new LocalClock(timeZone);
  const reading = nextMatch('UTC', clock.highestReadingBy(time));
  return reading === undefined ? undefined : clock.firstReaches(reading);
}

const formats = new Map<string, Intl.DateTimeFormat>();

/** A time zone's clock. No zone changes its offset twice within two days. */
class LocalClock {
  readonly #format: Intl.DateTimeFormat;

  constructor(timeZone: string) {
    const key = timeZone.toLowerCase();
    this.#format = formats.get(key) ?? new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
    formats.set(key, this.#format);
  }

  /** Its present reading, unless it was set back and has not caught up yet. */
  highestReadingBy(time: number): number {
    const { at, before, after } = this.#changeBetween(time - DAY_MS, time);
    return Math.max(at - 1 + before, time + after);
  }

  /** The first time at which it shows `reading`, or jumps past it. */
  firstReaches(reading: number): number {
    const { at, before, after } = this.#changeBetween(reading - DAY_MS, reading + DAY_MS);
    return reading - before < at ? reading - before : Math.max(at, reading - after);
  }

  /** The offsets at both ends, and when the second begins: at `start`, if they are equal. */
  #changeBetween(start: number, end: number): { at: number; before: number; after: number } {
    const [before, after] = [this.#offsetAt(start), this.#offsetAt(end)];
    let [low, high] = [start, before === after ? start : end];
    while (high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.#offsetAt(middle) === before) low = middle;
      else high = middle;
    }
    return { at: high, before, after };
  }

  #offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(this.#format.format(time)) ?? [];
    return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  }
}
