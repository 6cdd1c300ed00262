/** Finds cycles that never wait, and cycles that collect ever more work to undo. */
import { MAX_AUTOMATIC_ITEMS } from '../../common/model/limits.ts';
import { quote, quoteAll } from '../../common/text/suggest.ts';
import {
  actionsOf,
  type CompiledAction,
  type CompiledItem,
  type CompiledState,
  inlinePlanOf,
  isSignalItem,
  resultNameOf,
} from '../compile.ts';
import type { Action } from '../schema.ts';
import { INITIAL_STATE } from '../sources.ts';
import type { CheckedPlan } from './context.ts';
import type { Flow } from './flow.ts';

/** Cycles of `done` items that start no awaited task. */
export function checkCycles(flow: Flow): void {
  const { plan, routes, shadows } = flow;
  const { check, findings } = plan;
  const immediate = (state: CompiledState) =>
    state.done.filter(
      (item) => item.stateName && plan.awaitedBy(item).length === 0 && !shadows.get(state.name)?.has(item),
    );
  const mayChangeEachRound = (item: CompiledItem) =>
    check
      .guardOf(item)
      ?.reads.some(({ path, isGuarded }) => isGuarded || (path[0] !== 'params' && path[0] !== 'pipeline'));

  const report =
    (code: 'BUSY_CYCLE' | 'CYCLE_MAY_SPIN', problem: string) => (item: CompiledItem, cycle: () => string[]) => {
      if (!findings.hasRoomFor(code)) return;
      const states = cycle();
      const message = `The cycle through ${quoteAll(states)} ${problem}, so the pipeline is stuck after ${MAX_AUTOMATIC_ITEMS} items. Await an action, use "on": {"after": …}, or leave by a guard on "visits".`;
      const lead = routes.example(flow.pointsOf(states[0] as string).entered);
      findings.add(code, plan.pathOf(item), message, [...lead, ...states.slice(1), states[0] as string]);
    };
  findCycles(flow, (state) => (forcedItem(plan, state) ? immediate(state) : []), report('BUSY_CYCLE', 'never waits'));
  if (findings.errors.some(({ code }) => code === 'BUSY_CYCLE')) return;
  findCycles(
    flow,
    (state) => (state.done.some(mayChangeEachRound) ? [] : immediate(state)),
    report('CYCLE_MAY_SPIN', 'never waits, and its guards give the same answer on every lap'),
  );
}

/** The item that is always taken when the state is done. With signals there is none, since one could come first. */
function forcedItem({ check }: CheckedPlan, { done: [first], signals }: CompiledState): CompiledItem | undefined {
  return first && !check.guardOf(first) && signals.size === 0 ? first : undefined;
}

/** Finds a plan that starts itself at once. Each round is a new pipeline, so no limit on automatic items stops it. */
export function checkSelfStart(plan: CheckedPlan, name: string): void {
  const alwaysStartsSelf = (action: CompiledAction) =>
    action.kind === 'child' && action.planName === name && !action.planVersion && isUnconditional(action);
  const isUnconditional = (action: Action) => !plan.check.guardOf(action) && !action.forEach;
  const route = new Set<string>();
  for (let state = plan.states.get(INITIAL_STATE); state && !route.has(state.name); ) {
    route.add(state.name);
    const item = forcedItem(plan, state);
    if (!item) return;
    const index = item.actions.findIndex(alwaysStartsSelf);
    if (index >= 0) {
      const message = `Each pipeline starts this plan again at once, without end. Await an action first, use "on": {"after": …}, or add a guard.`;
      plan.findings.add('CYCLE_MAY_SPIN', plan.pathOf(item, 'itemActions', index), message, [...route]);
      return;
    }
    state = plan.awaitedBy(item).length === 0 ? plan.targetOf(item) : undefined;
  }
}

function hasUndo(action: Action): boolean {
  const child = !action.detached && inlinePlanOf(action);
  return action.compensate !== undefined || Boolean(child && actionsOf(child).some(hasUndo));
}

/** Without a `commit` on the way round, a failure in one round undoes all the rounds before it. */
export function checkUndoInCycles(flow: Flow): void {
  const { plan, routes } = flow;
  const { items } = plan;
  // A cycle through a `failed` item is a retry, whose earlier rounds should indeed be undone. So it ends the search
  // too.
  const until = items.filter(({ commit, on }) => commit || on === 'failed').map((item) => flow.at(item).offered);
  const spreads = items
    .filter((item) => !item.commit && item.actions.some(hasUndo) && flow.at(item).sent.rank >= 0)
    .filter((item) => plan.targetOf(item)?.isInLoop ?? isSignalItem(item))
    .map((item) => ({ item, from: [flow.at(item).sent], until }));
  routes.spread(spreads, ({ item }, reaches) => {
    // An item that stays in its state is taken again by each signal.
    if (item.stateName !== undefined && !reaches(flow.at(item).offered)) return;
    for (const [index, action] of item.actions.entries()) {
      if (!hasUndo(action) || !plan.findings.hasRoomFor('UNDO_IN_CYCLE')) continue;
      const message = `${quote(resultNameOf(action))} can run round after round, and a failure or a cancel undoes every round. If a finished round should stand, put "commit": true on the item that ends it.`;
      const example = routes.example(flow.at(item).sent);
      plan.findings.add('UNDO_IN_CYCLE', plan.pathOf(item, 'itemActions', index), message, example);
    }
  });
}

/** A depth-first search that calls `found` with each item that closes a cycle. */
function findCycles(
  flow: Flow,
  exitsOf: (state: CompiledState) => CompiledItem[],
  found: (closing: CompiledItem, cycle: () => string[]) => void,
): void {
  const depths = new Map<CompiledState, number | 'finished'>();
  const stack: { state: CompiledState; exits: CompiledItem[] }[] = [];
  const open = (state: CompiledState) => depths.set(state, stack.push({ state, exits: exitsOf(state) }) - 1);
  for (const root of flow.plan.states.values()) {
    if (depths.has(root) || flow.pointsOf(root.name).entered.rank < 0) continue;
    open(root);
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const item = top.exits.pop();
      if (!item) {
        depths.set(top.state, 'finished');
        stack.pop();
        continue;
      }
      const target = flow.plan.targetOf(item) as CompiledState;
      const depth = depths.get(target);
      if (depth === undefined) open(target);
      else if (depth !== 'finished') found(item, () => stack.slice(depth).map(({ state }) => state.name));
    }
  }
}
