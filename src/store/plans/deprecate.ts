import { eq } from 'drizzle-orm';
import { Refusal } from '../../common/errors.ts';
import { claimReceipt } from '../coordination/claim-receipt.ts';
import type { Receipt } from '../coordination/receipts.ts';
import type { Database } from '../database/index.ts';
import { findPlan, type PlanRow } from '../queries/plans.ts';
import { plans } from '../schema/index.ts';
import { lockPlanName, syncEntrances } from './entrances.ts';
import { unknownPlan } from './resolve.ts';

export function deprecatePlan(database: Database, id: string, receipt?: Receipt): Promise<PlanRow> {
  return database.transaction(async (tx) => {
    const plan = await findPlan(tx, id);
    if (!plan) throw unknownPlan({ id });
    if (plan.version === null) {
      throw new Refusal('BAD_REQUEST', 'This plan is written inside another. Deprecate the plan that holds it.');
    }
    await lockPlanName(tx, plan.name);
    if (receipt) await claimReceipt(tx, receipt, id);
    await tx.orm.update(plans).set({ isDeprecated: true }).where(eq(plans.id, id));
    await syncEntrances(tx, plan.name);
    return { ...plan, isDeprecated: true };
  });
}
