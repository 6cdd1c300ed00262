/** Conditions and loops. As in CEL, an operand that decides the outcome outweighs another's failure. */
import { Fault, fail } from './budget.ts';
import type { Evaluate, Run } from './scope.ts';
import type { Binding } from './syntax.ts';
import { describeType, isMap, keysOf, type Value } from './values.ts';

const STEPS_PER_CAUGHT_FAULT = 150;

export function asCondition(value: Value): boolean {
  return typeof value === 'boolean' ? value : fail(`a condition must be true or false, not ${describeType(value)}`);
}

/** Whether any case comes out as `decisive`: true for `||` and `exists`, false for `&&` and `all`. */
function decide<Case>(decisive: boolean, cases: Case[], test: (each: Case, run: Run) => Value, run: Run): boolean {
  let fault: Fault | undefined;
  for (const each of cases) {
    try {
      if (asCondition(test(each, run)) === decisive) return decisive;
    } catch (error) {
      if (!(error instanceof Fault) || error.isFinal) throw error;
      run.budget.spend(STEPS_PER_CAUGHT_FAULT);
      fault ??= error;
    }
  }
  if (fault) throw fault;
  return !decisive;
}

export function connective(operator: '||' | '&&', operands: Evaluate[]): Evaluate {
  const test = (operand: Evaluate, run: Run) => operand(run);
  return (run) => decide(operator === '||', operands, test, run);
}

/** `steps` is the cost of the body's own nodes, paid for each element. */
export function binding(
  kind: Binding['kind'],
  slot: number,
  subject: Evaluate,
  body: Evaluate[],
  steps: number,
): Evaluate {
  const [first, second] = body as [Evaluate, Evaluate?];
  const enter = (run: Run, value: Value) => {
    run.budget.spend(steps + 1);
    run.locals[slot] = value;
    return run;
  };
  if (kind === 'bind') return (run) => first(enter(run, subject(run)));

  const elements = (run: Run): Value[] => {
    const value = subject(run);
    run.budget.spend(6);
    if (Array.isArray(value)) return value;
    return isMap(value)
      ? keysOf(value, run.budget)
      : fail(`${kind}() needs a list or a map, not ${describeType(value)}`);
  };
  const matching = (run: Run) => elements(run).filter((element) => asCondition(first(enter(run, element))));
  if (kind === 'filter') return matching;
  if (kind === 'exists_one') return (run) => matching(run).length === 1;
  if (kind === 'map' && second) return (run) => matching(run).map((element) => second(enter(run, element)));
  if (kind === 'map') return (run) => elements(run).map((element) => first(enter(run, element)));
  const test = (element: Value, run: Run) => first(enter(run, element));
  return (run) => decide(kind === 'exists', elements(run), test, run);
}
