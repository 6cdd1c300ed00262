import { own } from '../../common/json.ts';
import { type Budget, fail } from './budget.ts';
import { compare, equals, mismatch } from './comparison.ts';
import { calculate, negateNumber, numberText, wholeNumber } from './numbers.ts';
import type { Run } from './scope.ts';
import type { Arithmetic } from './short-decimals.ts';
import { type OriginOf, refuseIfAmbiguous } from './text-operands.ts';
import { scaledMs } from './time-functions.ts';
import { durationIn, isZonedTime, readIfTime, resemblesTime } from './time-text.ts';
import { Duration, describeType, isMap, isNumeric, Timestamp, type Value } from './values.ts';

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
