/** Finds items that are never taken because another item that leaves the same state always comes first. */

import { quote } from '../../common/text/suggest.ts';
import { parseDuration } from '../../common/time/duration.ts';
import { type CompiledItem, type CompiledState, isSignalItem } from '../compile.ts';
import { INITIAL_STATE, sourcesOf } from '../sources.ts';
import { type CheckedPlan, competingGroups } from './context.ts';

/** For each state, the items that can never be taken from it, and the item that is taken in their place. */
export type Shadows = Map<string, Map<CompiledItem, CompiledItem>>;

export function findShadows(plan: CheckedPlan): Shadows {
  const shadows: Shadows = new Map();
  for (const state of plan.states.values()) {
    const shadowed = new Map<CompiledItem, CompiledItem>();
    for (const competitors of competingGroups(state))
      if (competitors.length > 1) shadowCompetitors(plan, competitors, shadowed);
    if (state.timers.size > 1) shadowLateTimers(plan, state, shadowed);
    if (shadowed.size > 0) shadows.set(state.name, shadowed);
  }
  return shadows;
}

function shadowCompetitors(
  plan: CheckedPlan,
  competitors: CompiledItem[],
  shadowed: Map<CompiledItem, CompiledItem>,
): void {
  const byGuard = new Map<string, CompiledItem>();
  let catchAll: CompiledItem | undefined;
  for (const item of competitors) {
    const key = plan.check.guardKey(item);
    const winner = catchAll ?? byGuard.get(key);
    if (winner) shadowed.set(item, winner);
    else if (plan.check.guardOf(item)) byGuard.set(key, item);
    else catchAll = item;
  }
}

function shadowLateTimers(plan: CheckedPlan, state: CompiledState, shadowed: Map<CompiledItem, CompiledItem>): void {
  const timers = [...state.timers.values()]
    .flatMap(({ on, items }) => {
      const ms = 'after' in on ? parseDuration(on.after) : undefined;
      return ms === undefined ? [] : [{ ms, items }];
    })
    .sort((left, right) => left.ms - right.ms);
  const leaving = timers.find(({ items }) => alwaysLeave(plan, items));
  if (!leaving) return;
  for (const item of timers.flatMap(({ ms, items }) => (ms > leaving.ms ? items : [])))
    shadowed.set(item, leaving.items[0] as CompiledItem);
}

/** Whether one of these competing items is always taken, and always leads to another state. */
function alwaysLeave(plan: CheckedPlan, items: CompiledItem[]): boolean {
  return plan.check.coversAllCases(items) && items.every((item) => item.stateName);
}

export function checkChoices(plan: CheckedPlan, shadows: Shadows): void {
  const enteredWithTasks = new Set(
    plan.items.filter((item) => plan.awaitedBy(item).length > 0).map((item) => item.stateName),
  );
  const passedAtOnce = new Set<string>();
  for (const state of plan.states.values()) {
    if (alwaysLeave(plan, state.done) && !enteredWithTasks.has(state.name)) passedAtOnce.add(state.name);
    checkFallback(plan, state);
  }

  for (const item of plan.items) {
    const sources = sourcesOf(item);
    const [first = ''] = sources;
    if (item.on === undefined) checkDuplicate(plan, item, sources);
    // An item with several source states may be meant as their default, so it is reported only if it is shadowed in
    // all.
    const winner = sources.every((source) => shadows.get(source)?.has(item)) && shadows.get(first)?.get(item);
    // A waiting signal, or init's `toState`, comes before `done`.
    const mayComeFirst = item.on ? isSignalItem(item) : sources.includes(INITIAL_STATE);
    if (winner) {
      const message = `This item is never taken, because ${plan.pathOf(winner)} always comes first. Reorder them, or give that one a "when" of its own.`;
      plan.findings.add('SHADOWED_ITEM', plan.pathOf(item), message);
    } else if (item.on !== 'done' && !mayComeFirst && sources.every((source) => passedAtOnce.has(source))) {
      const message = `This item is never taken: ${quote(first)} has no tasks to await, so "on": "done" leaves it at once. Guard or remove that item.`;
      plan.findings.add('SHADOWED_ITEM', plan.pathOf(item), message);
    }
  }
}

function checkDuplicate(plan: CheckedPlan, item: CompiledItem, sources: string[]): void {
  for (const source of sources) {
    const first = plan.states.get(source)?.manual.get(item.stateName ?? '');
    if (!first || first === item) continue;
    const message = `${plan.pathOf(first)} already takes a shift from ${quote(source)} to ${quote(item.stateName ?? '')}. Merge the two, or lead one to another state.`;
    plan.findings.add('DUPLICATE_TRANSITION', plan.pathOf(item), message);
    return;
  }
}

function checkFallback(plan: CheckedPlan, state: CompiledState): void {
  const last = state.done.at(-1);
  if (!last || state.isFinal || plan.check.coversAllCases(state.done) || state.manual.size > 0) return;
  const timersAndSignals = [...state.timers.values(), ...state.signals.values()];
  if (timersAndSignals.some(({ items }) => items.some((item) => item.stateName))) return;
  const message = `If no guard holds when ${quote(state.name)} is done, the pipeline is stuck. Add a last "on": "done" item with no "when".`;
  plan.findings.add('NO_FALLBACK', plan.pathOf(last, 'when'), message);
}
