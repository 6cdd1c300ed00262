/** One pipeline on the real engine, whose commands are committed to memory. */

import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { Draft, type World } from '../engine/draft.ts';
import type { Transaction } from '../engine/history.ts';
import { LongLoops } from '../engine/long-loops.ts';
import type { TaskMessage } from '../engine/message.ts';
import type { Pipeline, Task, TaskWithOutcome } from '../engine/model.ts';
import { keptArrivals } from '../engine/operator/pause.ts';
import { failureOf, isUnderWay } from '../engine/phase.ts';
import { settle } from '../engine/settle.ts';
import { endAsDead, succeed } from '../engine/tasks/outcomes.ts';
import type { KeyedSignal } from '../engine/transitions/keys.ts';
import { isLive } from '../engine/working-set.ts';
import type { CompiledPlan, CompiledState } from '../plan/compile.ts';
import { secretSearchOf } from '../redaction/secret-search.ts';
import { type Script, TaskKeys, type UsedSignal } from './script.ts';

const ID_LENGTH = 12;

/** A world for decisions that are never committed. It has no waiting signals, and its ids are a counter. */
export function closedWorld(now: number): World {
  let count = 0;
  const newId = () => String(++count).padStart(ID_LENGTH, '0');
  return { now, newId, random: () => 0, keyedSignals: () => [], secretSearchOf };
}

export type Work = (draft: Draft) => unknown;

export class Player {
  readonly transactions: Pick<Transaction, 'toState' | 'cause' | 'revision'>[] = [];
  /** How many reminders each visit has had. */
  readonly reminders: number[] = [];
  /** Why it was stuck, or refused an input, when it last ran. */
  problem: Failure | undefined;
  private readonly world: World;
  private readonly longLoops = new LongLoops();
  private readonly workingSet = new Map<string, Task>();
  private readonly keys = new TaskKeys();
  /** Only the tasks that are on record have these. */
  private readonly keyById = new Map<string, string>();
  private readonly taskByKey = new Map<string, Task>();
  private readonly unusedSignals = new Map<string, UsedSignal & { id?: string }>();
  /** The signals behind this position belong to the command being played, and wait for their turn in it. */
  private signalsReleased = 0;

  constructor(
    public plan: CompiledPlan,
    public pipeline: Pipeline,
    private readonly script: Script,
  ) {
    const world = closedWorld(pipeline.enteredAt);
    this.world = { ...world, ...this.longLoops.serve(world) };
  }

  get now(): number {
    return this.world.now;
  }

  get state(): CompiledState {
    return this.plan.states.get(this.pipeline.state) as CompiledState;
  }

  /** Plays one command, until the pipeline has to wait or has reached its end. A refused part is left out. */
  *play(at: number, parts: Work[] = [], signals: UsedSignal[] = []): Generator<void> {
    for (const signal of signals)
      this.unusedSignals.set(String(signal.position).padStart(ID_LENGTH, '0'), { ...signal });
    let left = parts;
    do {
      const { draft, refusal, sequence } = yield* this.decide(at, left);
      yield* this.commit(draft);
      if (refusal && this.pipeline.sequence === sequence) this.problem = failureOf(refusal);
      left = [];
      yield;
    } while (this.pipeline.catchUp || (this.pipeline.ending && !this.pipeline.ending.reached));
    this.signalsReleased = signals.at(-1)?.position ?? this.signalsReleased;
  }

  /** One command, not yet committed. `sequence` is where its parts left the pipeline, before any automatic move. */
  decide(at: number, parts: Work[] = []) {
    return this.longLoops.runToEnd(() => {
      const draft = this.newDraft(at);
      const refusal = parts.map((part) => draft.attempt(() => part(draft))).find((each) => each instanceof Refusal);
      const { sequence } = draft.pipeline;
      settle(draft);
      return { draft, refusal, sequence };
    });
  }

  private *commit({ plan, pipeline, changedTasks, effects, now }: Draft): Generator<void> {
    this.world.now = now;
    for (const effect of effects) {
      if (effect.kind === 'signalUsed') this.unusedSignals.delete(effect.id.slice(-ID_LENGTH));
      else if (effect.kind === 'transaction') {
        const { toState, cause, revision } = effect.transaction;
        this.transactions.push({ toState, cause, revision });
      } else if (effect.kind === 'journal' && effect.entry.kind === 'reminder')
        this.reminders[effect.entry.sequence] = (this.reminders[effect.entry.sequence] ?? 0) + 1;
    }
    for (const task of changedTasks.values()) {
      yield;
      this.keep(task);
    }
    const hasMoved = pipeline.sequence !== this.pipeline.sequence;
    if (hasMoved || (isUnderWay(pipeline) && pipeline.pausedAt === undefined)) this.problem = pipeline.problem;
    this.plan = plan;
    // Undoing cannot change the route, so nothing is ever undone.
    const ending = pipeline.ending && { ...pipeline.ending, undoTaskId: undefined, openChildren: 0 };
    this.pipeline = { ...pipeline, undoTop: undefined, ending };
    if (hasMoved) this.dropPastTasks();
  }

