import { type Budget, fail } from './budget.ts';
import { wholeNumber } from './numbers.ts';
import { describeType, type Value } from './values.ts';

/** `a.f(b)` and `f(a, b)` are the same call, so a receiver counts as the first argument. */
export interface Builtin {
  readonly minArguments: number;
  readonly maxArguments: number;
  run(budget: Budget, ...values: Value[]): Value;
}

export function builtin(minArguments: number, maxArguments: number, run: Builtin['run']): Builtin {
  return { minArguments, maxArguments, run };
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
