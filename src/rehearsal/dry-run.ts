import { notFound, Refusal } from '../common/model/errors.ts';
import type { Actor } from '../common/model/permissions.ts';
import { TimeSlice } from '../common/time/time-slice.ts';
import { decide } from '../engine/decide.ts';
import { Draft } from '../engine/draft.ts';
import { LongLoops } from '../engine/long-loops.ts';
import type { Pipeline } from '../engine/model.ts';
import type { ActCommand } from '../engine/operator/act.ts';
import { migrate } from '../engine/operator/migrate.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import type { Queryable } from '../store/database/index.ts';
import { NotRead } from '../store/not-read.ts';
import { loadPipelines } from '../store/pipelines/load.ts';
import { OnDemandReads } from '../store/pipelines/on-demand.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import { closedWorld } from './player.ts';
import type { Trial } from './replay.ts';

const MAX_TRIES = 10;

/** The pipeline as a migration would leave it. The draft is never committed. */
export async function dryRun(
  database: Queryable,
  plans: PlanCatalog,
  command: Extract<ActCommand, { op: 'migrate' }>,
  actor: Actor,
  triesLeft = MAX_TRIES,
): Promise<Pipeline> {
  const { pipelineId, planId } = command;
  const loaded = await loadPipelines(database, new Map([[pipelineId, { known: undefined, taskIds: [] }]]));
  const found = loaded.get(pipelineId);
  if (typeof found !== 'object') throw notFound('pipeline', pipelineId);
  const [plan, target] = [await plans.get(found.pipeline.planId), await plans.get(planId)];
  const lazyStore = new OnDemandReads(database, loaded);
  const [longLoops, closed] = [new LongLoops(), closedWorld(database.now())];
  const world = { ...closed, ...longLoops.serve(closed), lazyStore, plan: () => target };
  const draft = new Draft(plan, found.pipeline, found.tasks, world);
  for (let reads = 0; !lazyStore.isOutdated(pipelineId); reads++) {
    try {
      const refusal = await new TimeSlice().run(longLoops.runToEnd(() => decide(draft, command, actor)));
      if (refusal) throw refusal;
      return draft.pipeline;
    } catch (error) {
      if (!(error instanceof NotRead)) throw error;
      await error.read(reads);
    }
  }
  if (triesLeft > 1) return dryRun(database, plans, command, actor, triesLeft - 1);
  throw new Refusal('UNAVAILABLE', 'The pipeline kept changing while it was read. Pause it, or try again.');
}

/** What migrating the pipeline to the draft would be refused for. Tasks never cause that, so none are loaded. */
export function obstacleToTakeover(
  pipeline: Pipeline,
  plan: CompiledPlan,
  trial: Trial,
  now: number,
): Refusal | undefined {
  const draft = new Draft(plan, pipeline, new Map(), closedWorld(now));
  const outcome = draft.attempt(() => migrate(draft, trial.draft, trial));
  return outcome instanceof Refusal ? outcome : undefined;
}
