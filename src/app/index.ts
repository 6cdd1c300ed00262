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
import { parkedUseCases } from './parked.ts';
import { pipelineUseCases } from './pipelines.ts';
import { planUseCases } from './plans.ts';
import { READ_KINDS, Reads } from './reads.ts';
import { runUseCases } from './run.ts';
import { signalUseCases } from './signals.ts';
import { taskUseCases } from './tasks.ts';
import { toolUseCases } from './tools.ts';
import { triggerUseCases } from './triggers.ts';

export type App = ReturnType<typeof createApp>;

type UseCase = (call: Call) => Promise<unknown>;
type Guarded<All extends UseCases> = { [Id in OperationId]: (call: UseCaseCall<Id>) => ReturnType<All[Id]> };

export function createApp(sources: Sources, needsCredentials: boolean) {
  const reads = new Reads(sources.runtime.loadShedder);
  const insight = insightUseCases(sources);
  const useCases = {
    ...pipelineUseCases(sources, reads),
    ...taskUseCases(sources),
    ...batchUseCases(sources),
    ...runUseCases(sources),
    ...actUseCases(sources, reads),
    ...jobUseCases(sources),
    ...planUseCases(sources),
    ...signalUseCases(sources),
    ...parkedUseCases(sources, reads),
    ...triggerUseCases(sources),
    ...fileUseCases(sources),
    ...feedUseCases(sources),
    ...insight,
    ...toolUseCases(sources, reads, insight.explainPipeline),

    async getCaller({ origin: { actor } }) {
      const answer: CallerAnswer = { name: actor.name, permissions: [...actor.permissions], needsCredentials };
      return JSON.stringify(answer);
    },
  } satisfies UseCases;

  const guarded = Object.entries<Route>(routes).map(([id, route]) => [
    id,
    guard(route, takingTurns(id as OperationId, useCases[id as OperationId] as UseCase, reads), sources.database),
  ]);
  return {
    ...(Object.fromEntries(guarded) as Guarded<typeof useCases>),
    checkReadiness: readinessCheck(sources),
  };
}

function takingTurns(id: OperationId, useCase: UseCase, reads: Reads): UseCase {
  const kind = READ_KINDS[id];
  if (!kind) return useCase;
  return (call) =>
    reads.answer(kind, call.connection, () => {
      const query = kind === 'page' ? { ...(call.query as object), maxBytes: reads.maxPageBytes } : call.query;
      return useCase({ ...call, query }) as Promise<string>;
    });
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
