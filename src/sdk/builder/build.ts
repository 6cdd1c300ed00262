import type { Json } from '../../common/json.ts';
import { quote } from '../../common/suggest.ts';
import type { TaskHandler } from '../consumer/handler.ts';
import type { Plan } from './plan.ts';

export const FINAL_STATE = 'COMPLETED';

/** A mistake in how a plan was put together. The message names the plan and the step. */
export class PlanError extends Error {
  override readonly name = 'PlanError';
}

/** What is gathered while one plan is compiled, its branches included. */
export class Build {
  readonly handlers: TaskHandler[] = [];
  readonly children = new Set<Plan>();
  output: Json | undefined;
  private readonly steps = new Set<string>();

  constructor(
    readonly planName: string,
    readonly sensitive: readonly string[] = [],
  ) {}

  /** Reserves a step's name, and returns its state: `holdStock` is `HOLD_STOCK`. */
  stateFor(step: string): string {
    if (this.steps.has(step)) throw new TypeError('Another step has this name. Each needs its own.');
    this.steps.add(step);
    const words = step.replace(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})/gu, ' ').match(/[\p{L}\p{M}\p{N}]+/gu);
    if (!words) throw new TypeError('A name needs a letter or a digit.');
    return words.join('_').toUpperCase();
  }

  /** One event may be emitted in several places. */
  stateForEvent(event: string): string {
    let step = `emit ${event}`;
    for (let count = 2; this.steps.has(step); count++) step = `emit ${event} ${count}`;
    return this.stateFor(step);
  }

  within<Result>(step: string, work: () => Result): Result {
    try {
      return work();
    } catch (cause) {
      if (cause instanceof PlanError) throw cause;
      const message = `Plan ${quote(this.planName)}, step ${quote(String(step))}: ${(cause as Error).message}`;
      throw new PlanError(message, { cause });
    }
  }
}
