import { Refusal } from '../common/errors.ts';
import { Draft } from '../engine/draft.ts';
import type { Pipeline } from '../engine/model.ts';
import { migrate } from '../engine/operator/migrate.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { closedWorld, type Trial } from './replay.ts';

/** What migrating the pipeline to the draft would be refused for. Its tasks never are a reason, and are not needed. */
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
