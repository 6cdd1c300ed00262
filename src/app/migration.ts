/** What is settled about a migration before any pipeline is asked. */
import { requireUuid } from '../api/fields.ts';
import { Refusal } from '../common/errors.ts';
import { didYouMean, quote } from '../common/suggest.ts';
import type { StateMap } from '../engine/operator/migrate.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { unknownPlan } from '../rules/plans.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';

/** The version that was asked for, or else the plan's newest that is not deprecated. */
export async function targetOf(
  plans: PlanCatalog,
  planId: string | undefined,
  readPlanName: () => Promise<string>,
): Promise<CompiledPlan> {
  const ref = planId === undefined ? { name: await readPlanName() } : { id: requireUuid('plan', planId) };
  const [resolved = unknownPlan(ref)] = await plans.resolve([ref]);
  if (resolved instanceof Refusal) throw resolved;
  if (!resolved.refusal) return plans.get(resolved.id);
  const message =
    planId === undefined
      ? `Every version of ${quote(resolved.name)} is deprecated. Register one to migrate to.`
      : 'That version is deprecated. Migrate to a live one.';
  throw new Refusal('PLAN_DEPRECATED', message);
}

/** Over many pipelines, a slip of the pen is better told once. */
export function assertStateMapFits({ states }: CompiledPlan, stateMap: StateMap = {}): void {
  for (const [from, to] of Object.entries(stateMap)) {
    if (states.has(to)) continue;
    const message = `stateMap leads ${quote(from)} to ${quote(to)}, which the new version lacks.`;
    throw new Refusal('BAD_REQUEST', message + didYouMean(to, states.keys()));
  }
}
