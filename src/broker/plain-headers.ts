/** A message's headers as JSON. */

import { isUtf8 } from 'node:buffer';
import { ExactNumber, type Json, type JsonObject } from '../common/json/exact.ts';
import { MAX_NESTING } from '../common/model/limits.ts';

/** Shiftline's own notes on a message that it has renewed or parked. */
const OWN_HEADER = /^(x-)?shiftline-/;

export function plainHeaders(headers: Record<string, unknown> = {}): JsonObject {
  return plainTable(Object.fromEntries(Object.entries(headers).filter(([name]) => !OWN_HEADER.test(name))), 0);
}

const plainTable = (table: object, depth: number): JsonObject =>
  Object.fromEntries(Object.entries(table).map(([name, value]) => [name, plain(value, depth + 1)]));

function plain(value: unknown, depth: number): Json {
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  // amqplib has rounded a larger integer, which as an id would then name something else.
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : null;
  if (typeof value !== 'object' || value === null || depth >= MAX_NESTING) return null;
  if (Buffer.isBuffer(value)) return value.toString(isUtf8(value) ? 'utf8' : 'base64');
  if (Array.isArray(value)) return value.map((element) => plain(element, depth + 1));
  // amqplib tags timestamps, decimals, and tables that could be taken for a tag.
  const { '!': type, value: tagged } = value as { '!'?: string; value: unknown };
  if (type === 'decimal') {
    const { digits, places } = tagged as { digits: number; places: number };
    return new ExactNumber(`${digits}e-${places}`);
  }
  if (type === 'table') return plainTable(tagged as object, depth);
  return type === undefined ? plainTable(value, depth) : plain(tagged, depth);
}
