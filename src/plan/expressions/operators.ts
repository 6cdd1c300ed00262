/** CEL's operators. Text may stand for a time or a duration: `time-paths.ts` decides when it does. */
import { own } from '../../common/json/exact.ts';
import { type Budget, fail } from './budget.ts';
import { type Arithmetic, calculate, compareNumbers, negateNumber, numberText, wholeNumber } from './numbers.ts';
import type { Run } from './scope.ts';
import { scaledMs } from './time-functions.ts';
import { type OriginOf, refuseIfAmbiguous } from './time-paths.ts';
import { compareZonedTimes, durationIn, isZonedTime, readIfTime, resemblesTime } from './time-text.ts';
import {
  Duration,
  describeType,
  isMap,
  isNumeric,
  isTime,
  keysOf,
  Optional,
  Timestamp,
  Type,
  type Value,
} from './values.ts';

type Operator = (left: Value, right: Value, run: Run, originOf: OriginOf) => Value;

export const BINARY_OPERATORS = {
  '==': equals,
  '!=': (left, right, run, originOf) => !equals(left, right, run, originOf),
  '<': (left, right, run, originOf) => compare(left, right, run, originOf) < 0,
  '<=': (left, right, run, originOf) => compare(left, right, run, originOf) <= 0,
  '>': (left, right, run, originOf) => compare(left, right, run, originOf) > 0,
  '>=': (left, right, run, originOf) => compare(left, right, run, originOf) >= 0,
  '+': add,
  '-': (left, right, run) => arithmetic('-', left, right, run.budget),
  '*': (left, right, run) => arithmetic('*', left, right, run.budget),
  '/': (left, right, run) => arithmetic('/', left, right, run.budget),
  '%': (left, right, run) => arithmetic('%', left, right, run.budget),
  in: isIn,
} satisfies Record<string, Operator>;

function add(left: Value, right: Value, run: Run, originOf: OriginOf): Value {
  if (typeof left === 'string' && typeof right === 'string' && !addsAsTimes(left, right, run, originOf)) {
    run.budget.spendOnText(4 * (left.length + right.length));
    return left + right;
  }
  if (Array.isArray(left) && Array.isArray(right)) {
    run.budget.spend(4 + left.length + right.length);
    return left.concat(right);
  }
  return arithmetic('+', left, right, run.budget);
}

function addsAsTimes(left: string, right: string, run: Run, originOf: OriginOf): boolean {
  if (!resemblesTime(left) || !resemblesTime(right)) return false;
  run.budget.spend(6);
  const origin = originOf(run.scope);
  if (origin === 'written') return false;
  if (origin === 'stored') return true;
  if (origin === 'exchanged') refuseIfAmbiguous(left, right, run, () => true);
  const isMove = (time: string, by: string) => isZonedTime(time, run.budget) && !!durationIn(by, run.budget);
  return isMove(left, right) || isMove(right, left);
}

function arithmetic(operator: Arithmetic, left: Value, right: Value, budget: Budget): Value {
  if (isNumeric(left) && isNumeric(right)) return calculate(operator, left, right, budget);
  const result = timeArithmetic(operator, readIfTime(left, budget), readIfTime(right, budget), budget);
  return result ?? mismatch(`apply ${operator} to`, left, right);
}

function timeArithmetic(operator: Arithmetic, left: Value, right: Value, budget: Budget): Value | undefined {
  if (operator === '*') {
    const [duration, factor] = left instanceof Duration ? [left, right] : [right, left];
    if (!(duration instanceof Duration) || !isNumeric(factor)) return undefined;
    return new Duration(scaledMs(duration.ms, factor, budget));
  }
  if (operator !== '+' && operator !== '-') return undefined;
  if (right instanceof Duration) {
    const change = operator === '+' ? right.ms : -right.ms;
    if (left instanceof Timestamp) return new Timestamp(left.ms + change);
    return left instanceof Duration ? new Duration(left.ms + change) : undefined;
  }
  if (!(right instanceof Timestamp)) return undefined;
  if (operator === '+') return left instanceof Duration ? new Timestamp(left.ms + right.ms) : undefined;
  return left instanceof Timestamp ? new Duration(left.ms - right.ms) : undefined;
}

export function negate(value: Value, budget: Budget): Value {
  if (isNumeric(value)) return negateNumber(value, budget);
  const time = readIfTime(value, budget);
  return time instanceof Duration ? new Duration(-time.ms) : fail(`it cannot negate ${describeType(value)}`);
}

function isIn(wanted: Value, container: Value, run: Run, originOf: OriginOf): boolean {
  if (Array.isArray(container)) return container.some((element) => equals(wanted, element, run, originOf));
  if (isMap(container)) return member(container, wanted, run.budget) !== undefined;
  return fail(`"in" needs a list or a map on its right, not ${describeType(container)}`);
}

