/** Checks that a plan starts, that each state can be reached and can end, and that failures can be undone. */
import { closestName, quote } from '../../common/text/suggest.ts';
import { type CompiledItem, resultNameOf } from '../compile.ts';
import { INITIAL_STATE, sourcesOf } from '../sources.ts';
import type { CheckedPlan } from './context.ts';
import type { Flow } from './flow.ts';

export function checkStart(plan: CheckedPlan): boolean {
  if (!plan.states.get(INITIAL_STATE)?.isFinal) return true;
  const others = [...plan.states.keys()].filter((name) => name !== INITIAL_STATE);
  const similar = closestName(INITIAL_STATE, others);
  const hint = similar === undefined ? '' : ` Should ${quote(similar)} be "INIT"?`;
  const message = `Nothing leaves INIT, where every pipeline starts. Add an item with "fromState": "INIT".${hint}`;
  plan.findings.add('NO_START', plan.path('items'), message);
  return false;
}

export function checkReach(flow: Flow): void {
  const { plan, routes } = flow;
  const isReached = (name: string) => flow.pointsOf(name).entered.rank >= 0;
  const reached = [...plan.states.values()].filter(({ name }) => isReached(name));
  const ends = reached.filter(({ isFinal }) => isFinal).map(({ name }) => name);
  const canEnd = routes.leadingTo(ends.map((name) => flow.pointsOf(name).entered));
  // A plan with only manual shifts may model a status that changes for ever, and a deadline ends any pipeline.
  const needsEnd = !plan.hasOnlyManualShifts && plan.definition.deadline === undefined;
  const seen = new Set<string>();

  const examine = (name: string, path: () => string) => {
    if (seen.size === seen.add(name).size) return;
    const points = flow.pointsOf(name);
    if (!isReached(name)) {
      if (!plan.findings.hasRoomFor('UNREACHABLE_STATE')) return;
      const message = `No route from INIT leads to ${quote(name)}. Add an item that enters it, or remove it.`;
      plan.findings.add('UNREACHABLE_STATE', path(), message + plan.findings.hint(name, ends));
    } else if (
      needsEnd &&
      plan.findings.hasRoomFor('NO_END') &&
      !Object.values(points).some((point) => canEnd.has(point))
    ) {
      const message = `A pipeline in ${quote(name)} can never end. Add a way to a state that no item leaves, or a "deadline".`;
      plan.findings.add('NO_END', path(), message, routes.example(points.entered));
    }
  };
  for (const item of plan.items) {
    for (const source of sourcesOf(item)) examine(source, () => plan.pathOf(item, 'fromState'));
    if (item.stateName !== undefined) examine(item.stateName, () => plan.pathOf(item, 'stateName'));
  }
}

/** Whether taking the item may end in compensation. */
function canFail(plan: CheckedPlan, item: CompiledItem): boolean {
  const target = plan.targetOf(item);
  if (!target || target.isFinal) return target?.end === 'failed';
  return plan.awaitedBy(item).some(({ optional }) => !optional) && !plan.check.coversAllCases(target.failed);
}

export function checkUndo(flow: Flow): void {
  const { plan, routes } = flow;
  const { items } = plan;
  const irreversible = items.flatMap((item) =>
    item.actions.flatMap((action, index) =>
      action.idempotent === false && !action.compensate ? [{ item, action, index }] : [],
    ),
  );
  if (irreversible.length === 0 || plan.hasOnlyManualShifts) return;
  const beforeFailure = routes.leadingTo(items.filter((item) => canFail(plan, item)).map((item) => flow.at(item).sent));
  for (const { item, action, index } of irreversible) {
    const target = plan.targetOf(item);
    if (!target || flow.at(item).sent.rank < 0 || !plan.findings.hasRoomFor('NO_UNDO')) continue;
    // Only the items that follow a success count. The action's own failure or timeout is not a later step.
    const onward = target.done.length > 0 ? target.done : target.manual.values();
    const failsLater = Array.from(onward).some((next) => beforeFailure.has(flow.at(next).sent));
    const failsBeside =
      canFail(plan, item) && plan.awaitedBy(item).some((other) => other !== action && !other.optional);
    if (!failsLater && !failsBeside) continue;
    const message = `If another step fails after ${quote(resultNameOf(action))} has run, nothing undoes it. Add "compensate", or make it the last step.`;
    plan.findings.add('NO_UNDO', plan.pathOf(item, 'itemActions', index), message, routes.example(flow.at(item).sent));
  }
}
