/** What a server keeps in its database, and what a commit does to it. */
import type { SystemCommand } from '../../../engine/commands.ts';
import type { Draft } from '../../../engine/draft.ts';
import type { Effect, Letter, PostedLetter } from '../../../engine/effects.ts';
import type { JournalEntry, Limit, Pipeline, Task, Transaction } from '../../../engine/model.ts';
import { wakeAt } from '../../../engine/triggers/timers.ts';
import { dropHistory, oldestSequenceNeeded } from '../../../engine/working-set.ts';
import type { CompiledPlan } from '../../../plan/compile.ts';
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
  transactions: Transaction[];
  journal: JournalEntry[];
}

export type Due = Extract<SystemCommand, { op: 'wake' | 'taskDue' }> | { op: 'expirePermit'; id: string; limit: Limit };

export class MemoryStore {
  readonly pipelines = new Map<string, PipelineRecord>();
  readonly pipelineIdByTask = new Map<string, string>();
  /** Posted and not yet delivered, oldest first. */
  readonly letters = new Map<string, PostedLetter>();
  /** Attempts that have gone out to a queue, each as its task stood then. */
  readonly released: Task[] = [];
  readonly agenda = new Agenda<Due>();
  readonly signals = new MemorySignals();
  readonly permits = new MemoryPermits(({ id, pipelineId, taskId }) =>
    this.post({ op: 'admit', pipelineId, taskId, permitId: id }),
  );

  constructor(
    private readonly newId: () => string,
    private readonly dropsHistory: boolean,
  ) {}

  post(letter: Letter): void {
    const id = this.newId();
    this.letters.set(id, { id, letter });
  }

  /** `loaded` are the tasks that were put in the working set only because a command named them. */
  commit(draft: Draft, loaded: Task[] = []): void {
    const { plan, pipeline, changedTasks } = draft;
    const known = this.pipelines.get(pipeline.id);
    const before = known?.pipeline;
    const record = known ?? { plan, pipeline, tasks: new Map(), workingSet: new Map(), transactions: [], journal: [] };
    this.pipelines.set(pipeline.id, record);
    record.plan = plan;
    record.pipeline = pipeline;
    this.agenda.set(pipeline.id, wakeAt(pipeline), { op: 'wake', pipelineId: pipeline.id });
    this.signals.track(before, pipeline);
    for (const task of changedTasks.values()) this.putTask(record, task);
    for (const effect of draft.effects) this.carryOut(record, effect, draft.now);

    if (!this.dropsHistory) return;
    if (before && oldestSequenceNeeded(before) !== oldestSequenceNeeded(pipeline)) {
      dropHistory(pipeline, record.workingSet);
      return;
    }
    // Only a task that was touched can have become history, so a wide fan-out is not walked for each report.
    const touched = [...loaded, ...changedTasks.values()];
    const kept = new Map(touched.map((task) => [task.id, task]));
    dropHistory(pipeline, kept);
    for (const { id } of touched) if (!kept.has(id)) record.workingSet.delete(id);
  }

  private putTask(record: PipelineRecord, task: Task): void {
    const { id, pipelineId } = task;
    const isNewAttempt = task.attempt > (record.tasks.get(id)?.attempt ?? 0);
    if (isNewAttempt && task.status === 'open' && task.queueName !== null) this.released.push(task);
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
      case 'letter':
        this.letters.set(effect.id, effect);
        break;
      case 'signalUsed':
        this.signals.use(effect.id);
        break;
      case 'permitAsked':
        this.permits.ask({ ...effect, pipelineId: record.pipeline.id });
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
