/** The table of functions that expressions may call, with those for numbers and conversions. */
import { Decimal } from 'decimal.js';
import { type Budget, fail } from './budget.ts';
import { calculate, compareNumbers, MAX_DIGITS, numberText, roundNumber, toDouble, toInt } from './numbers.ts';
import { asWholeNumber, type Builtin, builtin, wrongType } from './signatures.ts';
import { codePointCount, STRING_FUNCTIONS } from './string-functions.ts';
import { TIME_FUNCTIONS } from './time-functions.ts';
import { readIfTime } from './time-text.ts';
import {
  Duration,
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

function asNumber(value: Value): Numeric {
  return isNumeric(value) ? value : wrongType('a number', value);
}

/** A list's elements. Text that looks like a time or a duration is read as one, since they are stored as text. */
function elementsOf(list: Value, budget: Budget): Value[] {
  if (!Array.isArray(list)) return wrongType('a list', list);
  budget.spend(4 + 2 * list.length);
  return list.map((element) => readIfTime(element, budget));
}

const isDuration = (value: Value) => value instanceof Duration;
const isTimestamp = (value: Value) => value instanceof Timestamp;

function round(budget: Budget, value: Value, placesValue: Value = 0): Numeric {
  const places = asWholeNumber(placesValue, budget);
  if (Math.abs(places) > MAX_DIGITS) fail(`it needs a number of places from -${MAX_DIGITS} to ${MAX_DIGITS}`);
  return roundNumber(asNumber(value), places, Decimal.ROUND_HALF_UP, budget);
}

function abs(budget: Budget, given: Value): Value {
  const value = readIfTime(given, budget);
  if (value instanceof Duration) return new Duration(Math.abs(value.ms));
  const number = asNumber(value);
  return calculate('*', number, compareNumbers(number, 0, budget) < 0 ? -1n : 1n, budget);
}

/** `sign` is 1 for the greatest and -1 for the least. */
function extreme(sign: 1 | -1): Builtin {
  return builtin(1, 1, (budget, list) => {
    const elements = elementsOf(list, budget);
    if (elements.length === 0) fail('it needs a list that is not empty');
    if (elements.every(isDuration) || elements.every(isTimestamp)) {
      const times: (Duration | Timestamp)[] = elements;
      return times.reduce((best, each) => (sign * (each.ms - best.ms) > 0 ? each : best));
    }
    const numbers = elements.map(asNumber);
    const found = numbers.reduce((best, each) => (sign * compareNumbers(each, best, budget) > 0 ? each : best));
    // A mixed list always gives a double. Otherwise the data would decide whether `max([params.n, 1]) / 2` truncates.
    return numbers.every((each) => typeof each === 'bigint') ? found : toDouble(found, budget);
  });
}

function sum(budget: Budget, list: Value): Value {
  const elements = elementsOf(list, budget);
  if (elements.length > 0 && elements.every(isDuration)) {
    return elements.reduce((total, each) => new Duration(total.ms + each.ms));
  }
  return elements.reduce<Numeric>((total, each) => calculate('+', total, asNumber(each), budget), 0n);
}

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

/** Each function charges the budget before it does its work. */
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
  round: builtin(1, 2, round),
  floor: builtin(1, 1, (budget, value) => roundNumber(asNumber(value), 0, Decimal.ROUND_FLOOR, budget)),
  ceil: builtin(1, 1, (budget, value) => roundNumber(asNumber(value), 0, Decimal.ROUND_CEIL, budget)),
  abs: builtin(1, 1, abs),
  min: extreme(-1),
  max: extreme(1),
  sum: builtin(1, 1, sum),
  ...STRING_FUNCTIONS,
  ...TIME_FUNCTIONS,
};