  /** The replay's counterpart of a recorded task, if it has one that can still be reported. */
  unfinishedTask(draft: Draft, key: string): Task | undefined {
    const stored = this.taskByKey.get(key);
    if (!stored) return undefined;
    this.workingSet.set(stored.id, stored);
    const task = draft.task(stored.id);
    const isTooLate = task.role === 'awaited' && (task.sequence !== draft.pipeline.sequence || draft.pipeline.ending);
    return isTooLate || task.status === 'done' || task.status === 'abandoned' ? undefined : task;
  }

  recordedTask(key: string): TaskWithOutcome | undefined {
    return this.script.tasks.get(key);
  }

  /** Ends the tasks that the visit still awaits, or only those that history never ran. */
  conclude(draft: Draft, which: 'all' | 'new', error: Failure | undefined): void {
    const awaited = draft.tasksOfVisit((task) => task.role === 'awaited' && isLive(task));
    draft.map(awaited, ({ id }) => {
      const recorded = this.script.tasks.get(this.keyById.get(id) ?? '');
      if (recorded && which === 'new') return;
      if (error) endAsDead(draft, id, { error });
      else succeed(draft, draft.updateTask(id, { result: recorded?.result }).id, recorded?.result);
    });
  }

  newDraft(now = this.now): Draft {
    const keyedSignals: World['keyedSignals'] = (name, key, after) => this.signalsAt(draft, name, key, after);
    const draft: Draft = new Draft(this.plan, this.pipeline, this.workingSet, { ...this.world, now, keyedSignals });
    draft.beginCommand(this.pipeline.initiator);
    return draft;
  }

  private *signalsAt(draft: Draft, name: string, key: string, after: number): Generator<KeyedSignal> {
    for (const [number, signal] of this.unusedSignals) {
      const { position, payload, olderArrivals } = signal;
      if (position <= after || signal.name !== name || signal.key !== key) continue;
      if (position > this.signalsReleased && !this.isItsTurn(draft, signal)) return;
      // Its id sorts before all others, so that it is taken as soon as its turn has come, or just behind the older ones.
      const newestOlder = olderArrivals && keptArrivals(draft.pipeline).slice(0, olderArrivals).at(-1);
      signal.id ??= newestOlder ? `${newestOlder}~${number}` : `!${number}`;
      const { id } = signal;
      const read = () => ({ id, name, payload, sender: { name: '', permissions: ['*'] } });
      yield { id, position, bytes: 0, expiresAt: Infinity, hasOwnTtl: true, pastListeners: [], read };
    }
  }

  private isItsTurn({ pipeline, effects }: Draft, { sequence, reminders }: UsedSignal): boolean {
    if (pipeline.sequence !== sequence) return pipeline.sequence > sequence;
    const made = effects.filter(
      (each) => each.kind === 'journal' && each.entry.kind === 'reminder' && each.entry.sequence === sequence,
    );
    return (this.reminders[sequence] ?? 0) + made.length >= reminders;
  }

  /** Its outcome comes from the record, so all that concerns running or undoing it is dropped. */
  private keep(changed: Task): void {
    const { mustClaim, amqp } = changed.policy ?? {};
    const policy = (mustClaim || amqp) && { mustClaim, amqp };
    // `failWhen` may have to judge the recorded reply again.
    const locals = (changed.payload as TaskMessage | null)?.amqp?.locals;
    const task = {
      ...changed,
      payload: (locals ? { amqp: { locals } } : {}) as Task['payload'],
      policy,
      child: undefined,
      undo: undefined,
    };
    const key = this.workingSet.has(task.id) ? this.keyById.get(task.id) : this.keys.next(task);
    this.workingSet.set(task.id, task);
    if (key === undefined || !this.script.tasks.has(key)) return;
    this.keyById.set(task.id, key);
    this.taskByKey.set(key, task);
  }

  /** A fan-out that is on record keeps its tasks until it has gathered their results. */
  private dropPastTasks(): void {
    const { sequence, fanOuts: all = {} } = this.pipeline;
    const kept = Object.entries(all).filter(([id, each]) => each.sequence === sequence || this.keyById.has(id));
    const fanOuts = kept.length > 0 ? Object.fromEntries(kept) : undefined;
    this.pipeline = { ...this.pipeline, fanOuts };
    for (const { id, element, sequence: made } of this.workingSet.values())
      if (made < sequence && !(element && fanOuts?.[element.fanOutId])) this.workingSet.delete(id);
  }
}