/** JSON's keys are strings, so a number or a bool stands for its text. */
export function mapKey(key: Value, budget: Budget): string {
  if (typeof key !== 'string' && typeof key !== 'boolean' && !isNumeric(key)) {
    fail(`${describeType(key)} cannot be a map's key`);
  }
  const text = typeof key !== 'string' && isNumeric(key) ? numberText(key, budget) : String(key);
  budget.spendOnText(text.length * 2);
  return text;
}

/** `container[key]`, or undefined where there is no such thing. */
export function member(container: Value, key: Value, budget: Budget): Value | undefined {
  if (isMap(container)) return own(container, mapKey(key, budget));
  return Array.isArray(container) ? container[wholeNumber(key, budget) ?? -1] : undefined;
}

const SURROGATE_OR_ABOVE = /[\ud800-\uffff]/;

function equals(left: Value, right: Value, run: Run, originOf: OriginOf): boolean {
  const { budget } = run;
  budget.spend(1);
  if (typeof left === 'string' && typeof right === 'string') return equalTexts(left, right, run, originOf);
  if (left === right) return true;
  if (isNumeric(left) && isNumeric(right)) return compareNumbers(left, right, budget) === 0;
  if (typeof left !== 'object' && typeof right !== 'object') return false;
  if (left instanceof Optional) return equals(left.value ?? null, right, run, originOf);
  if (right instanceof Optional) return equals(left, right.value ?? null, run, originOf);
  if (isTime(left) || isTime(right)) return compareTimes(readIfTime(left, budget), readIfTime(right, budget)) === 0;
  if (Array.isArray(left)) {
    if (!Array.isArray(right) || left.length !== right.length) return false;
    return left.every((element, index) => equals(element, right[index] as Value, run, originOf));
  }
  if (isMap(left) && isMap(right)) {
    const keys = keysOf(left, budget);
    if (keys.length !== keysOf(right, budget).length) return false;
    return keys.every(
      (key) => Object.hasOwn(right, key) && equals(left[key] as Value, right[key] as Value, run, originOf),
    );
  }
  return left instanceof Type && right instanceof Type && left.name === right.name;
}

function equalTexts(left: string, right: string, run: Run, originOf: OriginOf): boolean {
  run.budget.spendOnText(Math.min(left.length, right.length));
  if (left === right) return true;
  if (!resemblesTime(left) || !resemblesTime(right)) return false;
  run.budget.spend(6);
  const origin = originOf(run.scope);
  if (origin === 'written') return false;
  const order = compareZonedTimes(left, right, run.budget);
  if (order !== undefined) return order === 0;
  if (origin === 'exchanged') refuseIfAmbiguous(left, right, run, (asDurations) => asDurations === 0);
  return origin === 'stored' && compareTimes(readIfTime(left, run.budget), readIfTime(right, run.budget)) === 0;
}

/** Negative, zero or positive. */
function compare(left: Value, right: Value, run: Run, originOf: OriginOf): number {
  if (isNumeric(left) && isNumeric(right)) return compareNumbers(left, right, run.budget);
  if (typeof left === 'boolean' && typeof right === 'boolean') return Number(left) - Number(right);
  const order =
    typeof left === 'string' && typeof right === 'string' ? compareTexts(left, right, run, originOf) : undefined;
  if (order !== undefined) return order;
  const [first, second] = [readIfTime(left, run.budget), readIfTime(right, run.budget)];
  return compareTimes(first, second) ?? mismatch('compare', first, second);
}

/** Undefined where they are to be read as times or durations. */
function compareTexts(left: string, right: string, run: Run, originOf: OriginOf): number | undefined {
  run.budget.spendOnText(2 * Math.min(left.length, right.length));
  const asText = compareCodePoints(left, right, run);
  if (asText === 0 || (!resemblesTime(left) && !resemblesTime(right))) return asText;
  run.budget.spend(6);
  const asTimes = compareZonedTimes(left, right, run.budget);
  if (asTimes !== undefined) return asTimes;
  const origin = originOf(run.scope);
  if (origin === 'exchanged') refuseIfAmbiguous(left, right, run, (asDurations) => asDurations !== asText);
  return origin === 'stored' ? undefined : asText;
}

/** JavaScript compares UTF-16 units, which puts an emoji before U+E000 to U+FFFF. */
function compareCodePoints(left: string, right: string, { budget }: Run): number {
  if (left === right) return 0;
  const shorter = left.length < right.length ? left : right;
  if (!SURROGATE_OR_ABOVE.test(shorter)) return left < right ? -1 : 1;
  budget.spend(shorter.length / 4);
  let at = 0;
  while (left[at] === right[at]) at += 1;
  return Math.sign((left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1));
}

function compareTimes(left: Value, right: Value): number | undefined {
  if (left instanceof Timestamp && right instanceof Timestamp) return left.ms - right.ms;
  return left instanceof Duration && right instanceof Duration ? left.ms - right.ms : undefined;
}

function mismatch(verb: string, left: Value, right: Value): never {
  const advice = [left, right].some((value) => typeof value === 'string' || isTime(value))
    ? '; convert one with string(), int(), double(), timestamp() or duration()'
    : '';
  return fail(`it cannot ${verb} ${describeType(left)} and ${describeType(right)}${advice}`);
}
