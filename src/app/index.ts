/** The use cases, one for each route. Each is wrapped in its route's access checks before anyone can call it. */
import type { CallerAnswer } from '../api/routes/access.ts';
import { type OperationId, type Route, routes } from '../api/routes.ts';
import { holdsPermission } from '../common/model/permissions.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import type { Database } from '../store/database/index.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import { requireMayCall, requireMayRead, requireMayReveal } from './access.ts';
import { actUseCases } from './acts.ts';
import { batchUseCases } from './batch.ts';
import type { Call, UseCaseCall, UseCases } from './call.ts';
import { feedUseCases } from './feed.ts';
import { fileUseCases } from './files.ts';
import { insightUseCases, readinessCheck } from './insight.ts';
import { jobUseCases } from './jobs.ts';
import { pipelineUseCases } from './pipelines.ts';
import { planUseCases } from './plans.ts';
import { runUseCases } from './run.ts';
import { signalUseCases } from './signals.ts';
import { taskUseCases } from './tasks.ts';
import { toolUseCases } from './tools.ts';

export type App = ReturnType<typeof createApp>;

type UseCase = (call: Call) => Promise<unknown>;
type Guarded<All extends UseCases> = { [Id in OperationId]: (call: UseCaseCall<Id>) => ReturnType<All[Id]> };

export function createApp(sources: Sources, needsCredentials: boolean) {
  const insight = insightUseCases(sources);
  const useCases = {
    ...pipelineUseCases(sources),
    ...taskUseCases(sources),
    ...batchUseCases(sources),
    ...runUseCases(sources),
    ...actUseCases(sources),
    ...jobUseCases(sources),
    ...planUseCases(sources),
    ...signalUseCases(sources),
    ...fileUseCases(sources),
    ...feedUseCases(sources),
    ...insight,
    ...toolUseCases(sources, insight.explainPipeline),

    async getCaller({ origin: { actor } }) {
      const answer: CallerAnswer = { name: actor.name, permissions: [...actor.permissions], needsCredentials };
      return JSON.stringify(answer);
    },
  } satisfies UseCases;

  const guarded = Object.entries<Route>(routes).map(([id, route]) => [
    id,
    guard(route, useCases[id as OperationId] as UseCase, sources.database),
  ]);
  return {
    ...(Object.fromEntries(guarded) as Guarded<typeof useCases>),
    checkReadiness: readinessCheck(sources),
  };
}

function guard(route: Route, useCase: UseCase, database: Database): UseCase {
  return async (call) => {
    const { actor } = call.origin;
    requireMayCall(actor, route);
    requireMayReveal(actor, call.query);
    if (route.ownership && !holdsPermission(actor, 'read')) {
      requireMayRead(actor, await requireOutline(database, call.id));
    }
    return await useCase(call);
  };
}
