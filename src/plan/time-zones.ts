/** Offsets from UTC, for cron schedules and for expressions. */
import { LRUCache } from 'lru-cache';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../common/time/units.ts';
import { getOrAdd } from './maps.ts';

const OFFSET = /^(?:GMT)?([+-]?)([01]\d|2[0-3]):([0-5]\d)(?::(\d\d))?$/;

const formats = new LRUCache<string, Intl.DateTimeFormat>({ max: 500 });
const createFormat = (timeZone: string) => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });

/** The milliseconds in text such as `+02:00` or `GMT-03:30`, or undefined for any other text. */
export function parseOffset(text: string): number | undefined {
  const [isOffset, sign, hours, minutes, seconds = 0] = OFFSET.exec(text) ?? [];
  if (!isOffset) return undefined;
  const ms = Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS;
  return sign === '-' ? -ms : ms;
}

/** How many milliseconds the zone is ahead of UTC at `time`. Throws a `RangeError` for an unknown zone. */
export function offsetAt(timeZone: string, time: number): number {
  // The text is a date and then the offset, such as "1/31/2030, GMT+01:00". A zero offset may be a bare "GMT".
  const text = getOrAdd(formats, timeZone, createFormat).format(time);
  return parseOffset(text.slice(text.indexOf('GMT'))) ?? 0;
}
