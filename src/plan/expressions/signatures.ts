import { type Budget, fail } from './budget.ts';
import { wholeNumber } from './numbers.ts';
import { describeType, type Value } from './values.ts';

/** `a.f(b)` and `f(a, b)` are the same call, so a receiver counts as the first argument. */
export interface Builtin {
  readonly fewest: number;
  readonly most: number;
  run(budget: Budget, ...values: Value[]): Value;
}

export function builtin(fewest: number, most: number, run: Builtin['run']): Builtin {
  return { fewest, most, run };
}

export function wrongType(wanted: string, given: Value): never {
  return fail(`it needs ${wanted}, not ${describeType(given)}`);
}

export function asString(value: Value): string {
  return typeof value === 'string' ? value : wrongType('a string', value);
}

export function asWholeNumber(value: Value, budget: Budget): number {
  return wholeNumber(value, budget) ?? fail('it needs a whole number');
}
