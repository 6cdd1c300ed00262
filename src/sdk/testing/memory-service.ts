/**
 * The engine with memory in place of a database. It is synchronous, and does nothing by itself: its caller delivers
 * the outbox messages, moves the clock and takes the released messages, in whatever order it likes.
 */

import { notFound, Refusal } from '../../common/errors.ts';
import { type Json, type JsonObject, parseJson } from '../../common/json.ts';
import { TRIGGER_LIFE_MS } from '../../common/limits.ts';
import type { Actor } from '../../common/permissions.ts';
import { answerToRefused } from '../../engine/children.ts';
import type { Command, Start } from '../../engine/commands.ts';
import { decide } from '../../engine/decide.ts';
import { Draft, SYSTEM, type World } from '../../engine/draft.ts';
import type { OutboxEntry, OutboxMessage, PlanEvent, StartChild } from '../../engine/effects.ts';
import type { ChildPlan, Pipeline, Task } from '../../engine/model.ts';
import { hidesForEndedChildren } from '../../engine/secrets/relatives.ts';
import { startPipeline } from '../../engine/start.ts';
import { startOrFail, triggerActor } from '../../engine/start-triggered.ts';
import { signalLife } from '../../engine/transitions/keys.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import type { IdempotencyRecord } from './memory/idempotency.ts';
import { MemoryPlans } from './memory/plans.ts';
import { MemoryStore, type PipelineRecord } from './memory/store.ts';
import { countedIds, evenlySpread } from './memory/world.ts';

export const ANYONE: Actor = { name: 'anonymous', permissions: ['*'] };

export interface MemoryServiceOptions {
  now?: number;
  newId?: () => string;
  random?: () => number;
  /** On by default: decisions see only the tasks that a server would load. */
  dropsHistory?: boolean;
  /** Called after each commit. `draft.effects` and `draft.changedTasks` tell what it changed. */
  onCommit?: (draft: Draft) => void;
}

export class MemoryService {
  /** Epoch milliseconds. Setting it fires nothing: see `fireNextDue` and `advanceTo`. */
  now: number;
  readonly plans: MemoryPlans;
  readonly store: MemoryStore;
  /** The events delivered so far, by id, oldest first. */
  readonly events = new Map<string, PlanEvent>();
  private readonly newId: () => string;
  private readonly random: () => number;
  private readonly refusedChildren = new Set<string>();
  /** For a child or an event's subscriber, the first pipeline of the chain that led to it. */
  private readonly origins = new Map<string, string>();

  constructor(private readonly options: MemoryServiceOptions = {}) {
    this.now = options.now ?? Date.UTC(2030, 0, 1);
    this.newId = options.newId ?? countedIds();
    this.random = options.random ?? evenlySpread();
    this.plans = new MemoryPlans(this.newId);
    this.store = new MemoryStore(this.newId, options.dropsHistory ?? true);
  }

  /**
   * Throws a `Refusal` where the pipeline may not start. A known `correlationId` gives the pipeline that it started.
   */
  init(ref: ChildPlan, start: Start = {}, actor = ANYONE, id = this.newId()): Pipeline {
    const plan = this.plans.resolve(ref);
    const begin = () => this.commit(startPipeline(plan, id, start, actor, this.world()));
    const { correlationId, params = {}, toState = null } = start;
    if (!correlationId) return this.record(begin()).pipeline;
    const key = [plan.name, correlationId];
    const idempotencyRecord: IdempotencyRecord = {
      label: 'correlation id',
      key,
      request: [params, toState],
      expiresAt: Infinity,
    };
    return this.record(this.store.idempotencyRecords.startOnce(idempotencyRecord, this.now, begin)).pipeline;
  }

  /** Returns the pipeline's id. A plan that refuses a tick or an event leaves one that has failed. */
  startTriggered(kind: 'cron' | 'event', plan: CompiledPlan, params: JsonObject | undefined): string {
    return this.commit(startOrFail(plan, this.newId(), { params }, triggerActor(kind), this.world()));
  }

  /** Returns the pipeline's id. Throws a `Refusal` where a server would park the message. */
  startFromQueue({ name }: CompiledPlan, queue: string, params: JsonObject, messageId: string | undefined): string {
    const begin = () => this.init({ name }, { params }, triggerActor('queue')).id;
    if (!messageId) return begin();
    const expiresAt = this.now + TRIGGER_LIFE_MS;
    const idempotencyRecord: IdempotencyRecord = {
      label: 'message id',
      key: [name, queue, messageId],
      request: params,
      expiresAt,
    };
    return this.store.idempotencyRecords.startOnce(idempotencyRecord, this.now, begin);
  }

