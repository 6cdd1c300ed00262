/** A state machine under construction. Each part connects the exits left open before it, and leaves its own. */
import { type JsonObject, stringifyJson } from '../../common/json.ts';
import { quote } from '../../common/suggest.ts';
import type { Action, Item, PlanDefinition, StateDefinition } from '../../plan/schema.ts';
import { INITIAL_STATE, sourcesOf } from '../../plan/sources.ts';
import type { Build } from './build.ts';
import { Names } from './names.ts';

/** An item that does not yet know where it leads. Its guard may be filled in later. */
type Exit = Omit<Item, 'fromState' | 'stateName' | 'itemActions'> & { fromState: string };

/** One call on the builder. */
export interface Part {
  name: string;
  addTo(graph: Graph): void;
  /** Present where the part is a single action, which can share a state with others. */
  action?: ((graph: Graph) => Action) | undefined;
}

interface Entering {
  assign?: JsonObject;
  itemActions?: Action[];
  requires?: string | undefined;
}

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

  /** Leads every open exit into the state. */
  enter(stateName: string, { assign, itemActions, requires }: Entering = {}): void {
    this.place(stateName);
    const alike = new Map<string, Entry>();
    for (const exit of this.open.splice(0)) {
      const { fromState, ...rest } = exit;
      const item = { fromState, stateName, ...rest, assign: assign ? { ...rest.assign, ...assign } : rest.assign };
      const entry = {
        item: { ...item, ...(requires !== undefined && { requires }), itemActions } as Item,
        rank: this.ranks.get(exit) ?? 0,
        exit,
      };
      const key = exit.on === 'done' && exit.when === undefined ? stringifyJson(rest) : undefined;
      const twin = key === undefined ? undefined : alike.get(key);
      if (twin) {
        twin.item.fromState = [...sourcesOf(twin.item), fromState];
        twin.rank = Number.MAX_SAFE_INTEGER;
        continue;
      }
      if (key !== undefined) alike.set(key, entry);
      this.items.push(entry);
    }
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
   * Follows a side route from `exit`. Where it goes on, it joins the routes that are open now. `rivals` are the results
   * of the steps on those. In a loop, each route removes the results of the steps that it goes past.
   */
  branch(exit: Exit, parts: readonly Part[], rivals: string[] = []): void {
    const others = this.open;
    const stepsBefore = this.names.steps.length;
    this.open = [this.exit(exit)];
    this.nested(parts);
    if (this.loops > 0 && !this.isEnded) {
      clearOn(others, this.names.steps.slice(stepsBefore));
      clearOn(this.open, rivals);
    }
    for (const each of this.open) others.push(each);
    this.open = others;
  }

  /** For results that the routes which are open now have gone past. */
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

  nested(parts: readonly Part[]): void {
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

  /** Items are listed in the order of the states that they leave, which is the order of reading. */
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
