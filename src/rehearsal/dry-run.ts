import { notFound } from '../common/errors.ts';
import type { Actor } from '../common/permissions.ts';
import { decide } from '../engine/decide.ts';
import { Draft } from '../engine/draft.ts';
import type { Pipeline } from '../engine/model.ts';
import type { ActCommand } from '../engine/operator/act.ts';
import type { Queryable } from '../store/database/index.ts';
import { loadPipelines } from '../store/pipelines/load.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import { closedWorld } from './replay.ts';

/** The pipeline as a migration would leave it. The draft is never committed. */
export async function dryRun(
  database: Queryable,
  plans: PlanCatalog,
  command: Extract<ActCommand, { op: 'migrate' }>,
  actor: Actor,
): Promise<Pipeline> {
  const { pipelineId, planId } = command;
  const found = (await loadPipelines(database, new Map([[pipelineId, { known: undefined, taskIds: [] }]]))).get(
    pipelineId,
  );
  if (typeof found !== 'object') throw notFound('pipeline', pipelineId);
  const [plan, target] = [await plans.get(found.pipeline.planId), await plans.get(planId)];
  const draft = new Draft(plan, found.pipeline, found.tasks, { ...closedWorld(database.now()), plan: () => target });
  const refusal = decide(draft, command, actor);
  if (refusal) throw refusal;
  return draft.pipeline;
}
