/** Decides whether an operator's two texts are only text, or times and durations that were stored as text. */
import { fail } from './budget.ts';
import type { Run, Scope } from './scope.ts';
import { type Node, operandsOf } from './syntax.ts';
import { isWrittenAsText, type StoredTimes, type TimePaths, timePathsIn } from './time-paths.ts';
import { durationIn, isStoredDuration } from './time-text.ts';

/**
 * - `written`: the expression itself shows that an operand is text.
 * - `stored`: an operand comes from where the plan keeps a time or a duration.
 * - `exchanged`: an operand may come from another plan, and nothing tells what it was there.
 * - `given`: both are text from callers or consumers.
 */
export type Origin = 'written' | 'stored' | 'exchanged' | 'given';

/** Belongs to one operator. It is asked only about text that resembles a time, so most plans are never analysed. */
export type OriginOf = (scope: Scope) => Origin;

/** Gives each operator of one expression its `OriginOf`. Plans share compiled expressions, so each has its own answer. */
export function originsIn(root: Node): (operator: Node) => OriginOf {
  let byPlan: WeakMap<StoredTimes, Map<Node, TimePaths>> | undefined;
  const pathsIn = (stored: StoredTimes) => {
    byPlan ??= new WeakMap();
    const paths = byPlan.get(stored) ?? timePathsIn(root, stored);
    byPlan.set(stored, paths);
    return paths;
  };
  return (operator) => {
    const operands = operandsOf(operator);
    let isWritten: boolean | undefined;
    return ({ timeSources }) => {
      isWritten ??= operands.some(isWrittenAsText);
      if (isWritten) return 'written';
      if (!timeSources) return 'given';
      const { stored, exchangesData } = timeSources();
      if (operands.some((operand) => pathsIn(stored).has(operand))) return 'stored';
      return exchangesData ? 'exchanged' : 'given';
    };
  };
}

/** Fails if the texts may be another plan's durations, and `differs` says that the answer depends on whether they are. */
export function refuseIfAmbiguous(left: string, right: string, run: Run, differs: (order: number) => boolean): void {
  if (!isStoredDuration(left) && !isStoredDuration(right)) return;
  const [first, second] = [durationIn(left, run.budget), durationIn(right, run.budget)];
  if (first && second && differs(Math.sign(first.ms - second.ms))) {
    fail('its operands may be text, or durations from another plan; put one in duration() or in string()');
  }
}
