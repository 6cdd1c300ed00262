/** A plan indexed by state, so that a decision costs the same whatever the plan's size. */

import { own } from '../common/json.ts';
import { markLoops, stepResultsOf } from './loops.ts';
import type { Action, Item, PlanDefinition, StateDefinition } from './schema.ts';
import { declaredPaths, mergeAll, pathsGivenToChild, type SensitivePaths, sensitiveAt } from './sensitive-paths.ts';
import { INITIAL_STATE, sourcesOf } from './sources.ts';

/** An action, tagged with where its work goes. The tag is never stored: plans and tasks keep what was written. */
export type CompiledAction = QueueAction | ChildAction | EmitAction;
export type QueueAction = Action & { kind: 'queue'; queueName: string; addressName: string };
export type ChildAction = Action & { kind: 'child' };
export type EmitAction = Action & { kind: 'emit'; emit: string };

export interface CompiledItem extends Omit<Item, 'itemActions'> {
  actions: CompiledAction[];
}

/** The items that one trigger may take, in the plan's order. */
interface TimerItems {
  on: { after: string } | { at: string };
  items: CompiledItem[];
}
interface SignalItems {
  on: { signal: string; key?: string };
  items: SignalItem[];
}
export type SignalItem = CompiledItem & Pick<SignalItems, 'on'>;

export const isSignalItem = (item: CompiledItem): item is SignalItem =>
  typeof item.on === 'object' && 'signal' in item.on;

export interface CompiledState extends StateDefinition {
  name: string;
  /** No item leaves it, so entering it ends the pipeline. */
  isFinal: boolean;
  /** Whether the tasks that enter it are awaited. */
  awaitsTasks: boolean;
  /** A pipeline may come back to it. */
  isInLoop: boolean;
  /** Items that a shift request takes, by the state that they lead to. */
  manual: Map<string, CompiledItem>;
  done: CompiledItem[];
  failed: CompiledItem[];
  /** Keyed by the trigger's text, which stays the same from one version of a plan to the next. */
  timers: Map<string, TimerItems>;
  signals: Map<string, SignalItems>;
}

export interface CompiledPlan {
  id: string;
  name: string;
  definition: PlanDefinition;
  items: CompiledItem[];
  onFailure: CompiledAction[];
  /** Those of its items, and then `onFailure`. */
  actions: CompiledAction[];
  states: Map<string, CompiledState>;
  /** The items of all states that listen for each signal. */
  signals: Map<string, SignalItem[]>;
  sensitive?: SensitivePaths;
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

  const items = definition.items.map(compileItem);
  const onFailure = (definition.onFailure ?? []).map(compileAction);
  const actions = [...items.flatMap((item) => item.actions), ...onFailure];

  stateNamed(INITIAL_STATE);
  for (const item of items) {
    for (const source of sourcesOf(item)) addItem(stateNamed(source), item);
    if (item.stateName !== undefined) stateNamed(item.stateName);
  }
  const signals: CompiledPlan['signals'] = new Map();
  for (const item of items.filter(isSignalItem)) getOrAdd(signals, item.on.signal, () => []).push(item);
  markLoops(states, items);
  const hasLoop = [...states.values()].some(({ isInLoop }) => isInLoop);
  const stepResults = stepResultsOf(hasLoop ? items : [], stepNamesOf);
  const tracksRounds =
    hasLoop && ([...stepResults.values()].includes('shared') || actions.some(({ compensate }) => compensate));
  const sensitive = sensitiveIn(definition);
  return { id, name, definition, items, onFailure, actions, states, signals, sensitive, stepResults, tracksRounds };
}

function compileItem({ itemActions = [], ...item }: Item): CompiledItem {
  return { ...item, actions: itemActions.map(compileAction) };
}

/** The schema lets an action have the fields of only one kind. */
export function compileAction(action: Action): CompiledAction {
  const { emit, queueName, addressName } = action;
  if (emit !== undefined) return { ...action, kind: 'emit', emit };
  if (queueName !== undefined && addressName !== undefined) return { ...action, kind: 'queue', queueName, addressName };
  return { ...action, kind: 'child' };
}

/** A shift request's result goes under the name of the state that it asks for. */
function stepNamesOf({ on, stateName, actions }: CompiledItem): string[] {
  const names = actions.filter(({ kind }) => kind !== 'emit').map(resultNameOf);
  return on === undefined && stateName !== undefined ? [...names, stateName] : names;
}

/** The actions that a state waits for, if it awaits tasks at all. */
export function attachedTo(item: CompiledItem): CompiledAction[] {
  return item.actions.filter((action) => !action.detached && action.kind !== 'emit');
}

/** What the plan lists, and what it gives to an inline child that lists it. */
function sensitiveIn(definition: PlanDefinition): SensitivePaths | undefined {
  const given = actionsOf(definition).map((action) => {
    const child = inlinePlanOf(action);
    return child && pathsGivenToChild(definition, action, sensitiveAt(sensitiveIn(child), 'params'));
  });
  return mergeAll([declaredPaths(definition.sensitive ?? []), ...given]);
}

function addItem(state: CompiledState, item: CompiledItem): void {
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

export function itemsEntering({ items }: CompiledPlan, state: string): CompiledItem[] {
  return items.filter(({ stateName }) => stateName === state);
}

export const stepsOf = (items: CompiledItem[]) => [...new Set(items.flatMap(attachedTo).map(resultNameOf))];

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
