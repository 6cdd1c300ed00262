import { Decimal } from 'decimal.js';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../common/time/units.ts';
import { offsetAt, parseOffset } from '../time-zones.ts';
import { type Budget, fail } from './budget.ts';
import { calculate, roundNumber, wholeNumber } from './numbers.ts';
import { asString, type Builtin, builtin, wrongType } from './signatures.ts';
import { readDuration, readIfTime, readTimestamp } from './time-text.ts';
import { Duration, isNumeric, type Numeric, Timestamp, type Value } from './values.ts';

const MAX_ZONE_LENGTH = 64;

function zoneOffset(time: Timestamp, zone: string, budget: Budget): number {
  if (zone.length > MAX_ZONE_LENGTH) unknownZone();
  const fixedOffset = parseOffset(zone);
  if (fixedOffset !== undefined) return fixedOffset;
  budget.spendOnce(`zone ${zone}`, 50_000);
  budget.spend(150);
  try {
    return offsetAt(zone, time.ms);
  } catch {
    budget.spend(5000);
    return unknownZone();
  }
}

function unknownZone(): never {
  return fail('it needs a time zone such as "Europe/Paris" or "+02:00"');
}

/** `read` gets a date whose UTC fields show the zone's wall clock. With `measure`, it also takes durations. */
function field(read: (wallClock: Date) => number, measure?: (ms: number) => number): Builtin {
  return builtin(1, 2, (budget, given, zone) => {
    budget.spend(8);
    const value = readIfTime(given, budget);
    if (value instanceof Duration && measure && zone === undefined) return BigInt(Math.trunc(measure(value.ms)));
    if (!(value instanceof Timestamp)) return wrongType('a timestamp', value);
    return BigInt(read(new Date(value.ms + (zone === undefined ? 0 : zoneOffset(value, asString(zone), budget)))));
  });
}

/** `ms * factor`, to the nearest millisecond. */
export function scaledMs(ms: number, factor: Numeric, budget: Budget): number {
  const product = calculate('*', ms, factor, budget);
  return wholeNumber(product, budget) ?? Number(String(roundNumber(product, 0, Decimal.ROUND_HALF_UP, budget)));
}

function toTimestamp(budget: Budget, value: Value): Timestamp {
  if (value instanceof Timestamp) return value;
  return isNumeric(value) ? new Timestamp(scaledMs(SECOND_MS, value, budget)) : readTimestamp(asString(value), budget);
}

function toDuration(budget: Budget, value: Value): Duration {
  return value instanceof Duration ? value : readDuration(asString(value), budget);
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
  getHours: field(
    (date) => date.getUTCHours(),
    (ms) => ms / HOUR_MS,
  ),
  getMinutes: field(
    (date) => date.getUTCMinutes(),
    (ms) => ms / MINUTE_MS,
  ),
  getSeconds: field(
    (date) => date.getUTCSeconds(),
    (ms) => ms / SECOND_MS,
  ),
  getMilliseconds: field(
    (date) => date.getUTCMilliseconds(),
    (ms) => ms % SECOND_MS,
  ),
};
