/** Runs a batch within its bounds of memory and time, so that no plan and no command holds up the others. */

import { weigh } from '../../common/json/weight.ts';
import { Refusal } from '../../common/model/errors.ts';
import { timeOfId } from '../../common/model/ids.ts';
import { newId } from '../../common/model/new-id.ts';
import { TimeSlice } from '../../common/time/time-slice.ts';
import { MIB } from '../../common/time/units.ts';
import { Interruption, LongLoops } from '../../engine/long-loops.ts';
import { weightOf } from '../../engine/weight.ts';
import { Batch, type Decision, type Outcome } from '../../rules/batch.ts';
import type { Queryable } from '../../store/database/index.ts';
import { NotRead } from '../../store/not-read.ts';
import type { Snapshot } from '../../store/pipelines/load.ts';
import { OnDemandReads } from '../../store/pipelines/on-demand.ts';
import { reserveAnswer } from './answer-size.ts';
import type { Gathered, Item } from './gather.ts';
import type { PendingCommand } from './scheduler.ts';

const MAX_BYTES = 32 * MIB;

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
export async function decideBatch(gathered: Gathered, database: Queryable) {
  const { idempotencyRecords, snapshots, plans, signals } = gathered;
  const lazyStore = new OnDemandReads(database, snapshots);
  const longLoops = new LongLoops();
  const batch = new Batch<Snapshot>(
    {
      newId: (): string => newId(batch.world.now),
      random: Math.random,
      lazyStore,
      longLoops,
      idempotencyRecord: (key) => idempotencyRecords.get(key),
      pipeline: (id) => snapshots.get(id),
      plan: (id) => plans.get(id),
      signals,
      // Lists find a range of creation times as a range of ids.
      createdAt: timeOfId,
    },
    database.now(),
  );
  const verdicts: Verdict[] = [];
  const msByPlan = new Map<string, number>();
  const slice = new TimeSlice();
  let [bytes, postponed] = [0, 0];

  function applyAndCount(item: Item, planName: string): Outcome {
    const [startedAt, pipelinesBefore] = [performance.now(), batch.decisions.size];
    if (!longLoops.resumes(item.submission)) batch.world.now = database.now();
    const outcome = reserveAnswer(item, batch, gathered) ?? batch.apply(item);
    const { draft, before } = batch.decisionOf(item) ?? {};
    const isFirstForPipeline = batch.decisions.size > pipelinesBefore;
    if (draft && isFirstForPipeline) bytes += weightOf((before ?? draft).pipeline);
    // A new pipeline's weight already includes the params of the command that started it.
    if (before || !isFirstForPipeline) bytes += weigh(item.submission.command);
    bytes += draft?.allowance.newMessageBytes ?? 0;
    countTime(planName, startedAt);
    return outcome;
  }

  function countTime(planName: string, startedAt: number): void {
    const ms = performance.now() - startedAt;
    if (ms >= SLOW_COMMAND_MS) msByPlan.set(planName, (msByPlan.get(planName) ?? 0) + ms);
  }

  async function resume(item: Item, planName: string, { steps }: Interruption): Promise<Outcome> {
    const startedAt = performance.now();
    const error = await slice.run(steps).catch((thrown: Error) => thrown);
    countTime(planName, startedAt);
    return error ?? applyAndCount(item, planName);
  }

  for (const item of gathered.items) {
    const { submission: pending } = item;
    const planName = planNameOf(item, gathered);
    const isOutOfTime = (msByPlan.get(planName) ?? 0) >= MAX_MS_PER_PLAN;
    if (isOutOfTime) postponed += 1;
    // A bound that is reached stays reached, so the commands for each pipeline keep their order.
    const isLeft =
      isOutOfTime || bytes + lazyStore.bytes + signals.bytes > MAX_BYTES || lazyStore.isOutdated(item.pipelineId);
    let outcome = isLeft ? 'later' : applyAndCount(item, planName);
    for (let reads = 0; outcome instanceof NotRead || outcome instanceof Interruption; ) {
      if (outcome instanceof Interruption) {
        outcome = await resume(item, planName, outcome);
        continue;
      }
      await outcome.read(reads++);
      if (!lazyStore.isOutdated(item.pipelineId)) outcome = applyAndCount(item, planName);
      else [pending.mustRead, pending.losses, outcome] = [true, pending.losses + 1, 'later'];
    }
    // A refusal writes nothing, so no commit would check that the assumed plan is the newest. Read it, and try again.
    if (item.isPlanAssumed && outcome instanceof Error) [pending.mustRead, outcome] = [true, 'later'];
    verdicts.push({ pending, decision: batch.decisionOf(item), outcome });
    if (slice.isOver) await slice.next();
  }
  return { batch, verdicts, postponed };
}

/** Empty for a command that concerns no known plan. */
function planNameOf({ planToStart, pipelineId = '', submission: { command } }: Item, { snapshots }: Gathered): string {
  // A trigger's signal waits with its plan's starts, so that it does not overtake them.
  if (command.op === 'signalByKey') return command.planName ?? '';
  if (planToStart) return planToStart instanceof Refusal ? '' : planToStart.name;
  const snapshot = snapshots.get(pipelineId);
  return typeof snapshot === 'object' ? snapshot.pipeline.planName : '';
}
