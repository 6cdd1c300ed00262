import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './units.ts';

const UNIT_MS = { w: 7 * DAY_MS, d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 };
const AMOUNT = String.raw`(\d{1,15}(?:\.\d{1,9})?)`;
const shortPart = (unit: string) => `(?:${AMOUNT} ?${unit} ?)?`;
const isoPart = (unit: string) => `(?:${AMOUNT}${unit})?`;
// Both capture their amounts in the order of UNIT_MS.
const SHORT = new RegExp(`^${Object.keys(UNIT_MS).map(shortPart).join('')}$`);
const ISO = new RegExp(`^P${isoPart('W')}${isoPart('D')}(?:T${isoPart('H')}${isoPart('M')}${isoPart('S')})?$`);
const MAX_MS = 36_500 * DAY_MS;

export const DURATION_HINT = 'a duration of up to 100 years, such as "250ms", "30s", "1h30m", "2d" or "PT30S"';
export const TIME_HINT = 'an ISO time with its zone, such as "2030-01-31T09:00:00Z"';

/** Milliseconds, or undefined for anything else. Months and years have no fixed length, and are not read. */
export function parseDuration(text: string): number | undefined {
  const amounts = (SHORT.exec(text) ?? ISO.exec(text))?.slice(1);
  if (!amounts?.some(Boolean)) return undefined;
  const total = Object.values(UNIT_MS).reduce((sum, unitMs, index) => sum + Number(amounts[index] ?? 0) * unitMs, 0);
  return total <= MAX_MS ? Math.round(total) : undefined;
}

/** For text that a schema has already accepted. */
export function durationMs(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new TypeError(`Expected ${DURATION_HINT}`);
  return ms;
}

export const isoTime = (ms: number) => new Date(ms).toISOString();
