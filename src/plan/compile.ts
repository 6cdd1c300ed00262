/** A plan indexed by state, so that a decision costs the same whatever the plan's size. */
import { own } from '../common/json/exact.ts';
import { isTemplated } from './expressions/template.ts';
import { addTo, getOrAdd } from './maps.ts';
import {
  type Action,
  type Destination,
  destinationOf,
  type Item,
  type PlanDefinition,
  type StateDefinition,
} from './schema.ts';
import { declaredPaths, mergeAll, pathsGivenToChild, type SensitivePaths, sensitiveAt } from './sensitive-paths.ts';
import { INITIAL_STATE, sourcesOf } from './sources.ts';
import { readsResults } from './undo-reads.ts';

/** An action, tagged with where its work goes. The tag is never stored: plans and tasks keep what was written. */
export type CompiledAction = Action & Destination;
export type QueueAction = Extract<CompiledAction, { kind: 'queue' }>;
export type ChildAction = Extract<CompiledAction, { kind: 'child' }>;
export type EmitAction = Extract<CompiledAction, { kind: 'emit' }>;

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
  /** In a plan with a loop: for each step's result, whether only that step writes it. Otherwise empty. */
  stepResults: Map<string, 'own' | 'shared'>;
  /** Whether it can matter in which round a step's result was written. */
  tracksRounds: boolean;
  /** The results of the steps that are in a loop. */
  loopResults: Set<string>;
  /** False in a plan without a loop, where that makes no difference. */
  hasUndoThatReadsResults: boolean;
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
  for (const item of items.filter(isSignalItem)) addTo(signals, item.on.signal, item);
  markLoops(states, items);
  const hasLoop = [...states.values()].some(({ isInLoop }) => isInLoop);
  const stepResults = stepResultsOf(hasLoop ? items : []);
  const tracksRounds =
    hasLoop && ([...stepResults.values()].includes('shared') || actions.some(({ compensate }) => compensate));
  const inLoops = items.filter(({ stateName = '' }) => states.get(stateName)?.isInLoop);
  const loopResults = new Set(inLoops.flatMap(stepNamesOf));
  const hasUndoThatReadsResults = hasLoop && actions.some(({ compensate }) => readsResults(compensate));
  const ofLoops = { stepResults, tracksRounds, loopResults, hasUndoThatReadsResults };
  return {
    id,
    name,
    definition,
    items,
    onFailure,
    actions,
    states,
    signals,
    sensitive: sensitiveIn(definition),
    ...ofLoops,
  };
}

function compileItem({ itemActions = [], ...item }: Item): CompiledItem {
  return { ...item, actions: itemActions.map(compileAction) };
}

export function compileAction(action: Action): CompiledAction {
  return { ...action, ...destinationOf(action) };
}

/** The results that an item writes by itself, without a task: its signal's payload, and what it assigns. */
export function directResultsOf(item: CompiledItem): string[] {
  const assigned = Object.keys(item.assign ?? {});
  return isSignalItem(item) ? [item.on.signal, ...assigned] : assigned;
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

/** The paths that the plan lists as sensitive, and those whose values it passes to an inline child that lists them. */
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
    const key = JSON.stringify([on.signal, on.key]);
    getOrAdd(state.signals, key, () => ({ on, items: [] })).items.push(item as SignalItem);
  } else {
    getOrAdd(state.timers, triggerText(on), () => ({ on, items: [] })).items.push(item);
  }
}

/** Such as `done` or `after 5m`. Stored timers are keyed by this text, so it must not change. */
export function triggerText(on: NonNullable<Item['on']>): string {
  if (typeof on === 'string') return on;
  if ('signal' in on) return `signal ${on.signal}`;
  return 'after' in on ? `after ${on.after}` : `at ${on.at}`;
}

export function itemsEntering({ items }: CompiledPlan, state: string): CompiledItem[] {
  return items.filter(({ stateName }) => stateName === state);
}

export const stepsOf = (items: CompiledItem[]) => [...new Set(items.flatMap(attachedTo).map(resultNameOf))];

/** A plan's actions, without their compensations and without the actions of inline child plans. */
export function actionsOf({ items, onFailure = [] }: PlanDefinition): Action[] {
  return [...items.flatMap((item) => item.itemActions ?? []), ...onFailure];
}

export function inlinePlanOf(action: Action): PlanDefinition | undefined {
  const destination = destinationOf(action);
  return destination.kind === 'child' ? destination.inlinePlan : undefined;
}

/** The action's key in `results`. It may hold `${…}`, if it is taken from a computed address or plan name. */
export function resultNameOf(action: Action): string {
  if (action.name !== undefined) return action.name;
  const destination = destinationOf(action);
  switch (destination.kind) {
    case 'queue':
      return action.addressName ?? literalKeyOf(action) ?? action.exchange ?? destination.queueName;
    case 'child':
      return destination.planName ?? 'child';
    case 'emit':
      return destination.emit;
  }
}

/** A computed routing key names no result, because it may be sensitive. */
function literalKeyOf({ routingKey }: Action): string | undefined {
  return routingKey && !isTemplated(routingKey) ? routingKey : undefined;
}

/** Whether a person decides in this state. */
export function hasForm(state: CompiledState | undefined): boolean {
  return [...(state?.manual.values() ?? [])].some((item) => item.form !== undefined);
}

/** Sets `isInLoop` on each state that lies on a cycle, or between two. */
function markLoops(states: Map<string, CompiledState>, items: CompiledItem[]): void {
  const nodes = new Map(
    [...states].map(([name, state]) => [name, { state, from: new Set<string>(), to: new Set<string>() }]),
  );
  for (const item of items) {
    if (item.stateName === undefined) continue;
    for (const source of sourcesOf(item)) {
      nodes.get(source)?.to.add(item.stateName);
      nodes.get(item.stateName)?.from.add(source);
    }
  }
  // A state with no incoming or no outgoing item is on no cycle. Removing it may make that true of its neighbours.
  const candidates = [...nodes.keys()];
  for (const name of candidates) {
    const node = nodes.get(name);
    if (!node || (node.from.size > 0 && node.to.size > 0)) continue;
    nodes.delete(name);
    for (const next of node.to) if (nodes.get(next)?.from.delete(name)) candidates.push(next);
    for (const previous of node.from) if (nodes.get(previous)?.to.delete(name)) candidates.push(previous);
  }
  for (const { state } of nodes.values()) state.isInLoop = true;
}

/**
 * Tells for each step's result whether anything else writes it too. The engine needs this to keep the results of one
 * round of a loop apart from another's.
 */
function stepResultsOf(items: CompiledItem[]): Map<string, 'own' | 'shared'> {
  const firstWriters = new Map<string, string | CompiledItem>();
  const results = new Map<string, 'own' | 'shared'>();
  for (const item of items) {
    // Items that enter the same state count as one step.
    const step = item.stateName ?? item;
    for (const name of stepNamesOf(item)) {
      const isOwn = getOrAdd(firstWriters, name, () => step) === step && results.get(name) !== 'shared';
      results.set(name, isOwn ? 'own' : 'shared');
    }
  }
  for (const name of items.flatMap(directResultsOf)) if (results.has(name)) results.set(name, 'shared');
  return results;
}
