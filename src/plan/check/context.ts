import {
  attachedTo,
  type CompiledAction,
  type CompiledItem,
  type CompiledPlan,
  type CompiledState,
  compilePlan,
  inlinePlanOf,
} from '../compile.ts';
import { Budget, guardSource, type Inspection, inspect } from '../expressions/index.ts';
import { childPath } from '../paths.ts';
import type { PlanDefinition } from '../schema.ts';
import type { SensitivePaths } from '../sensitive-paths.ts';
import { Findings } from './findings.ts';

/** About a quarter of a second of route searches. */
const ROUTE_STEPS = 15_000_000;

/** What a plan shares with the child plans written inside it: one list of findings, and one allowance of work. */
export class Check {
  readonly findings = new Findings();
  readonly schemaProblems = new Map<string, string | undefined>();
  /** What a plan makes sensitive in the params of its inline children, which are checked after it. */
  readonly inheritedMarks = new Map<PlanDefinition, SensitivePaths>();
  subschemas = 0;
  routeSteps = ROUTE_STEPS;
  readonly #budget = new Budget();
  readonly #inspections = new Map<string, Inspection>();

  inspect(source: string): Inspection {
    const inspection = this.#inspections.get(source) ?? inspect(source, this.#budget);
    this.#inspections.set(source, inspection);
    return inspection;
  }

  /** Undefined where there is no guard, or it is a plain `true`. */
  guardOf({ when }: { when?: string }): Inspection | undefined {
    const source = when === undefined ? 'true' : guardSource(when);
    return source.trim() === 'true' ? undefined : this.inspect(source);
  }

  /** Whether one of them surely applies: it has no guard, or two have opposite guards. */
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

/** One plan under check. `root` is its path: empty, or the place of an inline child. */
export class Subject {
  readonly items: CompiledPlan['items'];
  readonly onFailure: CompiledPlan['onFailure'];
  readonly actions: CompiledPlan['actions'];
  readonly states: CompiledPlan['states'];
  readonly stepResults: CompiledPlan['stepResults'];
  readonly findings: Findings;
  /** Callers decide everything in such a plan, and may send any data, so little about it can be called a mistake. */
  readonly isShiftsAlone: boolean;
  readonly #positions: Map<CompiledItem, number>;

  constructor(
    readonly definition: PlanDefinition,
    readonly root: string,
    readonly check: Check,
  ) {
    const { items, onFailure, actions, states, stepResults } = compilePlan('', '', definition);
    this.items = items;
    this.onFailure = onFailure;
    this.actions = actions;
    this.states = states;
    this.stepResults = stepResults;
    this.findings = check.findings;
    this.isShiftsAlone = !definition.params && items.every((item) => !item.on && !item.params && !item.form);
    this.#positions = new Map(items.map((item, index) => [item, index]));
  }

  path(...keys: (string | number)[]): string {
    return childPath(this.root, ...keys);
  }

  pathOf(item: CompiledItem, ...keys: (string | number)[]): string {
    return this.path('items', this.#positions.get(item) ?? 0, ...keys);
  }

  targetOf(item: CompiledItem): CompiledState | undefined {
    return item.stateName === undefined ? undefined : this.states.get(item.stateName);
  }

  awaitedBy(item: CompiledItem): CompiledAction[] {
    return this.targetOf(item)?.awaitsTasks ? attachedTo(item) : [];
  }

  /** Each list of actions that start together, with its path. */
  *actionLists(): Generator<{ actions: CompiledAction[]; path: string; item?: CompiledItem }> {
    for (const item of this.items) {
      if (item.actions.length > 0) yield { actions: item.actions, path: this.pathOf(item, 'itemActions'), item };
    }
    yield { actions: this.onFailure, path: this.path('onFailure') };
  }

  *children(): Generator<Subject> {
    for (const { actions, path } of this.actionLists()) {
      for (const [index, action] of actions.entries()) {
        const child = inlinePlanOf(action);
        if (child)
          yield new Subject(
            child,
            childPath(path, index, action.planDefinition ? 'planDefinition' : 'plan'),
            this.check,
          );
      }
    }
  }
}

/** The lists of automatic items that compete for one trigger. */
export function rivalGroups(state: CompiledState): CompiledItem[][] {
  const triggered = [...state.timers.values(), ...state.signals.values()].map(({ items }) => items);
  return [state.done, state.failed, ...triggered];
}

export function addTo<Key, Value>(map: Map<Key, Value[]>, key: Key, value: Value): void {
  const values = map.get(key);
  if (values) values.push(value);
  else map.set(key, [value]);
}
