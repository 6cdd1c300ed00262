import type { CallerAnswer } from '../api/routes/access.ts';
import { type OperationId, type Route, routes } from '../api/routes.ts';
import { holdsPermission } from '../common/permissions.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import type { Database } from '../store/database/index.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import { requireMayCall, requireMayRead, requireMayReveal } from './access.ts';
import { actUseCases } from './acts.ts';
import { batchUseCases } from './batch.ts';
import type { Call, UseCaseCall, UseCases } from './call.ts';
import { feedUseCases } from './feed.ts';
import { fileUseCases } from './files.ts';
import { readinessCheck } from './health.ts';
import { insightUseCases } from './insight.ts';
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
  const { runtime, database, broker } = sources;
  const insight = insightUseCases(sources);
  const useCases = {
    ...pipelineUseCases(runtime, database),
    ...taskUseCases(runtime, database),
    ...batchUseCases(runtime, database),
    ...runUseCases(runtime, database),
    ...actUseCases(runtime, database),
    ...jobUseCases(runtime, database),
    ...planUseCases(database, runtime.plans),
    ...signalUseCases(database, runtime.plans),
    ...fileUseCases(database),
    ...feedUseCases(sources),
    ...insight,
    ...toolUseCases(runtime, database, insight.explainPipeline),

    async getCaller({ origin: { actor } }) {
      const answer: CallerAnswer = { name: actor.name, permissions: [...actor.permissions], needsCredentials };
      return JSON.stringify(answer);
    },
  } satisfies UseCases;

  const guarded = Object.entries<Route>(routes).map(([id, route]) => [
    id,
    guard(route, useCases[id as OperationId] as UseCase, database),
  ]);
  return {
    ...(Object.fromEntries(guarded) as Guarded<typeof useCases>),
    checkReadiness: readinessCheck(database, broker),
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
