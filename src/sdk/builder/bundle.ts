import { jsonEquals } from '../../common/json/canonical.ts';
import type { Json } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import type { Handlers, TaskHandler } from '../consumer/handler.ts';
import { listHandlers } from '../consumer/handler.ts';
import { PlanError } from './graph.ts';
import type { Plan, RegisterBody } from './plan.ts';

export type AnyPlan = Plan | RegisterBody;

/** For telling plans from a module's other exports. */
export const isPlan = (value: unknown): value is AnyPlan =>
  'planDefinition' in Object(value) || ('chain' in Object(value) && 'toJSON' in Object(value));

interface Bundle {
  /** Each child before the plans that start it. */
  bodies: RegisterBody[];
  handlers: TaskHandler[];
}

/** Everything that some plans need in order to run. */
export function bundle(plans: readonly AnyPlan[], handlers: Handlers = []): Bundle {
  const bodies = new Map<string, RegisterBody>();
  const inline: TaskHandler[] = [];
  const seen = new Set<AnyPlan>();
  const visit = (plan: AnyPlan) => {
    if (seen.has(plan)) return;
    seen.add(plan);
    const isBuilt = 'definition' in plan;
    if (isBuilt) plan.children.forEach(visit);
    const body = isBuilt ? plan.toJSON() : plan;
    const sameName = bodies.get(body.name);
    if (!sameName) {
      bodies.set(body.name, body);
      if (isBuilt) inline.push(...plan.handlers);
    } else if (!jsonEquals(sameName.planDefinition as unknown as Json, body.planDefinition as unknown as Json)) {
      // Each deploy would make two new versions, and the second would hide the first.
      throw new PlanError(`Two different plans are named ${quote(body.name)}.`);
    }
  };
  plans.forEach(visit);
  return { bodies: [...bodies.values()], handlers: [...inline, ...listHandlers(handlers)] };
}
