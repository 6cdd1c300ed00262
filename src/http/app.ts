import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import type { Logger } from 'winston';
import type { Broker } from '../broker/index.ts';
import { Refusal } from '../common/errors.ts';
import type { Credentials } from '../config.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Database } from '../store/database/index.ts';
import type { Telemetry } from '../telemetry/index.ts';
import { accessFor } from './access.ts';
import { mountConsole } from './console.ts';
import { Failures } from './failures.ts';
import { actHandlers } from './handlers/acts.ts';
import { batchHandlers } from './handlers/batch.ts';
import { callerHandlers } from './handlers/caller.ts';
import { feedHandlers } from './handlers/feed.ts';
import { fileHandlers } from './handlers/files.ts';
import { insightHandlers } from './handlers/insight.ts';
import { jobHandlers } from './handlers/jobs.ts';
import { mcpHandlers, mountMcpRefusals } from './handlers/mcp.ts';
import { pipelineHandlers } from './handlers/pipelines.ts';
import { planHandlers } from './handlers/plans.ts';
import { runHandlers } from './handlers/run.ts';
import { signalHandlers } from './handlers/signals.ts';
import { taskHandlers } from './handlers/tasks.ts';
import { mountHealth } from './health.ts';
import { mountMetrics } from './metrics.ts';
import { mountRoutes } from './mount.ts';
import { mountReference } from './reference.ts';
import { unknownRoute } from './unknown-route.ts';

interface AppParts {
  runtime: Runtime;
  database: Database;
  broker: Broker | undefined;
  credentials: Credentials;
  logger: Logger;
  telemetry: Telemetry;
}

export function createApp({ runtime, database, broker, credentials, logger, telemetry }: AppParts): Express {
  const app = express().disable('x-powered-by').disable('etag');
  const access = accessFor(credentials, logger);
  const failures = new Failures(logger, telemetry.metrics);

  const handlers = {
    ...callerHandlers(access),
    ...runHandlers(runtime, database),
    ...fileHandlers(database),
    ...feedHandlers(runtime, database, access, logger),
    ...actHandlers(runtime, database),
    ...jobHandlers(runtime, database),
    ...batchHandlers(runtime, database, failures),
    ...pipelineHandlers(runtime, database),
    ...taskHandlers(runtime, database),
    ...signalHandlers(database, runtime.plans),
    ...insightHandlers({ runtime, database, broker }, logger),
    ...planHandlers(database, runtime.plans),
  };
  const mcp = mcpHandlers({ runtime, database, failures, explainPipeline: handlers.explainPipeline });
  mountRoutes(
    app,
    { ...handlers, ...mcp },
    { access, loadShedder: runtime.loadShedder, failures, logger, database, tracing: telemetry.tracing },
  );

  app.use((request, _response, next) => {
    access.admit(request.headers);
    next();
  });
  mountHealth(app, database, broker);
  mountMetrics(app, telemetry.metrics, access);
  mountReference(app);
  mountConsole(app);
  mountMcpRefusals(app);

  app.use(async (request) => {
    await access.identify(request.headers);
    throw unknownRoute(request.method, request.path);
  });
  app.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    const isBadPath = (error as Error).name === 'URIError';
    failures.send(
      isBadPath ? new Refusal('BAD_REQUEST', 'The path has a malformed % escape.') : error,
      request,
      response,
    );
  });
  return app;
}
