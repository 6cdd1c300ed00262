/** A plan indexed by state, so that a decision costs the same whatever the plan's size. */

import { own } from '../common/json.ts';
import { markLoops, stepResultsOf } from './loops.ts';
import { declaredMarks, type Marks, marksAt, marksGivenToChild, mergeAll } from './marks.ts';
import type { Action, Item, PlanDefinition, StateDefinition } from './schema.ts';
import { INITIAL_STATE, sourcesOf } from './sources.ts';

/** The items that one trigger may take, in the plan's order. */
interface TimerItems {
  on: { after: string } | { at: string };
  items: Item[];
}
interface SignalItems {
  on: { signal: string; key?: string };
  items: SignalItem[];
}
export type SignalItem = Item & Pick<SignalItems, 'on'>;

export const isSignalItem = (item: Item): item is SignalItem => typeof item.on === 'object' && 'signal' in item.on;

export interface CompiledState extends StateDefinition {
  name: string;
  /** No item leaves it, so entering it ends the pipeline. */
  isFinal: boolean;
  /** Whether the tasks that enter it are awaited. */
  awaitsTasks: boolean;
  /** A pipeline may come back to it. */
  isInLoop: boolean;
  /** Items that a shift request takes, by the state that they lead to. */
  manual: Map<string, Item>;
  done: Item[];
  failed: Item[];
  /** Keyed by the trigger's text, which stays the same from one version of a plan to the next. */
  timers: Map<string, TimerItems>;
  signals: Map<string, SignalItems>;
}

export interface CompiledPlan {
  id: string;
  name: string;
  definition: PlanDefinition;
  states: Map<string, CompiledState>;
  /** The items of all states that listen for each signal. */
  signals: Map<string, SignalItem[]>;
  sensitive?: Marks;
  /** The results of the steps, in a plan with a loop. */
  stepResults: Map<string, 'own' | 'shared'>;
  /** Whether it can matter in which round a step's result was written. */
  tracksRounds: boolean;
}

export function compilePlan(id: string, name: string, definition: PlanDefinition): CompiledPlan {
  const states = new Map<string, CompiledState>();
  const stateNamed = (stateName: string) =>
    getOrAdd(states, stateName, () => ({
      ...own(definition.states, stateName),
      name: stateName,
      isFinal: true,
      awaitsTasks: false,
      isInLoop: false,
      manual: new Map(),
      done: [],
      failed: [],
      timers: new Map(),
      signals: new Map(),
    }));

  stateNamed(INITIAL_STATE);
  for (const item of definition.items) {
    for (const source of sourcesOf(item)) addItem(stateNamed(source), item);
    if (item.stateName !== undefined) stateNamed(item.stateName);
  }
  const signals: CompiledPlan['signals'] = new Map();
  for (const item of definition.items.filter(isSignalItem)) getOrAdd(signals, item.on.signal, () => []).push(item);
  markLoops(states, definition.items);
  const hasLoop = [...states.values()].some(({ isInLoop }) => isInLoop);
  const stepResults = stepResultsOf(hasLoop ? definition.items : [], stepNamesOf);
  const tracksRounds =
    hasLoop &&
    ([...stepResults.values()].includes('shared') || actionsOf(definition).some(({ compensate }) => compensate));
  return { id, name, definition, states, signals, sensitive: sensitiveIn(definition), stepResults, tracksRounds };
}

/** A shift request's result goes under the name of the state that it asks for. */
function stepNamesOf({ on, stateName, itemActions = [] }: Item): string[] {
  const names = itemActions.filter(({ emit }) => emit === undefined).map(resultNameOf);
  return on === undefined && stateName !== undefined ? [...names, stateName] : names;
}

/** The actions that a state waits for, if it awaits tasks at all. */
export function attachedTo(item: Item): Action[] {
  return item.itemActions?.filter((action) => !action.detached && action.emit === undefined) ?? [];
}

/** What the plan lists, and what it gives to an inline child that lists it. */
function sensitiveIn(definition: PlanDefinition): Marks | undefined {
  const given = actionsOf(definition).map((action) => {
    const child = inlinePlanOf(action);
    return child && marksGivenToChild(definition, action, marksAt(sensitiveIn(child), 'params'));
  });
  return mergeAll([declaredMarks(definition.sensitive ?? []), ...given]);
}

function addItem(state: CompiledState, item: Item): void {
  const { on, stateName } = item;
  if (stateName !== undefined) state.isFinal = false;
  if (on === undefined) {
    if (stateName !== undefined) getOrAdd(state.manual, stateName, () => item);
  } else if (typeof on === 'string') {
    state[on].push(item);
    state.awaitsTasks = true;
  } else if ('signal' in on) {
    getOrAdd(state.signals, JSON.stringify([on.signal, on.key]), () => ({ on, items: [] })).items.push(
      item as SignalItem,
    );
  } else {
    const key = 'after' in on ? `after ${on.after}` : `at ${on.at}`;
    getOrAdd(state.timers, key, () => ({ on, items: [] })).items.push(item);
  }
}

function getOrAdd<Value>(map: Map<string, Value>, key: string, create: () => NoInfer<Value>): Value {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

export function itemsEntering({ definition }: CompiledPlan, state: string): Item[] {
  return definition.items.filter(({ stateName }) => stateName === state);
}

export const stepsOf = (items: Item[]) => [...new Set(items.flatMap(attachedTo).map(resultNameOf))];

/** Without their compensations, and without those of inline child plans. */
export function actionsOf({ items, onFailure = [] }: PlanDefinition): Action[] {
  return [...items.flatMap((item) => item.itemActions ?? []), ...onFailure];
}

export function inlinePlanOf(action: Action): PlanDefinition | undefined {
  return typeof action.plan === 'object' ? action.plan : action.planDefinition;
}

/** The action's key in `results`. It holds `${…}` where it falls back on a computed address or plan. */
export function resultNameOf(action: Action): string {
  return action.name ?? action.addressName ?? action.emit ?? (typeof action.plan === 'string' ? action.plan : 'child');
}

/** Whether a person decides in this state. */
export function hasForm(state: CompiledState | undefined): boolean {
  return [...(state?.manual.values() ?? [])].some((item) => item.form !== undefined);
}
