/**
 * The one path by which pipelines change. Whatever is waiting forms the next batch: it is read, decided and committed
 * as one, and nothing ever waits for a batch to fill.
 */

import type { Logger } from 'winston';
import { logFailure } from '../../background/log-failure.ts';
import { Refusal } from '../../common/errors.ts';
import { publicId } from '../../common/ids.ts';
import type { Draft } from '../../engine/draft.ts';
import type { OutboxEntry } from '../../engine/effects.ts';
import { hasJustEnded } from '../../engine/phase.ts';
import { addDraft } from '../../store/commit/add-draft.ts';
import { commit } from '../../store/commit/index.ts';
import { type Database, describeFailure, type Queryable } from '../../store/database/index.ts';
import { renewPollLeases } from '../../store/outboxes/tasks.ts';
import type { Versions } from '../../store/pipelines/load.ts';
import type { PlanCatalog } from '../../store/plans/catalog.ts';
import type { Observers } from '../observers.ts';
import type { Answer, Origin } from '../types.ts';
import { Batch, type Verdict } from './batch.ts';
import type { PipelineCache } from './cache.ts';
import type { Slot } from './extra-writes.ts';
import { gather } from './gather.ts';
import { type AnyCommand, isSignOfLife, type Job, taskIdOf } from './job.ts';
import { type BatchInput, Scheduler } from './scheduler.ts';

/** A pipeline that another replica keeps writing would never be won without a lock. */
const LOSSES_BEFORE_LOCKING = 3;
const MAX_LOSSES = 50;

interface QueueOptions {
  database: Database;
  plans: PlanCatalog;
  cache: PipelineCache;
  logger: Logger;
  telemetry: Observers;
  /** Whether consumers poll, and so hold leases. */
  isPolled: boolean;
  /** When anyone but this replica may send a message that is released now. */
  sendAt(): number;
  /** Called after the commit, before the answers, while the draft's `storedTasks` are still as they were. */
  onCommitted(draft: Draft): void;
  onOutboxMessage(outboxMessage: OutboxEntry): void;
}

export class CommandQueue {
  private readonly scheduler: Scheduler;

  constructor(private readonly options: QueueOptions) {
    this.scheduler = new Scheduler(options.cache, (input) =>
      this.process(input).catch((error) => this.afterFailure(input.jobs, error)),
    );
  }

  submit(command: AnyCommand, origin: Origin, outboxMessage?: Job['outboxMessage']): Promise<Answer> {
    const { tracing } = this.options.telemetry;
    if (!tracing) return this.enqueue(command, origin, outboxMessage);
    return tracing.command(command, origin, (traced) => this.enqueue(command, traced, outboxMessage));
  }

