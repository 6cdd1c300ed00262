/** The second step of a batch: put each command to the engine, in order. One pipeline's commands share one draft. */

import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { notFound, Refusal } from '../../common/errors.ts';
import { publicId, timeOfId } from '../../common/ids.ts';
import { merge } from '../../common/merge.ts';
import { newId } from '../../common/new-id.ts';
import { MIB } from '../../common/units.ts';
import type { Command } from '../../engine/commands.ts';
import { decide } from '../../engine/decide.ts';
import { Draft, type World } from '../../engine/draft.ts';
import type { StartChild } from '../../engine/effects.ts';
import { mayRepeatInit } from '../../engine/secrets/taint.ts';
import { startPipeline } from '../../engine/start.ts';
import { startOrFail } from '../../engine/start-triggered.ts';
import { signalLife } from '../../engine/transitions/keys.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { signalRow } from '../../store/coordination/signals.ts';
import { fileIdsIn } from '../../store/files/references.ts';
import type { Snapshot } from '../../store/pipelines/load.ts';
import type { Answer, Init, SignalByKey } from '../types.ts';
import { ExtraWrites, type Slot, usedBefore } from './extra-writes.ts';
import { type BatchItem, type BatchReads, firstSubject, planNameOf } from './gather.ts';
import { type Job, taskIdOf } from './job.ts';
import { SignalsNotRead } from './keyed-signals.ts';
import { TimeShares } from './time-shares.ts';
import { roughSize, weightOf } from './weight.ts';

const MAX_BYTES = 32 * MIB;
const MAX_TURN_MS = 20;

export interface Verdict {
  job: Job;
  /** The verdict stands only if this pipeline was as the batch took it to be. */
  slot: Slot | undefined;
  outcome: Answer | Error | 'later';
}

export class Batch {
  readonly slots = new Map<string, Slot>();
  readonly verdicts: Verdict[] = [];
  readonly extraWrites: ExtraWrites;
  readonly shares = new TimeShares();
  private readonly world: World;
  private bytes = 0;

  constructor(readonly reads: BatchReads) {
    const keyedSignals: World['keyedSignals'] = (name, key) => reads.signals.waitingAt(name, key);
    const plan = (id: string) => reads.plans.get(id);
    this.world = { now: Date.now(), newId, random: Math.random, keyedSignals, plan };
    this.extraWrites = new ExtraWrites(reads.idempotencyRecords, this.world);
  }

  async decideAll(): Promise<void> {
    let turnStartedAt = Date.now();
    for (const each of this.reads.items) {
      this.world.now = Date.now();
      if (this.world.now - turnStartedAt > MAX_TURN_MS) {
        await yieldToOthers();
        turnStartedAt = this.world.now = Date.now();
      }
      const planName = planNameOf(each, this.reads);
      let outcome = this.shares.putsOff(planName) ? 'later' : this.decideInShare(each, planName);
      while (outcome instanceof SignalsNotRead) {
        await this.reads.signals.readOn(outcome.address);
        outcome = this.decideInShare(each, planName);
      }
      // A refusal writes nothing, so no commit would check the plan that it came from.
      if (each.isPlanAssumed && outcome instanceof Error) [each.job.mustRead, outcome] = [true, 'later'];
      const slot = each.pipelineId === undefined ? undefined : this.slots.get(each.pipelineId);
      if (outcome !== 'later' && each.job.outboxMessage)
        this.extraWrites.closeOutboxMessage(each.job, each.job.outboxMessage, slot, outcome);
      this.verdicts.push({ job: each.job, slot, outcome });
    }
  }

  /** The engine undoes a command that throws, so not even a bug in one command fails the others. */
  private decideInShare(each: BatchItem, planName: string): Verdict['outcome'] {
    const startedAt = Date.now();
    try {
      return this.decideItem(each);
    } catch (error) {
      return error as Error;
    } finally {
      this.shares.charge(planName, Date.now() - startedAt);
    }
  }

