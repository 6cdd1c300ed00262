import type { JsonObject } from '../common/json/exact.ts';
import { patch } from '../common/json/merge.ts';
import { Refusal } from '../common/model/errors.ts';
import type { Actor } from '../common/model/permissions.ts';
import type { CompiledPlan, CompiledState } from '../plan/compile.ts';
import { Budget } from '../plan/expressions/index.ts';
import { changedPipeline, changedTask } from './copies.ts';
import type { Effect, OutboxMessage } from './effects.ts';
import type { JournalEntry, ReplayFacts } from './history.ts';
import type { LongLoops } from './long-loops.ts';
import type { Pipeline, Task, TaskWithOutcome, Visit } from './model.ts';
import type { SecretHolder, SecretSearch } from './secrets/search.ts';
import type { SignalWork } from './transitions/catch-up.ts';
import type { KeyedSignal } from './transitions/keys.ts';
import { type Lazy, type LazyStore, type TaskSearch, Unread } from './unread.ts';
import { isLive } from './working-set.ts';

/** All that the engine may learn from outside. */
export interface World {
  now: number;
  /** A uuid. Later ones sort after earlier ones. */
  newId(): string;
  /** From 0 up to 1. */
  random(): number;
  /**
   * The signals that wait at a key behind the position `after`, oldest first. It may throw if it must read more of them
   * first; the command is then undone, and can be run again.
   */
  keyedSignals(name: string, key: string, after: number): Iterable<KeyedSignal>;
  /** The version that a migration names. */
  plan?(id: string): CompiledPlan | undefined;
  /** Absent where drafts are given all their tasks, whole. */
  lazyStore?: LazyStore;
  /** Absent where a command may take as long as it needs. */
  longLoops?: LongLoops;
  secretSearchOf(pipeline: SecretHolder): SecretSearch;
}

/** What one command has used so far, to hold it to its limits. */
class Allowance {
  readonly expressions = new Budget();
  /**
   * Expressions are run again to find their sensitive parts (see `secrets/derive.ts`). These runs have separate
   * budgets, so that an echo never makes an expression fail, and what people are shown never changes what consumers are
   * sent.
   */
  readonly echoReruns = new Budget();
  readonly provenanceReruns = new Budget();
  newTasks = 0;
  newMessageBytes = 0;
  signals: SignalWork | undefined;
  /** Added to the pipeline's `secrets` when the command ends, so that a fan-out does not rebuild a matcher per task. */
  readonly computedSecrets: string[] = [];

  /** `signals` is not copied, because its users hold on to it. */
  copyWith(signals: SignalWork | undefined): Allowance {
    return Object.assign(new Allowance(), this, {
      expressions: this.expressions.copy(),
      echoReruns: this.echoReruns.copy(),
      provenanceReruns: this.provenanceReruns.copy(),
      computedSecrets: [...this.computedSecrets],
      signals,
    });
  }
}

/** A state that a draft can return to. */
interface Savepoint extends Pick<Draft, 'plan' | 'pipeline'> {
  effectCount: number;
  overwrittenCount: number;
}

/** What leads from a savepoint to a later state. */
export interface Changes extends Pick<Draft, 'plan' | 'pipeline' | 'actor' | 'allowance' | 'effects'> {
  tasks: Task[];
}

export const SYSTEM: Actor = { name: 'system', permissions: [] };

/**
 * A working copy of one pipeline, which collects the changes that commands make to it. The pipeline and tasks that it
 * was given are never modified, so a draft that fails to commit is simply dropped.
 */
export class Draft {
  readonly changedTasks = new Map<string, Task>();
  readonly effects: Effect[] = [];
  actor = SYSTEM;
  allowance = new Allowance();
  commandStart: Savepoint;
  private readonly overwritten: [id: string, task: Task | undefined][] = [];

  /** `storedTasks` holds any task that a command names, and gains those that still matter as they are asked for. */
  constructor(
    public plan: CompiledPlan,
    public pipeline: Pipeline,
    readonly storedTasks: ReadonlyMap<string, Task>,
    readonly world: World,
  ) {
    this.commandStart = this.savepoint();
  }