  private enqueue(command: AnyCommand, origin: Origin, outboxMessage: Job['outboxMessage']): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const mustRead = isSignOfLife(command);
      this.scheduler.add({ command, origin, outboxMessage, mustRead, losses: 0, isSuspect: false, resolve, reject });
    });
  }

  /** Commands that wait or are being committed. */
  get length(): number {
    return this.scheduler.length;
  }

  /** Resolves once nothing waits. */
  idle(): Promise<void> {
    return this.scheduler.idle();
  }

  /** Returns the jobs to decide again, in their order. */
  private async process(input: BatchInput): Promise<Job[]> {
    const { database, cache, onCommitted, onOutboxMessage } = this.options;
    const { metrics, tracing } = this.options.telemetry;
    const startedAt = performance.now();
    const { batch, attempted, written } = input.jobs.some((job) => job.losses >= LOSSES_BEFORE_LOCKING)
      ? await database.transaction((transaction) => this.decideAndCommit(input, transaction, true))
      : await this.decideAndCommit(input, database, false);

    metrics?.batchCommitted(input.jobs.length, performance.now() - startedAt);
    this.scheduler.putOff = batch.shares.putOff;
    let leftSignalUnused = false;
    for (const [{ draft, before }, versions] of attempted) {
      if (!written.has(draft.pipeline.id)) {
        leftSignalUnused ||= draft.effects.some(({ kind }) => kind === 'signalUsed');
        continue;
      }
      onCommitted(draft);
      metrics?.committed(draft, before?.pipeline);
      if (tracing && hasJustEnded(draft.pipeline, before?.pipeline)) tracing.ended(draft.pipeline);
      cache.rememberCommit(draft, before, versions);
    }
    batch.extraWrites.outboxMessages.forEach(onOutboxMessage);

    const again: Job[] = [];
    for (const { job, slot, outcome } of batch.verdicts) {
      const id = slot?.draft.pipeline.id ?? '';
      // What changes nothing has no version to guard it, and stands only on a fresh read.
      const stands = !slot || (attempted.has(slot) ? written.has(id) : batch.reads.read.has(id));
      // A pipeline that failed its version check had reserved a signal, so the other wake-ups are tried again.
      const missedSignal = leftSignalUnused && job.command.op === 'wake';
      if (outcome === 'later') again.push(job);
      else if (stands && !missedSignal) this.answer(job, outcome);
      else again.push(...this.lose(job));
    }
    return again;
  }

  private async decideAndCommit(input: BatchInput, database: Queryable, lock: boolean) {
    const { cache, plans, isPolled } = this.options;
    const batch = new Batch(await gather(input, { database, cache, plans }, lock));
    await batch.decideAll();

    const sendAt = this.options.sendAt();
    const attempted = new Map<Slot, Versions>();
    for (const slot of batch.slots.values()) {
      const { draft, before, hasDependents } = slot;
      const changed = draft.pipeline !== before?.pipeline || draft.changedTasks.size + draft.effects.length > 0;
      if (changed || hasDependents) attempted.set(slot, addDraft(batch.extraWrites.writes, slot, sendAt));
    }
    if (isPolled) await renewPollLeases(database, batch.verdicts.flatMap(taskKeptAlive), Date.now());
    input.committing(batch.reads.items.map(({ pipelineId }) => pipelineId));
    return { batch, attempted, written: await commit(database, batch.extraWrites.writes) };
  }

  private answer(job: Job, outcome: Answer | Error): void {
    if (!(outcome instanceof Error)) job.resolve(outcome);
    else if (outcome instanceof Refusal) job.reject(outcome);
    else {
      logFailure(this.options.logger, `a ${job.command.op} command`, outcome, idsOf(job.command));
      job.reject(
        new Refusal('INTERNAL', 'The service failed at this command, and changed nothing. Its log has the cause.'),
      );
    }
  }

  private lose(job: Job): Job[] {
    job.mustRead = true;
    if (++job.losses <= MAX_LOSSES) return [job];
    job.reject(new Refusal('UNAVAILABLE', 'Other commands kept getting ahead of this one. Send it again.'));
    return [];
  }

  private afterFailure(jobs: Job[], error: unknown): Job[] {
    const kind = describeFailure(error)?.kind;
    if (kind === 'conflict') return jobs.flatMap((job) => this.lose(job));
    if (kind === 'unavailable') {
      logFailure(this.options.logger, 'a commit', error);
      // What comes back may be a standby or a backup, with other pipelines under the same versions.
      this.options.cache.clear();
      const message = 'The database is unavailable, and the command may or may not have taken effect. Repeat it.';
      // Those that wait would each meet the same timeout, one batch after another.
      for (const job of [...jobs, ...this.scheduler.takeAll()]) job.reject(new Refusal('UNAVAILABLE', message));
      return [];
    }
    const [only] = jobs;
    if (only && jobs.length === 1) {
      this.answer(only, error as Error);
      return [];
    }
    for (const job of jobs) job.isSuspect = true;
    return jobs;
  }
}

function taskKeptAlive({ job, outcome }: Verdict) {
  return isSignOfLife(job.command) && outcome !== 'later' && !(outcome instanceof Error) ? (outcome.task ?? []) : [];
}

function idsOf(command: AnyCommand) {
  const taskId = taskIdOf(command);
  return {
    pipelineId: 'pipelineId' in command ? publicId('pipeline', command.pipelineId) : undefined,
    taskId: taskId && publicId('task', taskId),
  };
}
