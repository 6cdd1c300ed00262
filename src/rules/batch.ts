/**
 * Applies commands in order, given what has been read for them, and collects what must be committed. The service and
 * the test kit both run this; they differ only in where they read and write.
 */

import { merge } from '../common/json/merge.ts';
import { notFound, Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import type { Actor } from '../common/model/permissions.ts';
import { SECOND_MS } from '../common/time/units.ts';
import { answerToRefused } from '../engine/children.ts';
import type { Command } from '../engine/commands.ts';
import { decide } from '../engine/decide.ts';
import { Draft, SYSTEM, type World } from '../engine/draft.ts';
import type { OutboxEntry, OutboxMessage, StartChild } from '../engine/effects.ts';
import { isChildTask, type Pipeline, type Task } from '../engine/model.ts';
import { messageOf } from '../engine/secrets/messages.ts';
import { mayRepeatInit } from '../engine/secrets/taint.ts';
import { startOrFail, startPipeline } from '../engine/start.ts';
import { signalLife } from '../engine/transitions/keys.ts';
import { hasSignalsToExamine } from '../engine/transitions/signal-moves.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { secretSearchOf } from '../redaction/secret-search.ts';
import { type Answer, type Init, type SignalByKey, type Submission, taskIdOf } from './commands.ts';
import { type LabelledRecord, type StoredIdempotencyRecord, usedBefore } from './idempotency.ts';
import type { ResolvedPlan } from './plans.ts';
import { BatchSignals, keepsOrder, SignalNotStored, type SignalReads } from './signals.ts';

/** A command, and what has been found out about it. */
export interface BatchItem<Given = Submission> {
  submission: Given;
  pipelineId: string | undefined;
  /** For a command that starts a pipeline. */
  planToStart?: ResolvedPlan | Refusal;
  /** That plan was its name's newest version a while ago. The commit must check that it still is. */
  isPlanAssumed?: boolean;
  idempotencyRecords: LabelledRecord[];
}

export type StoredPipeline = { pipeline: Pipeline; tasks: ReadonlyMap<string, Task> };

export interface BatchReads<Stored> extends Pick<World, 'newId' | 'random' | 'lazyStore' | 'longLoops'> {
  idempotencyRecord(key: string): StoredIdempotencyRecord | undefined;
  /** `deferred` leaves the pipeline's commands for a later batch. */
  pipeline(id: string): Stored | 'deferred' | undefined;
  plan(id: string): CompiledPlan | undefined;
  signals: SignalReads;
  /** When the pipeline that is given this id counts as created. */
  createdAt(id: string): number;
}

/** What a batch does to one pipeline. All its commands share the draft. */
export interface Decision<Stored> {
  draft: Draft;
  /** Undefined for a new pipeline. */
  before: Stored | undefined;
  isPlanAssumed: boolean;
  /** Another row is committed only if this pipeline is, so it must be written even if it is unchanged. */
  hasDependents: boolean;
}

export type Outcome = Answer | Error | 'later';

/** The pipeline whose write a row depends on. Null for a row that stands alone. */
export type Owned<Row> = Row & { owner: string | null };

/** Whether the draft has opened a new attempt, whose message must go out after the commit. */
export function isNewlyReleased(draft: Draft, task: Task): boolean {
  return task.status === 'open' && !isChildTask(task) && task.attempt !== draft.storedTasks.get(task.id)?.attempt;
}

/** How long a shift waits for its pipeline to get through the signals that came before it. */
const MAX_WAIT_FOR_SIGNALS_MS = 10 * SECOND_MS;
const LEAVES_VISIT = new Set(['shift', 'force', 'cancel']);

export class Batch<Stored extends StoredPipeline> {
  readonly decisions = new Map<string, Decision<Stored>>();
  readonly idempotencyRecords = new Map<string, Owned<StoredIdempotencyRecord>>();
  readonly deliveredOutboxMessages: Owned<{ id: string }>[] = [];
  /** Those that belong to no draft. */
  readonly newOutboxMessages: OutboxEntry[] = [];
  readonly signals: BatchSignals;
  readonly world: World;
  /** Set once a command must wait for a later batch. No caller's command may overtake it. */
  private isClosed = false;
  /** The pipelines whose shift waits for them to catch up with their signals. */
  private readonly catchingUp = new Map<string | undefined, Pipeline>();
  /** The latest command whose earlier signals have been taken. If it is run again, they are not looked for again. */
  private afterSignals: Submission | undefined;

  constructor(
    private readonly reads: BatchReads<Stored>,
    now: number,
  ) {
    const { newId, random, plan, lazyStore, longLoops } = reads;
    this.signals = new BatchSignals(reads.signals);
    const keyedSignals: World['keyedSignals'] = (name, key, after) => this.signals.waitingAt(name, key, after);
    this.world = { now, newId, random, plan, keyedSignals, lazyStore, secretSearchOf, ...longLoops?.serve(reads) };
  }

  /** Returns errors instead of throwing them. The engine undoes a command that fails, so the others are unaffected. */
  apply(item: BatchItem): Outcome {
    this.isClosed ||= this.wouldOvertakeShift(item.submission);
    const mustWait = this.isClosed && (keepsOrder(item.submission) || item.submission.origin.isInOrder);
    if (mustWait || this.catchingUp.has(item.pipelineId)) return 'later';
    let outcome: Outcome;
    this.signals.beginCommand(item.submission);
    this.world.longLoops?.beginRun(item.submission);
    try {
      outcome = this.decideItem(item);
    } catch (error) {
      this.isClosed ||= error instanceof SignalNotStored;
      outcome = error instanceof SignalNotStored ? 'later' : (error as Error);
    }
    // After a bug, the outbox message stays and is delivered again.
    if (outcome !== 'later' && (outcome instanceof Refusal || !(outcome instanceof Error)))
      this.markDelivered(item, outcome);
    return outcome;
  }

  decisionOf({ pipelineId = '' }: BatchItem): Decision<Stored> | undefined {
    return this.decisions.get(pipelineId);
  }

  private decideItem(item: BatchItem): Outcome {
    const { command, origin } = item.submission;
    const first = this.firstRecordOf(item);
    if (command.op === 'signalByKey') return first ? {} : this.storeSignal(item, command);
    // A repeated init is answered with the pipeline that the first one made.
    if (command.op === 'init') item.pipelineId = first?.subjectId;

    const { pipelineId } = item;
    const decision = pipelineId === undefined ? undefined : this.open(pipelineId);
    if (decision === 'deferred') return 'later';
    const taskId = taskIdOf(command);
    if (!decision) {
      if (!first && (command.op === 'init' || command.op === 'startChild')) return this.start(item, command);
      return pipelineId ? notFound('pipeline', pipelineId) : notFound('task', `${taskId}`);
    }

    const { draft } = decision;
    if (command.op === 'init' && command.correlationId && !mayRepeatInit(draft.pipeline, origin.actor))
      return usedBefore('correlation id');
    // What the answer shows is read now, as a read after the decision would make the command run twice.
    const named = taskId === undefined ? undefined : draft.findTask(taskId);
    if (named) draft.readAhead([named.result, named.error, command.op === 'claim' && named.payload]);
    if (!first && command.op !== 'startChild') {
      const obstacle = LEAVES_VISIT.has(command.op) && this.takeEarlierSignals(draft, item.submission);
      const refusal = obstacle || this.decide(draft, command as Command, origin.actor);
      if (refusal) return refusal;
    }
    this.addRecords(item, draft.pipeline.id);
    const task = named && draft.withOutcome(draft.task(named.id));
    const isClaim = task && command.op === 'claim';
    return { pipeline: draft.pipeline, task: isClaim ? { ...task, payload: messageOf(draft, task) } : task };
  }

  private decide(draft: Draft, command: Command, actor: Actor): Refusal | undefined {
    const effectsBefore = draft.effects.length;
    const refusal = decide(draft, command, actor);
    this.signals.noteCommand(draft, effectsBefore);
    return refusal;
  }

  private wouldOvertakeShift({ command }: Submission): boolean {
    if (command.op !== 'signalByKey') return false;
    const listens = ({ visit }: Pipeline) => visit.signalKeys?.some(({ key }) => key === command.key);
    return [...this.catchingUp.values()].some(listens);
  }

  /**
   * A signal that has been acknowledged comes first, though its wake-up may still be on its way. Returns what becomes
   * of a shift if the pipeline cannot get through them all at once. An operator's act does not wait for that.
   */
  private takeEarlierSignals(draft: Draft, submission: Submission): Refusal | 'later' | undefined {
    // Guards that read `now` start again at each wake-up, so a shift waits for one pass only.
    const hasWaited = submission.waitsSince !== undefined && !draft.pipeline.catchUp;
    if (hasWaited || this.afterSignals === submission || !hasSignalsToExamine(draft)) return undefined;
    this.decide(draft, { op: 'wake', pipelineId: draft.pipeline.id }, SYSTEM);
    // The wake-up stays made, so a later run of the command must not use its ids again.
    this.afterSignals = submission;
    this.world.longLoops?.beginRun(submission);
    if (!draft.pipeline.catchUp || submission.command.op !== 'shift') return undefined;
    submission.waitsSince ??= draft.now;
    this.catchingUp.set(draft.pipeline.id, draft.pipeline);
    if (submission.outboxMessage || draft.now - submission.waitsSince < MAX_WAIT_FOR_SIGNALS_MS) return 'later';
    return new Refusal(
      'UNAVAILABLE',
      'The pipeline is still taking the signals that came before. Send the shift again.',
    );
  }

  private open(pipelineId: string): Decision<Stored> | 'deferred' | undefined {
    const decision = this.decisions.get(pipelineId);
    if (decision) return decision;
    const before = this.reads.pipeline(pipelineId);
    if (before === undefined || before === 'deferred') return before as 'deferred' | undefined;
    const draft = new Draft(this.plan(before.pipeline.planId), before.pipeline, before.tasks, this.world);
    return this.addDecision(draft, before);
  }

  private addDecision(draft: Draft, before: Stored | undefined, isPlanAssumed = false): Decision<Stored> {
    const decision = { draft, before, isPlanAssumed, hasDependents: false };
    this.decisions.set(draft.pipeline.id, decision);
    return decision;
  }

  private plan(id: string): CompiledPlan {
    const plan = this.reads.plan(id);
    if (!plan) throw new Error(`Plan ${publicId('plan', id)} was not read`);
    return plan;
  }

  private start(item: BatchItem, command: Init | StartChild): Answer | Refusal {
    const { planToStart: plan } = item;
    if (!plan) throw new Error('The plan to start was not looked up');
    if (plan instanceof Refusal) return plan;
    if (plan.refusal) return plan.refusal;
    const { world } = this;
    const { origin, setAsideFor } = item.submission;
    const { actor, idempotencyKey, trace: callersTrace } = origin;
    const id = command.op === 'init' ? world.newId() : command.pipelineId;
    const createdAt = this.reads.createdAt(id);
    const trace = callersTrace ?? (command.op === 'init' ? undefined : command.trace);
    const start = command.op === 'init' && command.keepsRefusal ? startOrFail : startPipeline;
    const draft =
      command.op === 'init'
        ? start(this.plan(plan.id), id, merge(command, { createdAt, idempotencyKey, trace, setAsideFor }), actor, world)
        : start(this.plan(plan.id), id, merge(command, { createdAt, trace, setAsideFor }), command.initiator, world);
    item.pipelineId = id;
    this.signals.noteCommand(draft, 0);
    this.addDecision(draft, undefined, item.isPlanAssumed);
    this.addRecords(item, id);
    return { pipeline: draft.pipeline };
  }

  private storeSignal(item: BatchItem, { name, key, payload = null, ttl, planName }: SignalByKey): Answer {
    const id = this.world.newId();
    const sender = item.submission.origin.actor;
    this.signals.add(key, { id, name, payload, sender, planName, ...signalLife(ttl, this.world.now) });
    this.addRecords(item, id);
    this.post({ op: 'offerSignals', name, key });
    return {};
  }

  private findRecord(key: string): StoredIdempotencyRecord | undefined {
    return this.idempotencyRecords.get(key) ?? this.reads.idempotencyRecord(key);
  }

  /** The record that shows the command to be a repeat. Refuses a key that comes again with another body. */
  private firstRecordOf({ idempotencyRecords }: BatchItem): StoredIdempotencyRecord | undefined {
    let first: StoredIdempotencyRecord | undefined;
    for (const { key, fingerprint, label } of idempotencyRecords) {
      const found = this.findRecord(key);
      if (found && found.fingerprint !== fingerprint) throw usedBefore(label);
      // A trigger may map a repeated message to other params, by `now` or in a new version.
      if (found && label === 'message id') return found;
      first ??= found;
    }
    return first;
  }

  private addRecords(item: BatchItem, subjectId: string): void {
    for (const { key, fingerprint, expiresAt } of item.idempotencyRecords) {
      if (this.findRecord(key)) continue;
      this.idempotencyRecords.set(key, { key, fingerprint, expiresAt, subjectId, owner: this.ownerFor(item) });
    }
  }

  private markDelivered(item: BatchItem, outcome: Answer | Refusal): void {
    const { command, outboxMessage } = item.submission;
    if (!outboxMessage) return;
    const isRefused = outcome instanceof Refusal;
    // It has overtaken the outbox message that starts its pipeline, so it stays and is delivered again.
    if (isRefused && outboxMessage.afterId && !this.decisionOf(item)) return;
    this.deliveredOutboxMessages.push({ id: outboxMessage.id, owner: this.ownerFor(item) });
    const answer = isRefused && answerToRefused(command as OutboxMessage, outcome);
    if (answer) this.post(answer);
  }

  /** Ties a row to the write of the item's pipeline, if it has one. */
  private ownerFor(item: BatchItem): string | null {
    const decision = this.decisionOf(item);
    if (!decision) return null;
    decision.hasDependents = true;
    return decision.draft.pipeline.id;
  }

  private post(outboxMessage: OutboxMessage): void {
    this.newOutboxMessages.push({ id: this.world.newId(), outboxMessage });
  }
}
