/**
 * A plan's state machine while it is being built. An exit is a transition whose target is not known yet. Each part
 * leads the open exits into its first state, and leaves exits of its own open for the next part.
 */
import { type Json, type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import type { Action, Item, PlanDefinition, StateDefinition } from '../../plan/schema.ts';
import { INITIAL_STATE, sourcesOf } from '../../plan/sources.ts';
import type { TaskHandler } from '../consumer/handler.ts';
import { Names } from './names.ts';
import type { Plan } from './plan.ts';

/** Its `when` may be filled in later, as a loop's is. */
type Exit = Omit<Item, 'fromState' | 'stateName' | 'itemActions'> & { fromState: string };

/** One call on the builder. */
export interface Part {
  name: string;
  addTo(graph: Graph): void;
  /** Present where the part is a single action, which can share a state with others. */
  action?: ((graph: Graph) => Action) | undefined;
}

/** The fields that every transition into a state gets. */
type OnEntry = { assign?: JsonObject } & Pick<Item, 'itemActions' | 'requires'>;

interface Entry {
  item: Item;
  rank: number;
  exit?: Exit;
}

function clearOn(exits: Exit[], results: string[]): void {
  if (results.length > 0) for (const exit of exits) exit.clear = [...(exit.clear ?? []), ...results];
}

export class Graph {
  readonly names: Names;
  readonly states = new Map<string, StateDefinition>();
  readonly onFailure: Action[] = [];
  readonly queues = new Set<string>();
  readonly plans = new Set<string>();
  /** How many conditional branches and loops enclose the part being added. */
  private depth = 0;
  private loops = 0;
  private open: Exit[] = [];
  private readonly items: Entry[] = [];
  private readonly ranks = new Map<Exit, number>();
  private readonly positions = new Map([[INITIAL_STATE, 0]]);

  /** With a `parent`, it is a branch of `parallel` that runs as a child pipeline. */
  constructor(
    readonly build: Build,
    readonly parent?: Graph,
  ) {
    this.names = new Names(parent?.names);
    this.leave({ fromState: INITIAL_STATE, on: 'done' });
  }

  get isEnded(): boolean {
    return this.open.length === 0;
  }

  get isInBranch(): boolean {
    return this.depth > 0 || this.parent !== undefined;
  }

  add(parts: readonly Part[]): void {
    for (const part of parts) {
      this.build.within(part.name, () => {
        if (this.isEnded) throw new TypeError('It can never run: every route before it ends the pipeline.');
        part.addTo(this);
      });
    }
  }

  /** Leads every open exit into the state. Unguarded exits that differ only in their source become one item. */
  enter(stateName: string, { assign, itemActions, requires }: OnEntry = {}): void {
    this.place(stateName);
    const mergeable = new Map<string, Entry>();
    for (const exit of this.open.splice(0)) {
      const { fromState, ...rest } = exit;
      const item = { fromState, stateName, ...rest, assign: assign ? { ...rest.assign, ...assign } : rest.assign };
      const entry = {
        item: { ...item, ...(requires !== undefined && { requires }), itemActions } as Item,
        rank: this.ranks.get(exit) ?? 0,
        exit,
      };
      const key = exit.on === 'done' && exit.when === undefined ? stringifyJson(rest) : undefined;
      const merged = key === undefined ? undefined : mergeable.get(key);
      if (merged) {
        merged.item.fromState = [...sourcesOf(merged.item), fromState];
        merged.rank = Number.MAX_SAFE_INTEGER;
        continue;
      }
      if (key !== undefined) mergeable.set(key, entry);
      this.items.push(entry);
    }
  }

  /** Enters a state, and leaves it as soon as its actions are done. */
  passThrough(state: string, onEntry?: OnEntry, exit?: Omit<Exit, 'fromState'>): void {
    this.enter(state, onEntry);
    this.leave({ fromState: state, on: 'done', ...exit });
  }

  /** Among the exits of one state, those made first are tried first. */
  exit(exit: Exit): Exit {
    if (!this.ranks.has(exit)) this.ranks.set(exit, this.ranks.size);
    return exit;
  }

  leave(exit: Exit): void {
    this.open.push(this.exit(exit));
  }

  /**
   * Adds a branch that starts at `exit` and, unless it ends the pipeline, rejoins the routes that are open now.
   * `skipped` are the results of the steps on those routes. In a loop, each route clears the results of the steps that
   * it skips, so that those of an earlier round do not remain.
   */
  branch(exit: Exit, parts: readonly Part[], skipped: string[] = []): void {
    const others = this.open;
    const stepsBefore = this.names.steps.length;
    this.open = [this.exit(exit)];
    this.nested(parts);
    if (this.loops > 0 && !this.isEnded) {
      clearOn(others, this.names.steps.slice(stepsBefore));
      clearOn(this.open, skipped);
    }
    for (const each of this.open) others.push(each);
    this.open = others;
  }

  /** In a loop, makes the open routes clear the results of steps that they have skipped. */
  clearInLoop(results: string[]): void {
    if (this.loops > 0) clearOn(this.open, results);
  }

  loop(parts: readonly Part[]): void {
    this.loops += 1;
    this.nested(parts);
    this.loops -= 1;
  }

  commit(): void {
    for (const exit of this.open) exit.commit = true;
  }

  private nested(parts: readonly Part[]): void {
    this.depth += 1;
    this.add(parts);
    this.depth -= 1;
  }

  addRaw(item: Item): void {
    for (const state of sourcesOf(item)) if (!this.positions.has(state)) this.place(state);
    this.items.push({ item, rank: 0 });
  }

  place(state: string): void {
    if (this.positions.has(state)) throw new TypeError(`The state ${quote(state)} is taken. Choose another name.`);
    this.positions.set(state, this.positions.size);
  }

  /** Items are sorted by the state that they leave, so that the plan reads from top to bottom. */
  definition(): PlanDefinition {
    const position = (item: Item) => Math.max(...sourcesOf(item).map((state) => this.positions.get(state) ?? 0));
    const items = this.items
      .map((entry) => ({ ...entry, position: position(entry.item) }))
      .sort((left, right) => left.position - right.position || left.rank - right.rank);
    const unlessEmpty = <Element>(list: Element[]) => (list.length > 0 ? list : undefined);
    return {
      items: items.map(({ item, exit }) => (exit ? { ...item, when: exit.when } : item)),
      states: this.states.size > 0 ? Object.fromEntries(this.states) : undefined,
      onFailure: unlessEmpty(this.onFailure),
      queues: unlessEmpty([...this.queues]),
      plans: unlessEmpty([...this.plans]),
    };
  }
}

export const FINAL_STATE = 'COMPLETED';

/** A mistake in how a plan was put together. The message names the plan and the step. */
export class PlanError extends Error {
  override readonly name = 'PlanError';
}

/** What is gathered while one plan is compiled, its branches included. */
export class Build {
  readonly handlers: TaskHandler[] = [];
  readonly children = new Set<Plan>();
  output: Json | undefined;
  private readonly steps = new Set<string>();

  constructor(
    readonly planName: string,
    readonly sensitive: readonly string[] = [],
  ) {}

  /** Reserves a step's name, and returns its state: `holdStock` is `HOLD_STOCK`. */
  stateFor(step: string): string {
    if (this.steps.has(step)) throw new TypeError('Another step has this name. Each needs its own.');
    this.steps.add(step);
    const words = step.replace(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})/gu, ' ').match(/[\p{L}\p{M}\p{N}]+/gu);
    if (!words) throw new TypeError('A name needs a letter or a digit.');
    return words.join('_').toUpperCase();
  }

  /** One event may be emitted in several places, so the states after the first are numbered. */
  stateForEvent(event: string): string {
    let step = `emit ${event}`;
    for (let count = 2; this.steps.has(step); count++) step = `emit ${event} ${count}`;
    return this.stateFor(step);
  }

  /** Turns any error from `work` into a `PlanError` that names the step. */
  within<Result>(step: string, work: () => Result): Result {
    try {
      return work();
    } catch (cause) {
      if (cause instanceof PlanError) throw cause;
      const message = `Plan ${quote(this.planName)}, step ${quote(String(step))}: ${(cause as Error).message}`;
      throw new PlanError(message, { cause });
    }
  }
}
