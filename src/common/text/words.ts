/** Numbers, times and names as a person would say them. */

import type { Failure } from '../model/fields.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../time/units.ts';
import { clipped } from './suggest.ts';

const UNITS = [
  ['d', DAY_MS],
  ['h', HOUR_MS],
  ['min', MINUTE_MS],
  ['s', SECOND_MS],
] as const;
const MAX_QUOTATION_LENGTH = 300;
const MAX_LISTED = 5;

const numbers = new Intl.NumberFormat('en-US');
const alternatives = new Intl.ListFormat('en-GB', { type: 'disjunction' });

export const code = (name: string) => `\`${name}\``;

export function counted(count: number, noun: string): string {
  return `${count === 0 ? 'no' : numbers.format(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** "4 min", or "1 h 20 min" where the smaller unit still matters. */
export function span(ms: number): string {
  const index = UNITS.findIndex(([, size]) => ms >= size);
  const [unit, next] = [UNITS[index], UNITS[index + 1]];
  if (!unit) return `${Math.max(0, Math.round(ms))} ms`;
  const amount = Math.floor(ms / unit[1]);
  const rest = next && amount < 3 ? Math.floor((ms % unit[1]) / next[1]) : 0;
  return `${numbers.format(amount)} ${unit[0]}${rest > 0 ? ` ${rest} ${next?.[0]}` : ''}`;
}

export function fromNow(time: number, now: number): string {
  return time > now ? `in ${span(time - now)}` : 'any moment now';
}

export function eitherOf(names: string[]): string {
  const listed = names.slice(0, MAX_LISTED).map(code);
  return alternatives.format(
    names.length > MAX_LISTED ? [...listed, counted(names.length - MAX_LISTED, 'other')] : listed,
  );
}

/** An error as the end of a sentence. */
export function quotation(failure: Failure | undefined): string {
  const text = clipped(failure?.message.replace(/\s+/g, ' ').trim() || 'no message was given', MAX_QUOTATION_LENGTH);
  return /[.!?…]$/.test(text) ? text : `${text}.`;
}
