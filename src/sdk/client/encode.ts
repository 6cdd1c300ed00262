import { ExactNumber, stringifyJson } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import { ShiftlineError } from './error.ts';

/** JSON text with every digit of a `bigint`. Throws `BAD_REQUEST` for what `JSON.stringify` would silently lose. */
export function encodeJson(value: unknown): string {
  try {
    return stringifyJson(value, keepOrRefuse);
  } catch (cause) {
    throw new ShiftlineError('BAD_REQUEST', `The data cannot be sent as JSON: ${(cause as Error).message}`, { cause });
  }
}

function keepOrRefuse(key: string, value: unknown): unknown {
  if (typeof value === 'string') return value;
  if (typeof value === 'bigint') return new ExactNumber(String(value)).toJSON();
  if (typeof value === 'number' && !Number.isFinite(value)) throw new TypeError(`${quote(key)} is ${value}.`);
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw new TypeError(`${quote(key)} is a ${value.constructor.name}.`);
  }
  return value;
}
