import { ExactNumber } from '../../common/json/exact.ts';
import { type Budget, fail } from './budget.ts';

/** Expressions work on the pipeline's JSON as it is. A JSON number is a CEL `double`; a bigint is a CEL `int`. */
export type Value = null | boolean | string | Numeric | Timestamp | Duration | Type | Optional | Value[] | ValueMap;
export type Numeric = number | bigint | ExactNumber;
export interface ValueMap {
  [key: string]: Value;
}

const YEAR_1 = -62_135_596_800_000;
const YEAR_10000 = 253_402_300_800_000;

export class Timestamp {
  constructor(readonly ms: number) {
    if (!(ms >= YEAR_1 && ms < YEAR_10000)) fail('the time is outside the years 1 to 9999');
  }

  toString(): string {
    return new Date(this.ms).toISOString();
  }
}

export class Duration {
  constructor(readonly ms: number) {
    if (!(Math.abs(ms) < YEAR_10000 - YEAR_1)) fail('the duration is longer than 10,000 years');
  }

  toString(): string {
    return this.ms % 1000 === 0 ? `${this.ms / 1000}s` : `${this.ms}ms`;
  }
}

export class Type {
  constructor(readonly name: string) {}
}

/** What `a.?b` gives. It has no value where that is missing or null. */
export class Optional {
  readonly value: NonNullable<Value> | undefined;

  constructor(value: Value | undefined) {
    this.value = value ?? undefined;
  }
}

export function isNumeric(value: Value): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber;
}

export function isTime(value: Value): value is Timestamp | Duration {
  return value instanceof Timestamp || value instanceof Duration;
}

export function isMap(value: Value): value is ValueMap {
  return typeof value === 'object' && typeName(value) === 'map';
}

export function typeName(value: Value): string {
  if (typeof value !== 'object') {
    if (typeof value === 'string') return 'string';
    if (typeof value === 'boolean') return 'bool';
    return typeof value === 'bigint' ? 'int' : 'double';
  }
  if (value === null) return 'null_type';
  if (Array.isArray(value)) return 'list';
  if (value instanceof ExactNumber) return 'double';
  if (value instanceof Timestamp) return 'timestamp';
  if (value instanceof Duration) return 'duration';
  if (value instanceof Optional) return 'optional';
  return value instanceof Type ? 'type' : 'map';
}

export function describeType(value: Value): string {
  if (value === null) return 'null';
  if (isNumeric(value)) return 'a number';
  return value instanceof Optional ? 'an optional' : `a ${typeName(value)}`;
}

/** Listing the keys of a large object costs V8 a sort. */
export function keysOf(map: ValueMap, budget: Budget): string[] {
  const keys = Object.keys(map);
  budget.spend(keys.length * (keys.length > 100 ? 8 : 1));
  return keys;
}

/** Plain assignment would take `__proto__` for the prototype. */
export function put<Member>(map: Record<string, Member>, key: string, value: Member): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}
