import { eq } from 'drizzle-orm';
import { Refusal } from '../../common/errors.ts';
import { claimIdempotencyKey } from '../coordination/claim-idempotency-key.ts';
import type { IdempotencyRecord } from '../coordination/idempotency.ts';
import type { Database } from '../database/index.ts';
import { findPlan, type PlanRow } from '../queries/plans.ts';
import { plans } from '../schema/index.ts';
import { unknownPlan } from './resolve.ts';
import { lockPlanName, syncPlanTriggers } from './triggers.ts';

export function deprecatePlan(database: Database, id: string, idempotencyRecord?: IdempotencyRecord): Promise<PlanRow> {
  return database.transaction(async (tx) => {
    const plan = await findPlan(tx, id);
    if (!plan) throw unknownPlan({ id });
    if (plan.version === null) {
      throw new Refusal('BAD_REQUEST', 'This plan is written inside another. Deprecate the plan that holds it.');
    }
    await lockPlanName(tx, plan.name);
    if (idempotencyRecord) await claimIdempotencyKey(tx, idempotencyRecord, id);
    await tx.orm.update(plans).set({ isDeprecated: true }).where(eq(plans.id, id));
    await syncPlanTriggers(tx, plan.name);
    return { ...plan, isDeprecated: true };
  });
}
