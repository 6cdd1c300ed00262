/**
 * The one path by which pipelines change. Whatever is waiting forms the next batch: it is read, decided and committed
 * as one, and nothing ever waits for a batch to fill.
 */

import type { Context } from '../../background/loop.ts';
import { logFailure } from '../../background/loop.ts';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { TimeSlice } from '../../common/time/time-slice.ts';
import type { Draft } from '../../engine/draft.ts';
import type { Effect, OutboxEntry } from '../../engine/effects.ts';
import type { Task } from '../../engine/model.ts';
import { hasJustEnded } from '../../engine/phase.ts';
import {
  type Answer,
  type AnyCommand,
  type CommandSink,
  isHeartbeatOrClaim,
  type Origin,
  taskIdOf,
} from '../../rules/commands.ts';
import { writesOf } from '../../store/commit/add-draft.ts';
import { commit } from '../../store/commit/index.ts';
import { describeFailure, type Queryable } from '../../store/database/index.ts';
import { renewPollLeases } from '../../store/outboxes/tasks.ts';
import type { PlanCatalog } from '../../store/plans/catalog.ts';
import type { Observers } from '../types.ts';
import { decideBatch, type Verdict } from './batch.ts';
import type { PipelineCache } from './cache.ts';
import { gather } from './gather.ts';
import { Isolation } from './isolation.ts';
import { type BatchInput, type PendingCommand, Scheduler } from './scheduler.ts';

/** Without a lock, a command could lose for ever to another replica that keeps writing its pipeline. */
const LOSSES_BEFORE_LOCKING = 3;
const MAX_LOSSES = 50;

interface QueueOptions extends Context {
  plans: PlanCatalog;
  cache: PipelineCache;
  telemetry: Observers;
  /** Whether consumers poll, and so hold leases. */
  isPolled: boolean;
  /** The time from which other replicas may send a message that is released now. */
  sendAt(): number;
  /** Called after the commit, before the answers, while the draft's `storedTasks` are still as they were. */
  onCommitted(draft: Draft): void;
  /** Called before that, for each task that the draft changed. */
  onTaskCommitted(draft: Draft, task: Task): void;
  /** Likewise for each of its effects. */
  onEffectCommitted(draft: Draft, effect: Effect): void;
  /** A heartbeat or a claim of the task has been accepted. */
  onHeard(task: Task): void;
  onOutboxMessage(outboxMessage: OutboxEntry): void;
}

export class CommandQueue implements CommandSink {
  private readonly scheduler: Scheduler;
  private readonly isolation: Isolation;
  private backgroundLength = 0;

  constructor(private readonly options: QueueOptions) {
    this.isolation = new Isolation(options, (pending) => this.scheduler.add(pending));
    const process = (input: BatchInput) => this.process(input);
    this.scheduler = new Scheduler(options.cache, (input) =>
      this.isolation.run(input, process).catch((error) => this.afterFailure(input.commands, error)),
    );
  }

  submit(command: AnyCommand, origin: Origin, outboxMessage?: PendingCommand['outboxMessage']): Promise<Answer> {
    const { tracing } = this.options.telemetry;
    if (!tracing) return this.enqueue(command, origin, outboxMessage);
    return tracing.command(command, origin, (traced) => this.enqueue(command, traced, outboxMessage));
  }