  get now(): number {
    return this.world.now;
  }

  get state(): CompiledState {
    const state = this.plan.states.get(this.pipeline.state);
    if (!state) throw new Error(`Pipeline ${this.pipeline.id} is in a state that its plan lacks`);
    return state;
  }

  get secretSearch(): SecretSearch {
    return this.world.secretSearchOf(this.pipeline);
  }

  beginCommand(actor: Actor): void {
    this.actor = actor;
    this.allowance = new Allowance();
    this.commandStart = this.savepoint();
  }

  /** This command's `arrival` in the current visit, for a record that it leaves. */
  takeArrival(): number | undefined {
    const { sequence, visit } = this.pipeline;
    const before = this.commandStart.pipeline;
    const arrival = sequence === before.sequence ? before.visit.arrivals : undefined;
    const arrivals = (arrival ?? 0) + 1;
    if (visit.arrivals !== arrivals) this.updateVisit({ arrivals });
    return arrival;
  }

  /** For a move that someone asked for earlier, and that history must show under their name. */
  onBehalfOf(actor: Actor, work: () => void): void {
    const { actor: current } = this;
    this.actor = actor;
    try {
      work();
    } finally {
      this.actor = current;
    }
  }

  update(changes: Partial<Pipeline>): void {
    this.pipeline = changedPipeline(this.pipeline, changes);
    this.pipeline.updatedAt = this.now;
  }

  updateVisit(changes: Partial<Visit>): void {
    this.update({ visit: patch(this.pipeline.visit, changes) });
  }

  findTask(id: string): Task | undefined {
    return this.changedTasks.get(id) ?? this.storedTasks.get(id);
  }

  /** Like `findTask`, for one that no command names, and that may have to be read. */
  lookUpTask(id: string): Task | undefined {
    const task = this.findTask(id);
    if (!task) this.world.lazyStore?.requireTask(this.pipeline.id, id);
    return task;
  }

  task(id: string): Task {
    const task = this.lookUpTask(id);
    if (!task) throw new Error(`Task ${id} is missing from the working set of pipeline ${this.pipeline.id}`);
    return task;
  }

  /**
   * Looks among the tasks that still matter (see `working-set.ts`), from a visit on, and may have to read them all.
   * Call it once per visit at most: once per report would make a fan-out quadratic.
   */
  tasksWhere(matches: (task: Task) => unknown, fromSequence: number): Task[] {
    this.world.lazyStore?.requireTasks(this.pipeline.id, fromSequence);
    return this.tasksAtHand((task) => task.sequence >= fromSequence && matches(task));
  }

  /** `tasksWhere`, for all visits. A loop can leave any number of tasks, so only those that match stay in memory. */
  searchTasks(name: string, matches: TaskSearch['matches']): Task[] {
    this.world.lazyStore?.requireMatches(this.pipeline.id, { name, matches }, 'all');
    return this.tasksAtHand(matches);
  }

  hasTask(name: string, matches: TaskSearch['matches']): boolean {
    if (this.tasksAtHand(matches).length > 0) return true;
    this.world.lazyStore?.requireMatches(this.pipeline.id, { name, matches }, 'first');
    return false;
  }

  /** Looks only among the tasks that have been read. */
  tasksAtHand(isWanted: (task: Task) => unknown): Task[] {
    const found: Task[] = [];
    for (const task of this.storedTasks.values())
      if (!this.changedTasks.has(task.id) && isWanted(task)) found.push(task);
    for (const task of this.changedTasks.values()) if (isWanted(task)) found.push(task);
    return found;
  }

  /** `tasksWhere`, for the current visit. */
  tasksOfVisit(matches: (task: Task) => unknown): Task[] {
    return this.tasksWhere(matches, this.pipeline.sequence);
  }

  read<Value>(value: Lazy<Value>): Value {
    return value instanceof Unread ? (this.readAhead([value])[0] as Value) : value;
  }

