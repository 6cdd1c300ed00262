/** How the items that leave one state get in each other's way. */
import { parseDuration } from '../../common/duration.ts';
import { quote } from '../../common/suggest.ts';
import type { CompiledItem, CompiledState } from '../compile.ts';
import { INITIAL_STATE, sourcesOf } from '../sources.ts';
import { rivalGroups, type Subject } from './context.ts';

/** For each state, the items that can never be taken from it, and the item that is taken in their place. */
export type Shadows = Map<string, Map<CompiledItem, CompiledItem>>;

export function findShadows(plan: Subject): Shadows {
  const shadows: Shadows = new Map();
  for (const state of plan.states.values()) {
    const hidden = new Map<CompiledItem, CompiledItem>();
    for (const rivals of rivalGroups(state)) if (rivals.length > 1) hideRivals(plan, rivals, hidden);
    if (state.timers.size > 1) hideLateTimers(plan, state, hidden);
    if (hidden.size > 0) shadows.set(state.name, hidden);
  }
  return shadows;
}

function hideRivals(plan: Subject, rivals: CompiledItem[], hidden: Map<CompiledItem, CompiledItem>): void {
  const byGuard = new Map<string, CompiledItem>();
  let catchAll: CompiledItem | undefined;
  for (const item of rivals) {
    const guard = plan.check.guardOf(item);
    const key = `${guard?.wanted} ${guard?.question}`;
    const winner = catchAll ?? byGuard.get(key);
    if (winner) hidden.set(item, winner);
    else if (guard) byGuard.set(key, item);
    else catchAll = item;
  }
}

function hideLateTimers(plan: Subject, state: CompiledState, hidden: Map<CompiledItem, CompiledItem>): void {
  const timers = [...state.timers.values()]
    .flatMap(({ on, items }) => {
      const ms = 'after' in on ? parseDuration(on.after) : undefined;
      return ms === undefined ? [] : [{ ms, items }];
    })
    .sort((left, right) => left.ms - right.ms);
  const leaving = timers.find(({ items }) => plan.check.coversAllCases(items) && items.every((item) => item.stateName));
  if (!leaving) return;
  for (const item of timers.flatMap(({ ms, items }) => (ms > leaving.ms ? items : [])))
    hidden.set(item, leaving.items[0] as CompiledItem);
}

export function checkChoices(plan: Subject, shadows: Shadows): void {
  const enteredWithTasks = new Set(
    plan.items.filter((item) => plan.awaitedBy(item).length > 0).map((item) => item.stateName),
  );
  const passedAtOnce = new Set<string>();
  for (const state of plan.states.values()) {
    const alwaysLeaves = plan.check.coversAllCases(state.done) && state.done.every((item) => item.stateName);
    if (alwaysLeaves && !enteredWithTasks.has(state.name)) passedAtOnce.add(state.name);
    checkFallback(plan, state);
  }

  for (const item of plan.items) {
    const sources = sourcesOf(item);
    const [first = ''] = sources;
    if (item.on === undefined) checkDuplicate(plan, item, sources);
    // An item for several states may be meant as their default.
    const winner = sources.every((source) => shadows.get(source)?.has(item)) && shadows.get(first)?.get(item);
    // A waiting signal, or init's `toState`, comes before `done`.
    const mayComeFirst = item.on ? typeof item.on === 'object' && 'signal' in item.on : sources.includes(INITIAL_STATE);
    if (winner) {
      const message = `This item is never taken, because ${plan.pathOf(winner)} always comes first. Reorder them, or give that one a "when" of its own.`;
      plan.findings.add('SHADOWED_ITEM', plan.pathOf(item), message);
    } else if (item.on !== 'done' && !mayComeFirst && sources.every((source) => passedAtOnce.has(source))) {
      const message = `This item is never taken: ${quote(first)} has no tasks to await, so "on": "done" leaves it at once. Guard or remove that item.`;
      plan.findings.add('SHADOWED_ITEM', plan.pathOf(item), message);
    }
  }
}

function checkDuplicate(plan: Subject, item: CompiledItem, sources: string[]): void {
  for (const source of sources) {
    const first = plan.states.get(source)?.manual.get(item.stateName ?? '');
    if (!first || first === item) continue;
    const message = `${plan.pathOf(first)} already takes a shift from ${quote(source)} to ${quote(item.stateName ?? '')}. Merge the two, or lead one to another state.`;
    plan.findings.add('DUPLICATE_TRANSITION', plan.pathOf(item), message);
    return;
  }
}

function checkFallback(plan: Subject, state: CompiledState): void {
  const last = state.done.at(-1);
  if (!last || state.isFinal || plan.check.coversAllCases(state.done) || state.manual.size > 0) return;
  if (
    rivalGroups(state)
      .slice(2)
      .some((items) => items.some((item) => item.stateName))
  )
    return;
  const message = `If no guard holds when ${quote(state.name)} is done, the pipeline is stuck. Add a last "on": "done" item with no "when".`;
  plan.findings.add('NO_FALLBACK', plan.pathOf(last, 'when'), message);
}