  private decideItem(each: BatchItem): Verdict['outcome'] {
    const { command, origin } = each.job;
    // Commands for one pipeline must keep their order, so once the batch is full all the rest wait.
    if (this.bytes > MAX_BYTES) return 'later';
    const isRepeat = this.extraWrites.isRepeat(each);
    if (command.op === 'signalByKey') return isRepeat ? {} : this.storeSignal(each, command);
    if (command.op === 'init') each.pipelineId = firstSubject(each, this.reads.idempotencyRecords);

    const slot = each.pipelineId === undefined ? undefined : this.slotFor(each.pipelineId);
    if (slot === 'deferred') return 'later';
    if (!slot && !isRepeat && (command.op === 'init' || command.op === 'startChild')) return this.start(each, command);
    if (!slot)
      return each.pipelineId ? notFound('pipeline', each.pipelineId) : notFound('task', `${taskIdOf(command)}`);

    const { draft } = slot;
    if (command.op === 'init' && command.correlationId && !mayRepeatInit(draft.pipeline, origin.actor))
      return usedBefore('correlation id');
    if (!isRepeat && command.op !== 'startChild') {
      const effectsBefore = draft.effects.length;
      const refusal = decide(draft, command as Command, origin.actor);
      this.account(draft, effectsBefore);
      this.bytes += roughSize(command);
      if (refusal) return refusal;
    }
    this.extraWrites.addIdempotencyRecords(each, draft.pipeline.id, slot);
    const taskId = taskIdOf(command);
    return { pipeline: draft.pipeline, task: taskId === undefined ? undefined : draft.findTask(taskId) };
  }

  private slotFor(pipelineId: string): Slot | 'deferred' | undefined {
    const slot = this.slots.get(pipelineId);
    if (slot) return slot;
    const before = this.reads.snapshots.get(pipelineId);
    if (before === undefined || before === 'deferred') return before;
    const draft = new Draft(this.plan(before.pipeline.planId), before.pipeline, before.tasks, this.world);
    return this.addSlot(draft, before);
  }

  private addSlot(draft: Draft, before: Snapshot | undefined, isPlanAssumed = false): Slot {
    const slot = { draft, before, isPlanAssumed, hasDependents: false };
    this.slots.set(draft.pipeline.id, slot);
    this.bytes += weightOf(draft.pipeline);
    return slot;
  }

  private plan(id: string): CompiledPlan {
    const plan = this.reads.plans.get(id);
    if (!plan) throw new Error(`Plan ${publicId('plan', id)} was not read`);
    return plan;
  }

  private start(each: BatchItem, command: Init | StartChild): Answer | Refusal {
    const { planToStart: plan, job } = each;
    if (!plan) throw new Error('The plan to start was not looked up');
    if (plan instanceof Refusal) return plan;
    if (plan.refusal) return plan.refusal;
    const { actor, idempotencyKey } = job.origin;
    const id = command.op === 'init' ? newId() : command.pipelineId;
    const createdAt = timeOfId(id);
    const trace = job.origin.trace ?? (command.op === 'init' ? undefined : command.trace);
    this.world.now = Math.max(this.world.now, createdAt);
    const start = command.op === 'init' && command.keepsRefusal ? startOrFail : startPipeline;
    const draft =
      command.op === 'init'
        ? start(this.plan(plan.id), id, merge(command, { createdAt, idempotencyKey, trace }), actor, this.world)
        : startPipeline(this.plan(plan.id), id, merge(command, { createdAt, trace }), command.initiator, this.world);
    each.pipelineId = draft.pipeline.id;
    this.account(draft, 0);
    this.extraWrites.addIdempotencyRecords(each, draft.pipeline.id, this.addSlot(draft, undefined, each.isPlanAssumed));
    return { pipeline: draft.pipeline };
  }

  private account({ effects, allowance }: Draft, effectsBefore: number): void {
    this.bytes += allowance.newMessageBytes;
    for (const effect of effects.slice(effectsBefore))
      if (effect.kind === 'signalUsed') this.reads.signals.used.add(effect.id);
  }

  private storeSignal(each: BatchItem, { name, key, payload = null, ttl }: SignalByKey): Answer {
    const sender = each.job.origin.actor;
    const row = signalRow(key, { id: newId(), name, payload, sender, ...signalLife(ttl, this.world.now) });
    this.extraWrites.writes.newSignals.push({ ...row, owner: null });
    for (const id of fileIdsIn(row.payload)) this.extraWrites.writes.keptFiles.push({ id, expiresAt: row.expiresAt });
    this.bytes += row.payload.length;
    this.extraWrites.addIdempotencyRecords(each, row.id, undefined);
    this.extraWrites.post({ op: 'offerSignals', name, key });
    return {};
  }
}
