/**
 * The service's rules with memory in place of a database. It is synchronous, and does nothing by itself: its caller delivers
 * the outbox messages, moves the clock and takes the released messages, in whatever order it likes.
 */

import { notFound, Refusal } from '../../common/model/errors.ts';
import type { Actor } from '../../common/model/permissions.ts';
import { catchRefusal, type Draft, SYSTEM } from '../../engine/draft.ts';
import type { OutboxEntry, PlanEvent } from '../../engine/effects.ts';
import type { Task } from '../../engine/model.ts';
import { hidesForEndedChildren } from '../../engine/secrets/adopt.ts';
import { Batch, type BatchReads, type StoredPipeline } from '../../rules/batch.ts';
import { type Answer, type AnyCommand, type Submission, taskIdOf } from '../../rules/commands.ts';
import { recordsOf } from '../../rules/idempotency.ts';
import {
  eventMessage,
  failureToKeep,
  firingsOf,
  type Incoming,
  matching,
  type Subscriber,
} from '../../rules/triggers.ts';

import { MemoryPlans } from './memory/plans.ts';
import { MemoryStore, type PipelineRecord } from './memory/store.ts';

export const ANYONE: Actor = { name: 'anonymous', permissions: ['*'] };

export interface MemoryServiceOptions {
  now?: number;
  newId?: () => string;

  /** Called after each commit. `draft.effects` and `draft.changedTasks` tell what it changed. */
  onCommit?: (draft: Draft) => void;
}

export class MemoryService {
  /** Epoch milliseconds. Setting it fires nothing: see `fireNextDue` and `advanceTo`. */
  now: number;
  readonly plans: MemoryPlans;
  readonly store = new MemoryStore(() => this.now);
  /** The events delivered so far, by id, oldest first. */
  readonly events = new Map<string, PlanEvent>();
  private readonly reads: BatchReads<StoredPipeline>;
  /** For a child or an event's subscriber, the first pipeline of the chain that led to it. */
  private readonly origins = new Map<string, string>();

  constructor(private readonly options: MemoryServiceOptions = {}) {
    this.now = options.now ?? Date.UTC(2030, 0, 1);
    const { store } = this;
    const newId = options.newId ?? countedIds();
    this.plans = new MemoryPlans(newId);
    this.reads = {
      newId,
      random: evenlySpread(),

      createdAt: () => this.now,
      plan: (id) => this.plans.find(id),
      signals: store.signals,
      idempotencyRecord: (key) => {
        const record = store.idempotencyRecords.get(key);
        return (record?.expiresAt ?? Infinity) > this.now ? record : undefined;
      },
      pipeline: (id) => {
        const record = store.pipelines.get(id);
        return record && { pipeline: record.pipeline, tasks: record.workingSet };
      },
    };
  }

  /** Applies the commands in one commit where it can, as a busy server does. */
  submitAll(submissions: Submission[]): (Answer | Refusal)[] {
    const batch = new Batch(this.reads, this.now);
    const loaded: Task[] = [];
    const outcomes = submissions.map((submission) => {
      const { command } = submission;
      const task = this.findTask(taskIdOf(command) ?? '');
      if (task) {
        this.record(task.pipelineId).workingSet.set(task.id, task);
        loaded.push(task);
      }
      const pipelineId = 'pipelineId' in command ? command.pipelineId : task?.pipelineId;
      const planToStart = 'plan' in command ? this.plans.resolve(command.plan) : undefined;
      const planName = planToStart instanceof Refusal ? undefined : planToStart?.name;
      const idempotencyRecords = recordsOf(submission, planName, this.now);
      const outcome = batch.apply({ submission, pipelineId, planToStart, idempotencyRecords });
      if (outcome instanceof Error && !(outcome instanceof Refusal)) throw outcome;
      return outcome as Answer | Refusal | 'later';
    });
    this.store.commit(batch, loaded);
    for (const { draft } of batch.decisions.values()) this.options.onCommit?.(draft);
    const later = submissions.filter((_, index) => outcomes[index] === 'later');
    // A shift may be waiting for its pipeline, or an older one, to get through its signals.
    while (later.length > 0 && (this.nextDueAt ?? Infinity) <= this.now) this.fireNextDue();
    const rest = later.length > 0 ? this.submitAll(later) : [];
    return outcomes.map((outcome) => (outcome === 'later' ? (rest.shift() as Answer | Refusal) : outcome));
  }

  /** Returns the refusal, if there is one. */
  submit(command: AnyCommand, actor = ANYONE): Refusal | undefined {
    const [outcome] = this.submitAll([{ command, origin: { actor } }]);
    return outcome instanceof Refusal ? outcome : undefined;
  }

  /** Throws the refusal, if there is one. */
  run(submission: Submission): Answer {
    const [outcome = {}] = this.submitAll([submission]);
    if (outcome instanceof Refusal) throw outcome;
    return outcome;
  }