  private enqueue(
    command: AnyCommand,
    origin: Origin,
    outboxMessage: PendingCommand['outboxMessage'],
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const mustRead = isHeartbeatOrClaim(command);
      this.scheduler.add({ command, origin, outboxMessage, mustRead, losses: 0, isSuspect: false, resolve, reject });
    });
  }

  /** For work that the replica takes up by itself. It limits itself, and so is no reason to refuse a caller. */
  readonly background: CommandSink = {
    submit: (...submission) => {
      this.backgroundLength += 1;
      return this.submit(...submission).finally(() => {
        this.backgroundLength -= 1;
      });
    },
  };

  /** Commands that wait or are being committed, other than background work. */
  get length(): number {
    return Math.max(0, this.scheduler.length - this.backgroundLength);
  }

  /** Resolves once nothing waits. */
  async close(): Promise<void> {
    await this.scheduler.idle();
    await this.isolation.stop();
  }

  /** Returns the commands to decide again, in their order. */
  private async process(input: BatchInput): Promise<PendingCommand[]> {
    const { database, cache, onCommitted, onTaskCommitted, onEffectCommitted, onOutboxMessage } = this.options;
    const { metrics, tracing } = this.options.telemetry;
    const startedAt = performance.now();
    const { batch, verdicts, postponed, read, attempted, written } = input.commands.some(
      (pending) => pending.losses >= LOSSES_BEFORE_LOCKING,
    )
      ? await database.transaction((transaction) => this.decideAndCommit(input, transaction, true))
      : await this.decideAndCommit(input, database, false);

    metrics?.batchCommitted(input.commands.length, performance.now() - startedAt);
    this.scheduler.postponed = postponed;
    let leftSignalUnused = false;
    const slice = new TimeSlice();
    for (const [{ draft, before }, stored] of attempted) {
      if (!written.has(draft.pipeline.id)) {
        leftSignalUnused ||= draft.effects.some(({ kind }) => kind === 'signalUsed');
        continue;
      }
      for (const task of draft.changedTasks.values()) {
        onTaskCommitted(draft, task);
        if (slice.isOver) await slice.next();
      }
      for (const effect of draft.effects) {
        onEffectCommitted(draft, effect);
        if (slice.isOver) await slice.next();
      }
      onCommitted(draft);
      metrics?.committed(draft, before?.pipeline);
      if (tracing && hasJustEnded(draft.pipeline, before?.pipeline)) tracing.ended(draft.pipeline);
      cache.rememberCommit(stored, before);
    }
    for (const { before } of batch.decisions.values()) if (before) cache.measureAgain(before);
    batch.newOutboxMessages.forEach(onOutboxMessage);

    const again: PendingCommand[] = [];
    for (const { pending, decision, outcome } of verdicts) {
      const id = decision?.draft.pipeline.id ?? '';
      // No version check covers a command that wrote nothing, so its outcome holds only if its pipeline was just read.
      const stands = !decision || (attempted.has(decision) ? written.has(id) : read.has(id));
      // A pipeline that failed its version check had reserved a signal, so the other wake-ups are tried again.
      const missedSignal = leftSignalUnused && pending.command.op === 'wake';
      if (outcome === 'later') again.push(pending);
      else if (stands && !missedSignal) this.answer(pending, outcome);
      else again.push(...this.lose(pending));
    }
    return again;
  }

  private async decideAndCommit(input: BatchInput, database: Queryable, lock: boolean) {
    const { cache, plans, isPolled, clock } = this.options;
    const gathered = await gather(input, { database, cache, plans }, lock);
    const decided = await decideBatch(gathered, database);
    const { writes, attempted } = await writesOf(decided.batch, this.options.sendAt());
    const keptAlive = decided.verdicts.flatMap(taskKeptAlive);
    keptAlive.forEach(this.options.onHeard);
    if (isPolled) await renewPollLeases(database, keptAlive, clock.now());
    input.committing(gathered.items.map(({ pipelineId }) => pipelineId));
    return { ...decided, read: gathered.read, attempted, written: await commit(database, writes) };
  }

  private answer(pending: PendingCommand, outcome: Answer | Error): void {
    if (!(outcome instanceof Error)) pending.resolve(outcome);
    else if (outcome instanceof Refusal) pending.reject(outcome);
    else {
      logFailure(this.options.logger, `a ${pending.command.op} command`, outcome, idsOf(pending.command));
      pending.reject(
        new Refusal('INTERNAL', 'The service failed at this command, and changed nothing. Its log has the cause.'),
      );
    }
  }

  private lose(pending: PendingCommand): PendingCommand[] {
    pending.mustRead = true;
    if (++pending.losses <= MAX_LOSSES) return [pending];
    pending.reject(new Refusal('UNAVAILABLE', 'Other commands kept getting ahead of this one. Send it again.'));
    return [];
  }

  private afterFailure(commands: PendingCommand[], error: unknown): PendingCommand[] {
    const kind = describeFailure(error)?.kind;
    if (kind === 'conflict') return commands.flatMap((pending) => this.lose(pending));
    if (kind === 'unavailable') {
      logFailure(this.options.logger, 'a commit', error);
      // The database that comes back may be a standby or a backup, in which the same versions hold other data.
      this.options.cache.clear();
      const message = 'The database is unavailable, and the command may or may not have taken effect. Repeat it.';
      // Refuse the waiting commands too, or each later batch would sit through the same timeout.
      for (const pending of [...commands, ...this.scheduler.takeAll()])
        pending.reject(new Refusal('UNAVAILABLE', message));
      return [];
    }
    const [only] = commands;
    if (only && commands.length === 1) {
      this.answer(only, error as Error);
      return [];
    }
    for (const pending of commands) pending.isSuspect = true;
    return commands;
  }
}

function taskKeptAlive({ pending, outcome }: Verdict) {
  const isSignOfLife = isHeartbeatOrClaim(pending.command) || 'isPartial' in pending.command;
  return isSignOfLife && outcome !== 'later' && !(outcome instanceof Error) ? (outcome.task ?? []) : [];
}

function idsOf(command: AnyCommand) {
  const taskId = taskIdOf(command);
  return {
    pipelineId: 'pipelineId' in command ? publicId('pipeline', command.pipelineId) : undefined,
    taskId: taskId && publicId('task', taskId),
  };
}
