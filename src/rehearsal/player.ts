/** Plays one visit on the real engine, a move at a time, and stops at the first move that ends it. */

import { type JsonObject, own } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { setResult } from '../engine/data.ts';
import { Draft, type World } from '../engine/draft.ts';
import type { Pipeline, Task, Transaction } from '../engine/model.ts';
import { failureOf, isUnderWay } from '../engine/phase.ts';
import { advance } from '../engine/settle.ts';
import { moveTask } from '../engine/tasks/move.ts';
import { saveProgress } from '../engine/transitions/catch-up.ts';
import type { Move } from '../engine/transitions/moves.ts';
import { isLive } from '../engine/working-set.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import type { Unpaused, VisitEvent } from './history.ts';

/** Where a replay stands between two visits. */
export interface Checkpoint {
  plan: CompiledPlan;
  pipeline: Pipeline;
  tasks: Map<string, Task>;
  /** The signals that came after the move that ended the previous visit. */
  leftOver: VisitEvent[];
}

export class Player {
  readonly draft: Draft;
  /** Why the latest move that should have been made was not. */
  refusal: Failure | undefined;
  private readonly sequence: number;

  constructor(
    { plan, pipeline, tasks }: Checkpoint,
    private readonly world: World,
    readonly unpaused: Unpaused,
  ) {
    world.now = pipeline.enteredAt;
    this.sequence = pipeline.sequence;
    // A fan-out's results come whole from the record, and must not be gathered from its tasks.
    this.draft = new Draft(plan, { ...pipeline, fanOuts: undefined }, tasks, world);
    this.draft.actor = pipeline.initiator;
  }

  get isOver(): boolean {
    return this.draft.pipeline.sequence > this.sequence || !isUnderWay(this.draft.pipeline);
  }

  get transaction(): Transaction | undefined {
    return this.draft.effects.find((effect) => effect.kind === 'transaction')?.transaction;
  }

  get reminders(): number {
    return this.draft.effects.filter((effect) => effect.kind === 'journal' && effect.entry.kind === 'reminder').length;
  }

  checkpoint(leftOver: VisitEvent[]): Checkpoint {
    const { plan, pipeline, changedTasks } = this.draft;
    const tasks = new Map<string, Task>();
    for (const task of changedTasks.values()) if (task.sequence === pipeline.sequence) tasks.set(task.id, task);
    return { plan, pipeline: { ...pipeline, undoTop: undefined }, tasks, leftOver };
  }

  /** Runs `work` with the limits of a new command. Returns whether it was accepted. */
  command(work: (draft: Draft) => void): boolean {
    this.draft.beginCommand(this.draft.actor);
    const outcome = this.draft.attempt(() => work(this.draft));
    if (outcome instanceof Refusal) this.refusal = failureOf(outcome);
    return !(outcome instanceof Refusal);
  }

  /** Makes the moves that need no timer, and the timer named. */
  move(timer?: string): void {
    const isAllowed = (move: Move) => !this.isOver && (move.timer === undefined || move.timer === timer);
    do {
      this.draft.beginCommand(this.draft.actor);
      const refusal = advance(this.draft, isAllowed);
      saveProgress(this.draft);
      if (!this.isOver) this.refusal = refusal;
    } while (this.draft.pipeline.catchUp);
  }

  /** Moves the clock, and on the way fires each timer that is not held back. */
  waitUntil(time: number, isHeld: (trigger: string) => boolean): void {
    for (const { trigger, dueAt } of this.draft.pipeline.visit.timers ?? []) {
      const firesAt = Math.max(this.unpaused(dueAt), this.world.now);
      if (this.isOver || firesAt >= time) break;
      if (isHeld(trigger)) continue;
      this.world.now = firesAt;
      this.move(trigger);
    }
    if (!this.isOver) this.world.now = Math.max(this.world.now, time);
  }

  /** Sets results, and closes the tasks whose names are among `finished`. */
  report(results: JsonObject, finished: JsonObject): void {
    this.command((draft) => {
      for (const [name, value] of Object.entries(results)) setResult(draft, name, value);
    });
    for (const task of this.openTasks())
      if (own(finished, task.name) !== undefined) moveTask(this.draft, task.id, 'done');
  }

  /** Closes the tasks that are still open, those that history never ran included. */
  conclude(error: Failure | undefined): void {
    for (const { id, name, optional, element } of this.openTasks()) {
      moveTask(this.draft, id, error ? 'dead' : 'done', { error });
      if (error && optional && !element) setResult(this.draft, name, null);
    }
  }

  private openTasks(): Task[] {
    if (this.isOver || !this.draft.pipeline.visit.awaited) return [];
    return this.draft.tasksWhere((task) => task.role === 'awaited' && isLive(task));
  }
}
