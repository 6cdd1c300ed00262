/** The one list of routes. Mounting, permission checks, OpenAPI and the client all derive from it. */

import { accessRoutes } from './routes/access.ts';
import { actRoutes } from './routes/acts.ts';
import { insightRoutes } from './routes/insight.ts';
import { integrationRoutes } from './routes/integrations.ts';
import { pipelineRoutes } from './routes/pipelines.ts';
import { planRoutes } from './routes/plans.ts';
import { signalRoutes } from './routes/signals.ts';
import { taskRoutes } from './routes/tasks.ts';

export { API_PREFIX, fullPath, type Permission, type Route } from './routes/route.ts';

/** By operation id. They are matched in this order, so the busiest come first. */
export const routes = {
  ...pipelineRoutes,
  ...taskRoutes,
  ...planRoutes,
  ...accessRoutes,
  ...integrationRoutes,
  ...actRoutes,
  ...insightRoutes,
  ...signalRoutes,
} as const;

export type Routes = typeof routes;
export type OperationId = keyof Routes;
