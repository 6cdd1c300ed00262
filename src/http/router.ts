import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import type { Logger } from 'winston';
import type { App } from '../app/index.ts';
import { Refusal } from '../common/errors.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Telemetry } from '../telemetry/index.ts';
import type { Access } from './access.ts';
import { mountConsole } from './console.ts';
import { Failures } from './failures.ts';
import { batchHandler } from './handlers/batch.ts';
import { feedHandler } from './handlers/feed.ts';
import { fileHandlers } from './handlers/files.ts';
import { mcpHandler, mountMcpRefusals } from './handlers/mcp.ts';
import { runHandler } from './handlers/run.ts';
import { mountMetrics } from './metrics.ts';
import { mountRoutes } from './mount.ts';
import { mountReference } from './reference.ts';
import { sendData } from './send.ts';
import { unknownRoute } from './unknown-route.ts';

interface Parts {
  runtime: Pick<Runtime, 'loadShedder' | 'stopping'>;
  access: Access;
  logger: Logger;
  telemetry: Telemetry;
}

export function createRouter(app: App, { runtime, access, logger, telemetry }: Parts): Express {
  const router = express().disable('x-powered-by').disable('etag');
  const failures = new Failures(logger, telemetry.metrics);
  const { loadShedder, stopping } = runtime;

  // A use case that takes JSON and gives JSON is its own handler.
  const handlers = {
    ...app,
    ...fileHandlers(app),
    batch: batchHandler(app, failures),
    runPlan: runHandler(app, loadShedder),
    readFeed: feedHandler(app, access, stopping),
    callMcp: mcpHandler(app, failures),
  };
  mountRoutes(router, handlers, { access, loadShedder, failures, logger, tracing: telemetry.tracing });

  router.use((request, _response, next) => {
    access.admit(request.headers);
    next();
  });
  router.get('/health/live', (_request, response) => sendData(response, '{"live":true}'));
  router.get('/health/ready', async (_request, response) => sendData(response, await app.checkReadiness()));
  mountMetrics(router, telemetry.metrics, access);
  mountReference(router);
  mountConsole(router);
  mountMcpRefusals(router);

  router.use(async (request) => {
    await access.identify(request.headers);
    throw unknownRoute(request.method, request.path);
  });
  router.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    const isBadPath = (error as Error).name === 'URIError';
    failures.send(
      isBadPath ? new Refusal('BAD_REQUEST', 'The path has a malformed % escape.') : error,
      request,
      response,
    );
  });
  return router;
}
