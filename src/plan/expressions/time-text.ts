/** Reads times and durations from text. JSON has no other way to hold them, so stored ones are text too. */
import { DURATION_HINT, parseDuration, TIME_HINT } from '../../common/time/duration.ts';
import { type Budget, fail } from './budget.ts';
import { Duration, Timestamp, type Value } from './values.ts';

const MAX_TEXT_LENGTH = 64;
const DATE = /^\d{4}-\d\d-\d\d/;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,3}(\d*))?)?(Z|[+-]\d\d:?\d\d))?$/i;
/** Also matches near misses such as "2 days" and "P1M", so that they fail with an explanation. */
const AMOUNTS_WITH_UNITS = /^-?(?:PT?\d[\d.A-Z]*|(?:\d[\d.]* ?[ywdhms][a-z]* ?)+)$/;
/** As a `Duration` prints. */
const STORED_DURATION = /^(-?\d{1,15})(m?)s$/;

/** A quick test that rules out most ordinary text. */
export function resemblesTime(text: string): boolean {
  const first = text.charCodeAt(0);
  const mayStart = (first >= 0x2d && first <= 0x39) || first === 0x50; // "-" to "9", or "P"
  return mayStart && text.length <= MAX_TEXT_LENGTH && (DATE.test(text) || AMOUNTS_WITH_UNITS.test(text));
}

export function isStoredDuration(text: string): boolean {
  return STORED_DURATION.test(text);
}

interface IsoTime {
  ms: number;
  /** The fraction of a millisecond. */
  rest: number;
  /** False for a bare date. */
  hasZone: boolean;
}

function parseTime(text: string, budget: Budget): IsoTime | undefined {
  const [, day, rest = '', zone] = (text.length <= MAX_TEXT_LENGTH && ISO_TIME.exec(text)) || [];
  if (day === undefined) return undefined;
  budget.spend(30);
  const ms = Date.parse(text);
  // Date.parse reads 30 February as a day in March.
  if (Number.isNaN(ms) || new Date(day).getUTCDate() !== Number(day.slice(-2))) return undefined;
  return { ms, rest: Number(`0.${rest}`), hasZone: zone !== undefined };
}

export function isZonedTime(text: string, budget: Budget): boolean {
  return parseTime(text, budget)?.hasZone === true;
}

/** The order of two ISO times with zones, to their last digit. Undefined for any other text. */
export function compareZonedTimes(left: string, right: string, budget: Budget): number | undefined {
  // Bare dates are common, and text that short has no zone.
  if (left.length <= 10 || right.length <= 10) return undefined;
  const [first, second] = [parseTime(left, budget), parseTime(right, budget)];
  return first?.hasZone && second?.hasZone ? first.ms - second.ms || first.rest - second.rest : undefined;
}

export function readTimestamp(text: string, budget: Budget): Timestamp {
  budget.spend(10);
  return new Timestamp(parseTime(text, budget)?.ms ?? fail(`it needs a date, or ${TIME_HINT}`));
}

export function durationIn(text: string, budget: Budget): Duration | undefined {
  budget.spend(30);
  if (text.length > MAX_TEXT_LENGTH) return undefined;
  // The time between two dates may be longer than a plan's own durations.
  const [, amount, milli] = STORED_DURATION.exec(text) ?? [];
  if (amount !== undefined) return new Duration(Number(amount) * (milli ? 1 : 1000));
  const ms = parseDuration(text.replace(/^-/, ''));
  return ms === undefined ? undefined : new Duration(text.startsWith('-') ? -ms : ms);
}

export function readDuration(text: string, budget: Budget): Duration {
  return durationIn(text, budget) ?? fail(`it needs ${DURATION_HINT}`);
}

/**
 * For a place where text can only be meant as a time or a duration. A near miss, such as a time with no zone, fails.
 */
export function readIfTime(value: Value, budget: Budget): Value {
  if (typeof value !== 'string' || !resemblesTime(value)) return value;
  return DATE.test(value) ? readTimestamp(value, budget) : readDuration(value, budget);
}
