import { fail } from './budget.ts';
import { compareNumbers } from './numbers.ts';
import type { Run } from './scope.ts';
import { type OriginOf, refuseIfAmbiguous } from './text-operands.ts';
import { compareZonedTimes, readIfTime, resemblesTime } from './time-text.ts';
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

const SURROGATE_OR_ABOVE = /[\ud800-\uffff]/;

export function equals(left: Value, right: Value, run: Run, originOf: OriginOf): boolean {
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
export function compare(left: Value, right: Value, run: Run, originOf: OriginOf): number {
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

export function mismatch(verb: string, left: Value, right: Value): never {
  const advice = [left, right].some((value) => typeof value === 'string' || isTime(value))
    ? '; convert one with string(), int(), double(), timestamp() or duration()'
    : '';
  return fail(`it cannot ${verb} ${describeType(left)} and ${describeType(right)}${advice}`);
}
