/** JSON whose numbers keep their exact digits. `JSON.parse` and `JSON.stringify` do all the other work. */
import { randomToken } from '../random.ts';

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

// An exact number passes through the platform's parser and printer as a string with this prefix. The prefix is random,
// so that no user's text can imitate it.
const PLACEHOLDER = `exact-${randomToken()}:`;
const PLACEHOLDER_NUMBER = new RegExp(`"${PLACEHOLDER}([^"]+)"`, 'g');
export const NUMBER = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
// A double prints a number back as it was, unless it is -0, has over 15 digits, is below 0.000001, has an exponent or
// ends in a needless zero. The last two must end as a number ends, or the seconds of an ISO time would match.
const MAY_HOLD_EXACT_NUMBER =
  /(?:^|[:,[])\s*(?:-0(?!\.)|-?(?:[\d.]{16}|0\.0{6}|\d+(?:\.\d*0|(?:\.\d+)?[eE][+-]?\d+)(?![^\s,\]}])))/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_WHOLE_NUMBER = /^-?\d{16,}$/;
const LENGTH_OF_64_BITS = 20;

let placeholdersPrinted: number | undefined;

/** A JSON number that a double would alter, such as `3544790567247868102` or `1.10`, kept as it was written. */
export class ExactNumber {
  constructor(readonly text: string) {
    if (!NUMBER.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a JSON number`);
  }

  /** Whether the nearest double has the same value, so that only the spelling differs (`1.10`, `1e3`). */
  get fitsDouble(): boolean {
    const double = Number(this.text);
    return Number.isFinite(double) && normalNumber(String(double)) === normalNumber(this.text);
  }

  /** The nearest double, for those who accept the rounding. */
  toNumber(): number {
    return Number(this.text);
  }

  /** What JavaScript's operators and conversions see. It is never rounded: a long whole number acts as a bigint. */
  valueOf(): number | bigint {
    if (LONG_WHOLE_NUMBER.test(this.text) && !Number.isSafeInteger(this.toNumber())) return BigInt(this.text);
    if (this.fitsDouble) return this.toNumber();
    throw new TypeError('This ExactNumber would be rounded. Use its `text`, or `toNumber()` to accept the rounding.');
  }

  toString(): string {
    return this.text;
  }

  /** A number under `stringifyJson`. Plain `JSON.stringify` cannot print one, and gets the digits as a string. */
  toJSON(): string {
    if (placeholdersPrinted === undefined) return this.text;
    placeholdersPrinted += 1;
    return PLACEHOLDER + this.text;
  }
}

/** One spelling for each value: significant digits and an exponent. */
export function normalNumber(text: string): string {
  const [, sign, whole, fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
  const digits = `${whole}${fraction}`.replace(/^0+/, '');
  let length = digits.length;
  while (digits[length - 1] === '0') length -= 1;
  if (length === 0) return '0';
  return `${sign}${digits.slice(0, length)}e${Number(exponent) - fraction.length + digits.length - length}`;
}

/**
 * Throws the platform's `SyntaxError` on malformed text. With `keep: 'value'`, only numbers whose value a double
 * would change become `ExactNumber`s, which suits application code; the default also keeps spellings like `1.0`.
 */
export function parseJson(text: string, keep: 'spelling' | 'value' = 'spelling'): Json {
  const parsed: Json = JSON.parse(text);
  if (!MAY_HOLD_EXACT_NUMBER.test(text)) return parsed;
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (token[0] === '"') return token;
    const isPlain = keep === 'value' ? isPlainValue(token) : String(Number(token)) === token;
    return isPlain ? token : `"${PLACEHOLDER}${token}"`;
  });
  return marked.length === text.length ? parsed : restoreNumbers(JSON.parse(marked));
}

/** A 64-bit id may print like a double by chance, as 3544790567247868000 does, and still not have its value. */
function isPlainValue(token: string): boolean {
  const double = Number(token);
  if (token.length <= LENGTH_OF_64_BITS && LONG_WHOLE_NUMBER.test(token)) return Number.isSafeInteger(double);
  return String(double) === token || new ExactNumber(token).fitsDouble;
}

/**
 * Replaces the placeholders. It uses a loop, because a reviver recurses and the text may nest deeper than the stack.
 */
function restoreNumbers(root: Json): Json {
  const holder = { root };
  const pending: JsonObject[] = [holder];
  for (let container = pending.pop(); container; container = pending.pop()) {
    for (const [key, value] of Object.entries(container)) {
      if (typeof value === 'object' && value !== null) pending.push(value as JsonObject);
      else if (typeof value === 'string' && value.startsWith(PLACEHOLDER)) {
        container[key] = new ExactNumber(value.slice(PLACEHOLDER.length));
      }
    }
  }
  return holder.root;
}

export function stringifyJson(value: unknown, replacer?: (key: string, value: unknown) => unknown, indent = 0): string {
  const outerCount = placeholdersPrinted;
  placeholdersPrinted = 0;
  try {
    const text = JSON.stringify(value, replacer, indent);
    return placeholdersPrinted === 0 ? text : text.replace(PLACEHOLDER_NUMBER, '$1');
  } finally {
    placeholdersPrinted = outerCount;
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** `record[key]` that never reaches the prototype, for keys such as `constructor`. */
export function own<Value>(record: Record<string, Value> | undefined, key: string): Value | undefined {
  return record !== undefined && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** A list's element or an object's own member. Undefined if there is none, or the value is neither. */
export function memberOf(value: unknown, key: PropertyKey): Json | undefined {
  if (Array.isArray(value)) return value[Number(key)];
  return isJsonObject(value) ? own(value, String(key)) : undefined;
}

export function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce<unknown>(memberOf, root);
}

export function nestsDeeperThan(value: Json, levels: number): boolean {
  if (typeof value !== 'object' || value === null || value instanceof ExactNumber) return false;
  return levels === 0 || Object.values(value).some((member) => nestsDeeperThan(member, levels - 1));
}
