import { LRUCache } from 'lru-cache';
import { DURATION_HINT, parseDuration, TIME_HINT } from '../../common/duration.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../common/units.ts';
import { type Budget, fail } from './budget.ts';
import { plainNumber } from './numbers.ts';
import { asString, type Builtin, builtin, wrongType } from './signatures.ts';
import { Duration, isNumeric, Timestamp, type Value } from './values.ts';

const LONGEST_TEXT = 64;
const OFFSET = /^(?:GMT)?([+-])(\d\d):(\d\d)(?::(\d\d))?$/;

const zoneFormats = new LRUCache<string, Intl.DateTimeFormat>({ max: 100 });

function zoneOffset(time: Timestamp, zone: string, budget: Budget): number {
  if (zone.length > LONGEST_TEXT) unknownZone();
  const [, sign, hours = 0, minutes = 0, seconds = 0] =
    OFFSET.exec(zone) ?? OFFSET.exec(offsetName(time, zone, budget)) ?? [];
  return (
    (sign === '-' ? -1 : 1) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS + Number(seconds) * SECOND_MS)
  );
}

function offsetName(time: Timestamp, timeZone: string, budget: Budget): string {
  budget.spendOnce(`zone ${timeZone}`, 50_000);
  budget.spend(150);
  let format = zoneFormats.get(timeZone);
  try {
    format ??= new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    budget.spend(5000);
    unknownZone();
  }
  zoneFormats.set(timeZone, format);
  return format.formatToParts(time.ms).find((part) => part.type === 'timeZoneName')?.value ?? '';
}

function unknownZone(): never {
  return fail('it needs a time zone such as "Europe/Paris" or "+02:00"');
}

/** `read` gets a date whose UTC fields show the zone's wall clock. With `unit`, it also measures durations. */
function field(read: (wallClock: Date) => number, unit?: number): Builtin {
  return builtin(1, 2, (budget, value, zone) => {
    budget.spend(8);
    if (value instanceof Duration && unit && zone === undefined) return BigInt(Math.trunc(value.ms / unit));
    if (!(value instanceof Timestamp)) return wrongType('a timestamp', value);
    return BigInt(read(new Date(value.ms + (zone === undefined ? 0 : zoneOffset(value, asString(zone), budget)))));
  });
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d))?$/i;

function toTimestamp(budget: Budget, value: Value): Timestamp {
  if (value instanceof Timestamp) return value;
  if (isNumeric(value)) return new Timestamp(Math.round(Number(plainNumber(value, budget)) * SECOND_MS));
  const text = asString(value);
  budget.spend(50);
  const day = text.length > LONGEST_TEXT ? undefined : ISO_TIME.exec(text)?.[1];
  // Date.parse reads 30 February as a day in March.
  if (day === undefined || new Date(day).getUTCDate() !== Number(day.slice(-2)) || Number.isNaN(Date.parse(text))) {
    fail(`it needs a date, or ${TIME_HINT}`);
  }
  return new Timestamp(Date.parse(text));
}

function toDuration(budget: Budget, value: Value): Duration {
  if (value instanceof Duration) return value;
  const text = asString(value);
  budget.spend(30);
  const ms = text.length > LONGEST_TEXT ? undefined : parseDuration(text.replace(/^-/, ''));
  if (ms === undefined) fail(`it needs ${DURATION_HINT}`);
  return new Duration(text.startsWith('-') ? -ms : ms);
}

export const TIME_FUNCTIONS: Record<string, Builtin> = {
  timestamp: builtin(1, 1, toTimestamp),
  duration: builtin(1, 1, toDuration),
  getFullYear: field((date) => date.getUTCFullYear()),
  getMonth: field((date) => date.getUTCMonth()),
  getDate: field((date) => date.getUTCDate()),
  getDayOfMonth: field((date) => date.getUTCDate() - 1),
  getDayOfWeek: field((date) => date.getUTCDay()),
  getDayOfYear: field((date) => Math.round((date.getTime() - new Date(date).setUTCMonth(0, 1)) / DAY_MS)),
  getHours: field((date) => date.getUTCHours(), HOUR_MS),
  getMinutes: field((date) => date.getUTCMinutes(), MINUTE_MS),
  getSeconds: field((date) => date.getUTCSeconds(), SECOND_MS),
  getMilliseconds: field((date) => date.getUTCMilliseconds(), 1),
};
