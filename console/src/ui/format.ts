import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '@service/common/time/units.ts';

const SPANS = [
  ['d', DAY_MS],
  ['h', HOUR_MS],
  ['m', MINUTE_MS],
  ['s', SECOND_MS],
] as const;

const numbers = new Intl.NumberFormat('en');
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

export const count = (amount: number) => numbers.format(amount);
export const counted = (amount: number, noun: string) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;
export const moment = (iso: string) => moments.format(new Date(iso));
export const timeOfDay = (iso: string) => clock.format(new Date(iso));
export const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);
export const clipped = (text: string, length: number) =>
  text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;

/** The service counts some things only so far. */
export const cappedCount = (amount: number) => (amount >= 10_000 ? `${count(10_000)}+` : count(amount));

/** An id's random end: its beginning is a time, which neighbours share. */
export const shortId = (id: string) => `…${id.slice(-8)}`;

/** `340ms`, `2.5s`, `3m 20s`, `2d 4h`. */
export function span(ms: number, units = 2): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 10_000 && units > 1) return `${(ms / 1000).toFixed(1)}s`;
  const parts = SPANS.map(([unit, size], index) => ({
    unit,
    amount: Math.floor((ms % (SPANS[index - 1]?.[1] ?? Infinity)) / size),
  }));
  const first = parts.findIndex(({ amount }) => amount > 0);
  return parts
    .slice(first, first + units)
    .flatMap(({ unit, amount }) => (amount ? `${amount}${unit}` : []))
    .join(' ');
}
