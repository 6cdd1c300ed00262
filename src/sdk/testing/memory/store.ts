/** What a server keeps in its database, and what a commit does to it. */

import type { SystemCommand } from '../../../engine/commands.ts';
import type { Draft } from '../../../engine/draft.ts';
import type { Effect, OutboxEntry } from '../../../engine/effects.ts';
import type { JournalEntry, Transaction } from '../../../engine/history.ts';
import type { Limit, Pipeline, Task } from '../../../engine/model.ts';
import { wakeAt } from '../../../engine/transitions/timers.ts';
import { dropHistory, isPinned, oldestSequenceNeeded } from '../../../engine/working-set.ts';
import type { CompiledPlan } from '../../../plan/compile.ts';
import { type Batch, isNewlyReleased, type StoredPipeline } from '../../../rules/batch.ts';
import type { StoredIdempotencyRecord } from '../../../rules/idempotency.ts';
import { Agenda } from './agenda.ts';

import { MemoryPermits } from './permits.ts';
import { MemorySignals } from './signals.ts';

export interface PipelineRecord {
  plan: CompiledPlan;
  pipeline: Pipeline;
  /** Every task that it has had, oldest first. */
  tasks: Map<string, Task>;
  /** The tasks that a decision sees. */
  workingSet: Map<string, Task>;
  /** Those of them that will become history once their visit is over. */
  unpinned: Map<string, Task>;
  transactions: Transaction[];
  journal: JournalEntry[];
}

type Due = Extract<SystemCommand, { op: 'wake' | 'taskDue' }> | { op: 'expirePermit'; id: string; limit: Limit };

export class MemoryStore {
  readonly pipelines = new Map<string, PipelineRecord>();
  readonly pipelineIdByTask = new Map<string, string>();
  /** Posted and not yet delivered, oldest first. */
  readonly outboxMessages = new Map<string, OutboxEntry>();
  /** Attempts that have gone out to a queue, each as its task stood then. */
  readonly released: Task[] = [];
  readonly agenda = new Agenda<Due>();
  readonly idempotencyRecords = new Map<string, StoredIdempotencyRecord>();
  readonly signals: MemorySignals;
  readonly permits = new MemoryPermits((permit) =>
    this.post({ id: permit.permitId, outboxMessage: { op: 'admit', ...permit } }),
  );

  constructor(now: () => number) {
    this.signals = new MemorySignals(now);
  }

  /** `loaded` are the tasks that were put in a working set only because a command named them. */
  commit(batch: Batch<StoredPipeline>, loaded: Task[]): void {
    for (const [key, record] of batch.idempotencyRecords) this.idempotencyRecords.set(key, record);

    for (const { key, signal, bytes } of batch.signals.added) this.signals.add(key, signal, bytes);
    for (const { draft } of batch.decisions.values()) this.commitDraft(draft, loaded);
    for (const entry of batch.newOutboxMessages) this.post(entry);
  }

  private post(entry: OutboxEntry): void {
    this.outboxMessages.set(entry.id, entry);
  }

  private commitDraft(draft: Draft, loaded: Task[]): void {
    const { plan, pipeline, changedTasks } = draft;
    const known = this.pipelines.get(pipeline.id);
    const before = known?.pipeline;
    const record = known ?? {
      plan,
      pipeline,
      tasks: new Map(),
      workingSet: new Map(),
      unpinned: new Map(),
      transactions: [],
      journal: [],
    };
    this.pipelines.set(pipeline.id, record);
    record.plan = plan;
    record.pipeline = pipeline;
    this.agenda.set(pipeline.id, wakeAt(pipeline), { op: 'wake', pipelineId: pipeline.id });
    this.signals.track(before, pipeline);
    for (const task of changedTasks.values()) {
      if (isNewlyReleased(draft, task)) this.released.push(task);
      this.putTask(record, task);
    }
    for (const effect of draft.effects) this.carryOut(record, effect, draft.now);

    // As on a server, later decisions see only the tasks that still matter.
    const touched = [...loaded, ...changedTasks.values()];
    for (const task of touched) {
      if (isPinned(task)) record.unpinned.delete(task.id);
      else record.unpinned.set(task.id, task);
    }
    // Usually only the touched tasks are checked, so that a report in a wide fan-out does not walk all the others.
    const hasMovedOn = before && oldestSequenceNeeded(before) !== oldestSequenceNeeded(pipeline);
    const candidates = hasMovedOn ? [...record.unpinned.values()] : touched;
    const kept = new Map(candidates.map((task) => [task.id, task]));
    dropHistory(pipeline, kept);
    for (const { id } of candidates) {
      if (kept.has(id)) continue;
      record.workingSet.delete(id);
      record.unpinned.delete(id);
    }
  }

  private putTask(record: PipelineRecord, task: Task): void {
    const { id, pipelineId } = task;

    record.tasks.set(id, task);
    record.workingSet.set(id, task);
    this.pipelineIdByTask.set(id, pipelineId);
    this.agenda.set(id, task.dueAt, { op: 'taskDue', pipelineId, taskId: id });
  }

  private carryOut(record: PipelineRecord, effect: Effect, now: number): void {
    switch (effect.kind) {
      case 'transaction':
        record.transactions.push(effect.transaction);
        break;
      case 'journal':
        record.journal.push(effect.entry);
        break;
      case 'data':
        break;
      case 'outbox':
        this.post(effect);
        break;
      case 'signalUsed':
        this.signals.use(effect.id);
        break;
      case 'signalsExtended':
        this.signals.extend(effect);
        break;
      case 'keyLeft':
        this.signals.noteLeft(effect.name, effect.key, record.pipeline, now);
        break;
      case 'permitAsked':
        this.permits.ask({ permitId: effect.id, pipelineId: record.pipeline.id, taskId: effect.taskId }, effect.limit);
        break;
      case 'permitReturned': {
        const { id, limit } = effect;
        // A rate's permit goes on counting for the length of its window.
        if (limit.perMs === undefined || !effect.used) this.permits.remove(id, limit);
        else this.agenda.set(id, now + limit.perMs, { op: 'expirePermit', id, limit });
        break;
      }
      default:
        effect satisfies never;
    }
  }
}