  /** Gives the pipelines that a message starts. Throws a `Refusal` where a server would park or refuse the message. */
  receive(message: Incoming, subscribers: Subscriber[]): string[] {
    const outcomes = subscribers
      .flatMap((subscriber) => firingsOf(subscriber, message, this.now))
      .map((firing) => {
        const { submission } = firing;
        const outcome = submission instanceof Refusal ? submission : catchRefusal(() => this.run(submission));
        const failure = failureToKeep(firing, message, outcome);
        return failure ? this.run(failure) : outcome;
      });
    // One trigger's refusal has not kept the message from the others.
    return outcomes.flatMap((outcome) => {
      if (outcome instanceof Refusal) throw outcome;
      return outcome.pipeline?.id ?? [];
    });
  }

  record(pipelineId: string): PipelineRecord {
    const record = this.store.pipelines.get(pipelineId);
    if (!record) throw notFound('pipeline', pipelineId);
    return record;
  }

  findTask(taskId: string): Task | undefined {
    return this.store.pipelines.get(this.store.pipelineIdByTask.get(taskId) ?? '')?.tasks.get(taskId);
  }

  /** The attempts released since the last call. `queuedMessage` prints what a consumer would get. */
  takeReleased(): Task[] {
    return this.store.released.splice(0);
  }

  /** The outbox messages that wait for no other, oldest first. */
  deliverableOutboxMessages(): OutboxEntry[] {
    const { outboxMessages } = this.store;
    return [...outboxMessages.values()].filter(({ afterId }) => afterId === undefined || !outboxMessages.has(afterId));
  }

  /** An outbox message may be delivered again, at any later time. */
  deliver({ id, outboxMessage: command }: OutboxEntry): void {
    if (command.op === 'event') this.startSubscribers(id, command);
    else if (command.op === 'hideInChildren') {
      const tasks = [...this.record(command.pipelineId).tasks.values()];
      for (const hide of hidesForEndedChildren(command, tasks)) this.submit(hide, SYSTEM);
    } else if (command.op === 'offerSignals') {
      const { name, key, youngerThan = '' } = command;
      const listeners = this.store.signals.listenersOf(name, key).filter((id) => id > youngerThan);
      for (const pipelineId of listeners) this.submit({ op: 'wake', pipelineId }, SYSTEM);
    } else {
      if (command.op === 'startChild') this.origins.set(command.pipelineId, this.originOf(command.parent.pipelineId));
      this.submitAll([{ command, origin: { actor: SYSTEM }, outboxMessage: { id } }]);
    }
    this.store.outboxMessages.delete(id);
  }

  /** In the order of posting, those that they bring about included. */
  deliverAll(): void {
    for (const outboxMessage of this.store.outboxMessages.values()) this.deliver(outboxMessage);
  }

  /** The time of the next timer, deadline, retry, timeout or end of a rate's window. */
  get nextDueAt(): number | undefined {
    return this.store.agenda.nextDueAt;
  }

  /** Whether anything will fall due for a pipeline other than these and those that they started. */
  hasDueApartFrom(pipelineIds: ReadonlySet<string>): boolean {
    const counts = (id: string) => !pipelineIds.has(this.originOf(id));
    const { agenda, pipelines } = this.store;
    if (agenda.some((due) => due.op !== 'expirePermit' && counts(due.pipelineId))) return true;
    if (!agenda.some((due) => due.op === 'expirePermit')) return false;
    return [...pipelines].some(
      ([id, { tasks }]) => counts(id) && [...tasks.values()].some(({ heldBy }) => heldBy === 'rate'),
    );
  }

  /** Fires the earliest thing whose time has come, and returns whether there was one. */
  fireNextDue(): boolean {
    const due = this.store.agenda.takeDue(this.now);
    if (due?.op === 'expirePermit') this.store.permits.remove(due.id, due.limit);
    else if (due) this.submit(due, SYSTEM);
    return due !== undefined;
  }

  /** Moves the clock, stopping at each due time on the way, and delivers every outbox message. */
  advanceTo(time: number): void {
    this.deliverAll();
    for (let dueAt = this.nextDueAt; dueAt !== undefined && dueAt <= time; dueAt = this.nextDueAt) {
      this.now = Math.max(this.now, dueAt);
      this.fireNextDue();
      this.deliverAll();
    }
    this.now = Math.max(this.now, time);
  }

  private originOf(pipelineId: string): string {
    return this.origins.get(pipelineId) ?? pipelineId;
  }

  private startSubscribers(id: string, event: PlanEvent): void {
    this.events.set(id, event);
    const message = eventMessage(id, event);
    for (const started of this.receive(message, matching(this.plans.subscribers, message.source, event.name)))
      this.origins.set(started, this.originOf(event.sourceId));
  }
}

/** The same on every run, so that a failing test fails again. */
function countedIds(): () => string {
  let count = 0;
  return () => {
    count += 1;
    return `00000000-0000-7000-8000-${count.toString(16).padStart(12, '0')}`;
  };
}

/** A repeatable stand-in for `Math.random`. Multiples of the golden ratio spread evenly, which is all that jitter needs. */
function evenlySpread(): () => number {
  let value = 0;
  return () => {
    value = (value + (Math.sqrt(5) - 1) / 2) % 1;
    return value;
  };
}
