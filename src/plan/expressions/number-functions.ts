import { Decimal } from 'decimal.js';
import { type Budget, fail } from './budget.ts';
import { calculate, compareNumbers, MAX_DIGITS, roundNumber, toDouble } from './numbers.ts';
import { asWholeNumber, type Builtin, builtin, wrongType } from './signatures.ts';
import { readIfTime } from './time-text.ts';
import { Duration, isNumeric, type Numeric, Timestamp, type Value } from './values.ts';

function asNumber(value: Value): Numeric {
  return isNumeric(value) ? value : wrongType('a number', value);
}

/** A list of one kind of thing. Text is read as times or durations, since stored ones are text. */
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
    // Otherwise the data would decide whether `max([params.n, 1]) / 2` truncates.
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

export const NUMBER_FUNCTIONS: Record<string, Builtin> = {
  round: builtin(1, 2, round),
  floor: builtin(1, 1, (budget, value) => roundNumber(asNumber(value), 0, Decimal.ROUND_FLOOR, budget)),
  ceil: builtin(1, 1, (budget, value) => roundNumber(asNumber(value), 0, Decimal.ROUND_CEIL, budget)),
  abs: builtin(1, 1, abs),
  min: extreme(-1),
  max: extreme(1),
  sum: builtin(1, 1, sum),
};