  /** Call it before reading many values one by one, since each read that needs a query starts the command again. */
  readAhead(values: unknown[]): unknown[] {
    const unread = values.filter((value) => value instanceof Unread);
    return (unread.length > 0 && this.world.lazyStore?.valuesOf(this.pipeline.id, unread)) || [];
  }

  withOutcome(task: Task): TaskWithOutcome {
    const { result, error } = task;
    const isRead = this.readAhead([result, error]).length === 0;
    return (isRead ? task : { ...task, result: this.read(result), error: this.read(error) }) as TaskWithOutcome;
  }

  putTask(task: Task): Task {
    this.overwritten.push([task.id, this.changedTasks.get(task.id)]);
    this.changedTasks.set(task.id, task);
    return task;
  }

  /** To change the status, use `moveTask`, which also updates the counts that depend on it. */
  updateTask(id: string, changes: Partial<Omit<Task, 'status'>>): Task {
    const task = changedTask(this.task(id), changes);
    // A closed task keeps the time of its end, which the timeline shows.
    if (isLive(task)) task.updatedAt = this.now;
    return this.putTask(task);
  }

  post(
    outboxMessage: OutboxMessage,
    { id = this.world.newId(), afterId }: { id?: string; afterId?: string } = {},
  ): void {
    this.effects.push({ kind: 'outbox', id, afterId, outboxMessage });
  }

  journal(kind: JournalEntry['kind'], detail: JsonObject, facts?: ReplayFacts): void {
    const { id: pipelineId, sequence } = this.pipeline;
    const entry = { id: this.world.newId(), pipelineId, sequence, kind, actor: this.actor.name, createdAt: this.now };
    this.effects.push({ kind: 'journal', entry: { ...entry, ...facts, arrival: this.takeArrival(), detail } });
  }

  /**
   * For a loop that can be as long as a fan-out. `work` may be run by an earlier run of the command (see
   * `long-loops.ts`), so it must change nothing but the draft, and return whatever else it finds.
   */
  map<Element, Result>(elements: Element[], work: (element: Element, index: number) => Result): Result[] {
    return this.world.longLoops?.map(this, elements, work) ?? elements.map(work);
  }

  savepoint(): Savepoint {
    const { plan, pipeline, effects, overwritten } = this;
    return { plan, pipeline, effectCount: effects.length, overwrittenCount: overwritten.length };
  }

  revertTo({ plan, pipeline, effectCount, overwrittenCount }: Savepoint): void {
    this.plan = plan;
    this.pipeline = pipeline;
    this.effects.length = effectCount;
    for (const [id, task] of this.overwritten.splice(overwrittenCount).reverse()) {
      if (task) this.changedTasks.set(id, task);
      else this.changedTasks.delete(id);
    }
  }

  changesSince({ effectCount, overwrittenCount }: Savepoint): Changes {
    const { plan, pipeline, actor } = this;
    const ids = new Set(this.overwritten.slice(overwrittenCount).map(([id]) => id));
    const tasks = Array.from(ids, (id) => this.task(id));
    const allowance = this.allowance.copyWith(undefined);
    return { plan, pipeline, actor, allowance, effects: this.effects.slice(effectCount), tasks };
  }

  apply({ plan, pipeline, actor, allowance, effects, tasks }: Changes): void {
    Object.assign(this, { plan, pipeline, actor, allowance: allowance.copyWith(this.allowance.signals) });
    for (const effect of effects) this.effects.push(effect);
    for (const task of tasks) this.putTask(task);
  }

  /** Keeps the changes that `work` makes, unless it throws or returns `false`. */
  atomically<Result>(work: () => Result): Result {
    const savepoint = this.savepoint();
    let keep = false;
    try {
      const result = work();
      keep = result !== false;
      return result;
    } finally {
      if (!keep) this.revertTo(savepoint);
    }
  }

  /** Like `atomically`, but returns a refusal instead of throwing it. */
  attempt<Result>(work: () => Result): Result | Refusal {
    return catchRefusal(() => this.atomically(work));
  }
}

/** Returns the refusal that `work` throws, instead of throwing it. */
export function catchRefusal<Result>(work: () => Result): Result | Refusal {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