  /** Returns the refusal, if there is one. */
  submit(command: Command, actor = ANYONE): Refusal | undefined {
    const pipelineId = 'pipelineId' in command ? command.pipelineId : this.store.pipelineIdByTask.get(command.taskId);
    if (pipelineId !== undefined && this.store.pipelines.has(pipelineId)) {
      return this.submitTogether(pipelineId, [command], actor)[0];
    }
    return 'pipelineId' in command ? notFound('pipeline', command.pipelineId) : notFound('task', command.taskId);
  }

  /** Several commands for one pipeline in one commit, as a busy server takes them. */
  submitTogether(pipelineId: string, commands: Command[], actor = ANYONE): (Refusal | undefined)[] {
    const { plan, pipeline, tasks, workingSet } = this.record(pipelineId);
    const named = commands.flatMap((command) => ('taskId' in command && tasks.get(command.taskId ?? '')) || []);
    for (const task of named) workingSet.set(task.id, task);
    const draft = new Draft(plan, pipeline, workingSet, this.world());
    const refusals = commands.map((command) => decide(draft, command, actor));
    this.commit(draft, named);
    return refusals;
  }

  /** The signal waits for a listener, which hears of it by outbox message. */
  signalByKey(key: string, name: string, payload: Json = null, ttl?: string, sender = ANYONE): void {
    this.store.signals.add(key, { id: this.newId(), name, payload, sender, ...signalLife(ttl, this.now) });
    this.store.post({ op: 'offerSignals', name, key });
  }

  record(pipelineId: string): PipelineRecord {
    const record = this.store.pipelines.get(pipelineId);
    if (!record) throw notFound('pipeline', pipelineId);
    return record;
  }

  task(taskId: string): Task {
    const task = this.store.pipelines.get(this.store.pipelineIdByTask.get(taskId) ?? '')?.tasks.get(taskId);
    if (!task) throw notFound('task', taskId);
    return task;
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
  deliver({ id, outboxMessage }: OutboxEntry): void {
    this.store.outboxMessages.delete(id);
    if (outboxMessage.op === 'startChild') this.startChild(outboxMessage);
    else if (outboxMessage.op === 'event') this.startSubscribers(id, outboxMessage);
    else if (outboxMessage.op === 'hideInChildren') {
      const tasks = [...this.record(outboxMessage.pipelineId).tasks.values()];
      for (const hide of hidesForEndedChildren(outboxMessage, tasks)) this.submit(hide, SYSTEM);
    } else if (outboxMessage.op === 'offerSignals') {
      const listeners = this.store.signals.listenersOf(outboxMessage.name, outboxMessage.key);
      for (const pipelineId of listeners) this.submit({ op: 'wake', pipelineId }, SYSTEM);
    } else {
      this.answerIfRefused(outboxMessage, this.submit(outboxMessage, SYSTEM));
    }
  }

  /** In the order of posting, those that they bring about included. */
  deliverAll(): void {
    for (const outboxMessage of this.store.outboxMessages.values()) this.deliver(outboxMessage);
  }

  /** The time of the next timer, deadline, retry, timeout or end of a rate's window. */
  get nextDueAt(): number | undefined {
    return this.store.agenda.nextDueAt;
  }

  /** Whether time has anything in store for a pipeline that is none of these, and that none of them led to. */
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
    if (this.events.has(id)) return;
    this.events.set(id, event);
    const params = parseJson(event.data) as JsonObject;
    for (const plan of this.plans.triggeredBy('event', event.name)) {
      this.origins.set(this.startTriggered('event', plan, params), this.originOf(event.sourceId));
    }
  }

  private answerIfRefused(outboxMessage: OutboxMessage, refusal: Refusal | undefined): void {
    const answer = refusal && answerToRefused(outboxMessage, refusal);
    if (answer) this.store.post(answer);
  }

  private startChild(outboxMessage: StartChild): void {
    const { pipelineId, plan, params, secrets, parent, originId, initiator } = outboxMessage;
    if (this.store.pipelines.has(pipelineId) || this.refusedChildren.has(pipelineId)) return;
    this.origins.set(pipelineId, this.originOf(parent.pipelineId));
    try {
      this.init(plan, { params, secrets, parent, originId }, initiator, pipelineId);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refusedChildren.add(pipelineId);
      this.answerIfRefused(outboxMessage, error);
    }
  }

  /** Returns the pipeline's id. */
  private commit(draft: Draft, loaded?: Task[]): string {
    this.store.commit(draft, loaded);
    this.options.onCommit?.(draft);
    return draft.pipeline.id;
  }

  private world(): World {
    const { now, newId, random } = this;
    const plan = (id: string) => this.plans.find(id);
    return { now, newId, random, plan, keyedSignals: (name, key) => this.store.signals.unused(name, key) };
  }
}
