/** Runs a batch within its bounds of memory and time, so that no plan and no command holds up the others. */

import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { Refusal } from '../../common/model/errors.ts';
import { timeOfId } from '../../common/model/ids.ts';
import { newId } from '../../common/model/new-id.ts';
import type { Clock } from '../../common/time/clock.ts';
import { MIB } from '../../common/time/units.ts';
import { messageCodec } from '../../delivery/encode.ts';
import { Batch, type Decision, type Outcome } from '../../rules/batch.ts';
import { NotRead } from '../../store/not-read.ts';
import type { Snapshot } from '../../store/pipelines/load.ts';
import { reserveAnswer } from './answer-size.ts';
import { roughSize, weightOf } from './cache.ts';
import type { Gathered, Item } from './gather.ts';
import type { PendingCommand } from './scheduler.ts';

const MAX_BYTES = 32 * MIB;
const MAX_MS_WITHOUT_YIELDING = 20;
/** Ordinary commands take microseconds, and do not count against their plan however many there are. */
const SLOW_COMMAND_MS = 5;
/** One command's expressions are bounded, but a thousand slow commands would keep other plans waiting for a minute. */
const MAX_MS_PER_PLAN = 100;

export interface Verdict {
  pending: PendingCommand;
  /** The verdict holds only if this pipeline was still as the batch read it. */
  decision: Decision<Snapshot> | undefined;
  outcome: Outcome;
}

/** `postponed` counts the commands that were left for the next batch because their plan had used up its time. */
export async function decideBatch(gathered: Gathered, clock: Clock) {
  const { idempotencyRecords, snapshots, plans, signals } = gathered;
  const batch = new Batch<Snapshot>(
    {
      newId: () => newId(clock.now()),
      random: Math.random,
      messageCodec,
      idempotencyRecord: (key) => idempotencyRecords.get(key),
      pipeline: (id) => snapshots.get(id),
      plan: (id) => plans.get(id),
      keyedSignals: (name, key, used) => signals.waitingAt(name, key, used),
      // Lists find a range of creation times as a range of ids.
      createdAt: timeOfId,
    },
    clock.now(),
  );
  const verdicts: Verdict[] = [];
  const msByPlan = new Map<string, number>();
  let [bytes, postponed, yieldedAt] = [0, 0, performance.now()];

  function applyAndCount(item: Item, planName: string): Outcome {
    const [startedAt, pipelinesBefore] = [performance.now(), batch.decisions.size];
    batch.world.now = clock.now();
    const outcome = reserveAnswer(item, batch, gathered) ?? batch.apply(item);
    const { draft, before } = batch.decisionOf(item) ?? {};
    const isFirstForPipeline = batch.decisions.size > pipelinesBefore;
    if (draft && isFirstForPipeline) bytes += weightOf((before ?? draft).pipeline);
    // A new pipeline's weight already includes the params of the command that started it.
    if (before || !isFirstForPipeline) bytes += roughSize(item.submission.command);
    bytes += draft?.allowance.newMessageBytes ?? 0;
    const ms = performance.now() - startedAt;
    if (ms >= SLOW_COMMAND_MS) msByPlan.set(planName, (msByPlan.get(planName) ?? 0) + ms);
    return outcome;
  }

  for (const item of gathered.items) {
    if (performance.now() - yieldedAt > MAX_MS_WITHOUT_YIELDING) {
      await yieldToOthers();
      yieldedAt = performance.now();
    }
    const { submission: pending } = item;
    const planName = planNameOf(item, gathered);
    const isOutOfTime = (msByPlan.get(planName) ?? 0) >= MAX_MS_PER_PLAN;
    if (isOutOfTime) postponed += 1;
    // A bound that is reached stays reached, so the commands for each pipeline keep their order.
    let outcome = isOutOfTime || bytes > MAX_BYTES ? 'later' : applyAndCount(item, planName);
    while (outcome instanceof NotRead) {
      await outcome.read();
      outcome = applyAndCount(item, planName);
    }
    // A refusal writes nothing, so no commit would check that the assumed plan is the newest. Read it, and try again.
    if (item.isPlanAssumed && outcome instanceof Error) [pending.mustRead, outcome] = [true, 'later'];
    verdicts.push({ pending, decision: batch.decisionOf(item), outcome });
  }
  return { batch, verdicts, postponed };
}

/** Empty for a command that concerns no known plan. */
function planNameOf({ planToStart, pipelineId = '' }: Item, { snapshots }: Gathered): string {
  if (planToStart) return planToStart instanceof Refusal ? '' : planToStart.name;
  const snapshot = snapshots.get(pipelineId);
  return typeof snapshot === 'object' ? snapshot.pipeline.planName : '';
}
