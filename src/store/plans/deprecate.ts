import { eq } from 'drizzle-orm';
import { Refusal } from '../../common/model/errors.ts';
import type { RequestKey } from '../../rules/idempotency.ts';
import { unknownPlan } from '../../rules/plans.ts';
import { claimIdempotencyKey } from '../coordination/idempotency.ts';
import type { Database } from '../database/index.ts';
import { findPlan, type PlanRow } from '../queries/plans.ts';
import { plans } from '../schema/index.ts';
import { lockPlanName, syncPlanTriggers } from './sync-triggers.ts';

export function deprecatePlan(database: Database, id: string, requestKey?: RequestKey): Promise<PlanRow> {
  return database.transaction(async (tx) => {
    const plan = await findPlan(tx, id);
    if (!plan) throw unknownPlan({ id });
    if (plan.version === null) {
      throw new Refusal('BAD_REQUEST', 'This plan is written inside another. Deprecate the plan that holds it.');
    }
    await lockPlanName(tx, plan.name);
    if (requestKey) await claimIdempotencyKey(tx, requestKey, id);
    await tx.orm.update(plans).set({ isDeprecated: true }).where(eq(plans.id, id));
    await syncPlanTriggers(tx, plan.name);
    return { ...plan, isDeprecated: true };
  });
}
