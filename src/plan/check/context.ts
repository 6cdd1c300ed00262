import type { Json } from '../../common/json/exact.ts';
import {
  attachedTo,
  type CompiledAction,
  type CompiledItem,
  type CompiledPlan,
  type CompiledState,
  compilePlan,
} from '../compile.ts';
import { Budget, expressionsIn, guardSource, type Inspection, inspect, type Read } from '../expressions/index.ts';
import { getOrAdd } from '../maps.ts';
import { childPath } from '../paths.ts';
import { type Action, destinationOf, type PlanDefinition } from '../schema.ts';
import type { SensitivePaths } from '../sensitive-paths.ts';
import { Findings } from './findings.ts';

/** About a quarter of a second of route searches. */
const MAX_ROUTE_STEPS = 15_000_000;

/** Shared by a plan and its inline child plans: the findings, the caches and the limits on work. */
export class CheckContext {
  readonly findings = new Findings();
  readonly schemaProblems = new Map<string, string | undefined>();
  /** What a plan makes sensitive in the params of its inline children, which are checked after it. */
  readonly inheritedPaths = new Map<PlanDefinition, SensitivePaths>();
  subschemas = 0;
  routeSteps = MAX_ROUTE_STEPS;
  private readonly budget = new Budget();
  private readonly inspections = new Map<string, Inspection>();

  inspect(source: string): Inspection {
    return getOrAdd(this.inspections, source, () => inspect(source, this.budget));
  }

  /** Undefined where there is no guard, or it is a plain `true`. */
  guardOf({ when }: { when?: string }): Inspection | undefined {
    const source = when === undefined ? 'true' : guardSource(when);
    return source.trim() === 'true' ? undefined : this.inspect(source);
  }

  /** The same text for guards that always give the same answer. */
  guardKey(guarded: { when?: string }): string {
    const guard = this.guardOf(guarded);
    return `${guard?.wanted} ${guard?.question}`;
  }

  /** What the expressions in a template read. */
  readsIn(template: Json): Read[] {
    return expressionsIn(template).flatMap(({ source }) => this.inspect(source).reads);
  }

  /** Whether at least one choice always applies: one has no guard, or two have opposite guards. */
  coversAllCases(choices: { when?: string }[]): boolean {
    const answers = new Map<string, boolean>();
    return choices.some((choice) => {
      const guard = this.guardOf(choice);
      if (!guard || answers.get(guard.question) === !guard.wanted) return true;
      answers.set(guard.question, guard.wanted);
      return false;
    });
  }
}

/** A plan that is being checked. `root` is its path: empty for the top plan, or the place of an inline child. */
export class CheckedPlan {
  readonly items: CompiledPlan['items'];
  readonly states: CompiledPlan['states'];
  readonly stepResults: CompiledPlan['stepResults'];
  readonly findings: Findings;
  /** It has no automatic items or schemas. Callers may then send any data, so most checks of data are skipped. */
  readonly hasOnlyManualShifts: boolean;
  /** Each list of actions that start together. */
  readonly actionLists: { actions: CompiledAction[]; path: string; item?: CompiledItem }[];
  private readonly positions: Map<CompiledItem, number>;

  constructor(
    readonly definition: PlanDefinition,
    readonly root: string,
    readonly check: CheckContext,
  ) {
    const { items, onFailure, states, stepResults } = compilePlan('', '', definition);
    this.items = items;
    this.states = states;
    this.stepResults = stepResults;
    this.findings = check.findings;
    this.hasOnlyManualShifts = !definition.params && items.every((item) => !item.on && !item.params && !item.form);
    this.positions = new Map(items.map((item, index) => [item, index]));
    this.actionLists = items
      .filter(({ actions }) => actions.length > 0)
      .map((item) => ({ actions: item.actions, path: this.pathOf(item, 'itemActions'), item }));
    this.actionLists.push({ actions: onFailure, path: this.path('onFailure') });
  }

  path(...keys: (string | number)[]): string {
    return childPath(this.root, ...keys);
  }

  pathOf(item: CompiledItem, ...keys: (string | number)[]): string {
    return this.path('items', this.positions.get(item) ?? 0, ...keys);
  }

  targetOf(item: CompiledItem): CompiledState | undefined {
    return item.stateName === undefined ? undefined : this.states.get(item.stateName);
  }

  awaitedBy(item: CompiledItem): CompiledAction[] {
    return this.targetOf(item)?.awaitsTasks ? attachedTo(item) : [];
  }

  /** Every action with its path, but not their compensations. */
  *actions(): Generator<{ action: CompiledAction; path: string }> {
    for (const { actions, path } of this.actionLists) {
      for (const [index, action] of actions.entries()) yield { action, path: childPath(path, index) };
    }
  }

  *children(): Generator<CheckedPlan> {
    for (const { action, path } of this.actions()) {
      if (action.kind !== 'child' || !action.inlinePlan) continue;
      const field = action.inlinePlan === action.plan ? 'plan' : 'planDefinition';
      yield new CheckedPlan(action.inlinePlan, childPath(path, field), this.check);
    }
  }
}

/** A field that names where an action's work goes. Its text may hold `${…}`. */
interface TargetName {
  field: 'queueName' | 'addressName' | 'plan';
  text: string;
  /** The plan's list of the values that it may take, if it is computed. */
  list?: 'queues' | 'plans';
}

export function targetNamesOf(action: Action): TargetName[] {
  const destination = destinationOf(action);
  switch (destination.kind) {
    case 'queue': {
      const { exchange, addressName } = action;
      const names: TargetName[] = exchange ? [] : [{ field: 'queueName', text: destination.queueName, list: 'queues' }];
      return addressName === undefined ? names : [...names, { field: 'addressName', text: addressName }];
    }
    case 'child': {
      const { planName, inlinePlan } = destination;
      return planName === undefined ? [] : [{ field: 'plan', text: planName, list: inlinePlan ? undefined : 'plans' }];
    }
    case 'emit':
      return [];
  }
}

/** The lists of automatic items that compete for one trigger. */
export function competingGroups(state: CompiledState): CompiledItem[][] {
  const triggered = [...state.timers.values(), ...state.signals.values()].map(({ items }) => items);
  return [state.done, state.failed, ...triggered];
}
