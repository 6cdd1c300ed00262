import type { PlanDefinition } from '../schema.ts';
import { checkActions } from './actions.ts';
import { checkWorksWithoutBroker } from './broker.ts';
import { checkChoices, findShadows } from './choices.ts';
import { checkConflicts } from './conflicts.ts';
import { CheckContext, CheckedPlan } from './context.ts';
import { checkCycles, checkSelfStart, checkUndoInCycles } from './cycles.ts';
import { checkData } from './data.ts';
import { checkFields } from './fields.ts';
import type { Finding } from './findings.ts';
import { Flow } from './flow.ts';
import { checkReach, checkStart, checkUndo } from './reach.ts';
import { checkSensitive } from './sensitive.ts';
import { checkToolName, checkTriggers } from './triggers.ts';
import { collectUses } from './uses.ts';

export type { Finding } from './findings.ts';

/** Paths start inside the definition, as in `items[0].when`. Registering also checks the plan's `name`. */
export function checkPlan(
  definition: PlanDefinition,
  name?: string,
  { hasBroker = true } = {},
): { errors: Finding[]; warnings: Finding[] } {
  const check = new CheckContext();
  const root = new CheckedPlan(definition, '', check);
  const plans = [root];
  for (const plan of plans) {
    checkOne(plan);
    if (!hasBroker) checkWorksWithoutBroker(plan);
    for (const child of plan.children()) plans.push(child);
  }
  if (name !== undefined) checkSelfStart(root, name);
  if (definition.mcp && name !== undefined) checkToolName(name, check.findings);
  if (check.routeSteps <= 0) {
    const message =
      'The plan is too large to follow every param and result along its routes. Split it into child plans.';
    check.findings.add('PARTLY_CHECKED', 'items', message);
  }
  return { errors: check.findings.errors, warnings: check.findings.warnings };
}

function checkOne(plan: CheckedPlan): void {
  const starts = checkStart(plan);
  const shadows = findShadows(plan);
  const flow = new Flow(plan, shadows);
  const uses = collectUses(plan, flow);
  checkFields(plan);
  checkTriggers(plan);
  checkSensitive(plan);
  checkActions(plan, new Set(plan.hasOnlyManualShifts ? [] : uses.results.keys()));
  checkChoices(plan, shadows);
  if (!starts) return;
  checkReach(flow);
  checkCycles(flow);
  checkUndo(flow);
  checkUndoInCycles(flow);
  checkData(flow, uses);
  checkConflicts(flow);
}
