import { type Budget, fail } from './budget.ts';
import { NUMBER_FUNCTIONS } from './number-functions.ts';
import { numberText, toDouble, toInt } from './numbers.ts';
import { type Builtin, builtin, wrongType } from './signatures.ts';
import { codePointCount, STRING_FUNCTIONS } from './string-functions.ts';
import { TIME_FUNCTIONS } from './time-functions.ts';
import {
  isMap,
  isNumeric,
  isTime,
  keysOf,
  type Numeric,
  Optional,
  Timestamp,
  Type,
  typeName,
  type Value,
} from './values.ts';

function size(budget: Budget, value: Value): bigint {
  if (typeof value === 'string') return BigInt(codePointCount(value, budget));
  if (Array.isArray(value)) return BigInt(value.length);
  return isMap(value) ? BigInt(keysOf(value, budget).length) : wrongType('a string, a list or a map', value);
}

function convertToInt(budget: Budget, value: Value): bigint {
  budget.spend(4);
  if (value instanceof Timestamp) return BigInt(Math.floor(value.ms / 1000));
  if (typeof value === 'string') {
    budget.spend(value.length / 2);
    return /^[+-]?\d+$/.test(value) ? toInt(toDouble(value, budget), budget) : fail('it needs a string of digits');
  }
  return isNumeric(value) ? toInt(value, budget) : wrongType('a number, a string or a timestamp', value);
}

function convertToDouble(budget: Budget, value: Value): Numeric {
  if (isNumeric(value)) return toDouble(value, budget);
  if (typeof value !== 'string') return wrongType('a number or a string', value);
  budget.spend(4 + value.length / 2);
  const isNumber = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(value);
  return isNumber ? toDouble(value, budget) : fail('it needs a string that holds a number');
}

function toText(budget: Budget, value: Value): string {
  budget.spend(value instanceof Timestamp ? 30 : 6);
  if (isNumeric(value)) return numberText(value, budget);
  const hasText = typeof value !== 'object' || isTime(value);
  return hasText ? String(value) : wrongType('a number, a bool, a timestamp or a duration', value);
}

function toBool(_budget: Budget, value: Value): boolean {
  if (typeof value === 'boolean') return value;
  if (typeof value === 'string' && /^(?:true|t|1)$/i.test(value)) return true;
  if (typeof value === 'string' && /^(?:false|f|0)$/i.test(value)) return false;
  return fail('it needs a bool, "true" or "false"');
}

function content(value: Value): Value | undefined {
  return value instanceof Optional ? value.value : wrongType('an optional, such as params.?name', value);
}

/** Every function that an expression may call. Each pays for its work before doing it. */
export const FUNCTIONS: Record<string, Builtin> = {
  size: builtin(1, 1, size),
  int: builtin(1, 1, convertToInt),
  uint: builtin(1, 1, (budget, value) => {
    const number = convertToInt(budget, value);
    return number < 0n ? fail('it needs a number that is not negative') : number;
  }),
  double: builtin(1, 1, convertToDouble),
  string: builtin(1, 1, toText),
  bool: builtin(1, 1, toBool),
  dyn: builtin(1, 1, (_budget, value) => value),
  type: builtin(1, 1, (_budget, value) => new Type(typeName(value))),
  hasValue: builtin(1, 1, (_budget, optional) => content(optional) !== undefined),
  orValue: builtin(2, 2, (_budget, optional, fallback) => content(optional) ?? fallback),
  ...NUMBER_FUNCTIONS,
  ...STRING_FUNCTIONS,
  ...TIME_FUNCTIONS,
};
