import { own } from '../../common/json.ts';
import { type Budget, fail } from './budget.ts';
import { type Arithmetic, calculate, compareNumbers, plainNumber, wholeNumber } from './numbers.ts';
import { Duration, describeType, isMap, isNumeric, keysOf, Optional, Timestamp, Type, type Value } from './values.ts';

type Operator = (left: Value, right: Value, budget: Budget) => Value;

export const BINARY_OPERATORS = {
  '==': (left, right, budget) => equals(left, right, budget),
  '!=': (left, right, budget) => !equals(left, right, budget),
  '<': (left, right, budget) => compare(left, right, budget) < 0,
  '<=': (left, right, budget) => compare(left, right, budget) <= 0,
  '>': (left, right, budget) => compare(left, right, budget) > 0,
  '>=': (left, right, budget) => compare(left, right, budget) >= 0,
  '+': add,
  '-': subtract,
  '*': (left, right, budget) => arithmetic('*', left, right, budget),
  '/': (left, right, budget) => arithmetic('/', left, right, budget),
  '%': (left, right, budget) => arithmetic('%', left, right, budget),
  in: isIn,
} satisfies Record<string, Operator>;

function equals(left: Value, right: Value, budget: Budget): boolean {
  budget.spend(1);
  if (typeof left === 'string' && typeof right === 'string') budget.spendOnText(Math.min(left.length, right.length));
  if (left === right) return true;
  if (isNumeric(left)) return isNumeric(right) && compareNumbers(left, right, budget) === 0;
  if (typeof left !== 'object' || typeof right !== 'object') return false;
  if (Array.isArray(left)) {
    if (!Array.isArray(right) || left.length !== right.length) return false;
    return left.every((element, index) => equals(element, right[index] as Value, budget));
  }
  if (isMap(left) && isMap(right)) {
    const keys = keysOf(left, budget);
    if (keys.length !== keysOf(right, budget).length) return false;
    return keys.every((key) => Object.hasOwn(right, key) && equals(left[key] as Value, right[key] as Value, budget));
  }
  if (left instanceof Timestamp) return right instanceof Timestamp && left.ms === right.ms;
  if (left instanceof Duration) return right instanceof Duration && left.ms === right.ms;
  if (left instanceof Optional && right instanceof Optional) {
    if (left.value === undefined || right.value === undefined) return left.value === right.value;
    return equals(left.value, right.value, budget);
  }
  return left instanceof Type && right instanceof Type && left.name === right.name;
}

function compare(left: Value, right: Value, budget: Budget): number {
  if (isNumeric(left) && isNumeric(right)) return compareNumbers(left, right, budget);
  if (typeof left === 'string' && typeof right === 'string') {
    budget.spendOnText(2 * Math.min(left.length, right.length));
    return left === right ? 0 : left < right ? -1 : 1;
  }
  if (typeof left === 'boolean' && typeof right === 'boolean') return Number(left) - Number(right);
  if (left instanceof Timestamp && right instanceof Timestamp) return left.ms - right.ms;
  if (left instanceof Duration && right instanceof Duration) return left.ms - right.ms;
  return mismatch('compare', left, right);
}

function add(left: Value, right: Value, budget: Budget): Value {
  if (typeof left === 'string' && typeof right === 'string') {
    budget.spendOnText(4 * (left.length + right.length));
    return left + right;
  }
  if (Array.isArray(left) && Array.isArray(right)) {
    budget.spend(4 + left.length + right.length);
    return left.concat(right);
  }
  if (left instanceof Timestamp && right instanceof Duration) return new Timestamp(left.ms + right.ms);
  if (left instanceof Duration && right instanceof Timestamp) return new Timestamp(left.ms + right.ms);
  if (left instanceof Duration && right instanceof Duration) return new Duration(left.ms + right.ms);
  return arithmetic('+', left, right, budget);
}

function subtract(left: Value, right: Value, budget: Budget): Value {
  if (left instanceof Timestamp && right instanceof Timestamp) return new Duration(left.ms - right.ms);
  if (left instanceof Timestamp && right instanceof Duration) return new Timestamp(left.ms - right.ms);
  if (left instanceof Duration && right instanceof Duration) return new Duration(left.ms - right.ms);
  return arithmetic('-', left, right, budget);
}

function arithmetic(operator: Arithmetic, left: Value, right: Value, budget: Budget): Value {
  if (isNumeric(left) && isNumeric(right)) return calculate(operator, left, right, budget);
  if (operator === '*' && isNumeric(left) && right instanceof Duration) return arithmetic('*', right, left, budget);
  if (operator === '*' && left instanceof Duration && isNumeric(right)) {
    return new Duration(left.ms * Number(plainNumber(right, budget)));
  }
  return mismatch(`apply ${operator} to`, left, right);
}

function isIn(wanted: Value, container: Value, budget: Budget): boolean {
  if (Array.isArray(container)) return container.some((element) => equals(wanted, element, budget));
  if (isMap(container)) return member(container, wanted, budget) !== undefined;
  return fail(`"in" needs a list or a map on its right, not ${describeType(container)}`);
}

function mismatch(verb: string, left: Value, right: Value): never {
  const advice = [left, right].some((value) => typeof value === 'string')
    ? '; convert one with string(), int(), double(), timestamp() or duration()'
    : '';
  return fail(`it cannot ${verb} ${describeType(left)} and ${describeType(right)}${advice}`);
}

/** JSON's keys are strings, so a number or a bool stands for its text. */
export function mapKey(key: Value, budget: Budget): string {
  if (typeof key !== 'string' && typeof key !== 'boolean' && !isNumeric(key)) {
    fail(`${describeType(key)} cannot be a map's key`);
  }
  const text = String(key);
  budget.spendOnText(text.length * 2);
  return text;
}

/** `container[key]`, or undefined where there is no such thing. */
export function member(container: Value, key: Value, budget: Budget): Value | undefined {
  if (isMap(container)) return own(container, mapKey(key, budget));
  return Array.isArray(container) ? container[wholeNumber(key, budget) ?? -1] : undefined;
}
