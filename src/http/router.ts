import type { Express } from 'express';
import express, { type NextFunction, type Request, type Response } from 'express';
import type { Logger } from 'winston';
import { API_PREFIX, type Route, routes } from '../api/routes.ts';
import { requireAnyOf } from '../app/access.ts';
import type { App } from '../app/index.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { ID_PREFIX } from '../common/model/ids.ts';
import { closestName, quote } from '../common/text/suggest.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Telemetry } from '../telemetry/index.ts';
import type { Access } from './access.ts';
import { mountConsole } from './console.ts';
import { Failures } from './failures.ts';
import { createHandlers } from './handlers.ts';
import { mountRoutes } from './mount.ts';
import { mountReference } from './reference.ts';
import { sendData, sendJson } from './send.ts';

const ID_SEGMENT = new RegExp(`/(${Object.values(ID_PREFIX).join('|')})[^/]*`);
const METHOD_BY_PATH = new Map<string, string>(
  Object.values<Route>(routes).flatMap(({ path, method, atRoot }) => (atRoot ? [] : [[path, method.toUpperCase()]])),
);
const NO_MCP_SESSIONS = stringifyJson({
  jsonrpc: '2.0',
  id: null,
  error: { code: -32000, message: 'This server has no sessions and no stream. Use POST.' },
});

interface Dependencies {
  runtime: Pick<Runtime, 'loadShedder' | 'stopping'>;
  access: Access;
  logger: Logger;
  telemetry: Telemetry;
}

const answerLive = (_request: Request, response: Response) => sendData(response, '{"live":true}');

/** Serves while the start waits for the database, so that a liveness probe does not take that for a hang. */
export function createWaitingRouter(reason: string, logger: Logger): Express {
  const failures = new Failures(logger, undefined);
  const refusal = new Refusal('UNAVAILABLE', `${reason} Repeat the request later.`);
  return express()
    .disable('x-powered-by')
    .get('/health/live', answerLive)
    .use((request, response) => failures.send(refusal, request, response));
}

export function createRouter(app: App, { runtime, access, logger, telemetry }: Dependencies): Express {
  const { metrics, tracing } = telemetry;
  const router = express().disable('x-powered-by').disable('etag');
  const failures = new Failures(logger, metrics);
  const dependencies = { access, loadShedder: runtime.loadShedder, failures, logger, tracing };
  mountRoutes(router, createHandlers(app, dependencies, runtime.stopping), dependencies);

  router.use((request, _response, next) => {
    access.admit(request.headers);
    next();
  });
  router.get('/health/live', answerLive);
  router.get('/health/ready', async (_request, response) => sendData(response, await app.checkReadiness()));
  router.get('/metrics', async (request, response) => {
    requireAnyOf(await access.identify(request.headers), ['read']);
    if (!metrics) throw new Refusal('NOT_FOUND', 'Metrics are off, because OTEL_METRICS_EXPORTER is "none".');
    const { contentType, text } = await metrics.scrape();
    response.writeHead(200, { 'Content-Type': contentType }).end(text);
  });
  mountReference(router);
  mountConsole(router);
  // An MCP client sends GET to open a stream of server messages, and DELETE to end its session. Neither exists here.
  router.all('/mcp', (_request, response) => sendJson(response, 405, NO_MCP_SESSIONS, { Allow: 'POST' }));

  router.use(async (request) => {
    await access.identify(request.headers);
    throw unknownRoute(request.method, request.path);
  });
  router.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    const isBadPath = (error as Error).name === 'URIError';
    const failure = isBadPath ? new Refusal('BAD_REQUEST', 'The path has a malformed % escape.') : error;
    failures.send(failure, request, response);
  });
  return router;
}

/** Names the route that was probably meant: the same with another method, with the prefix, or spelt right. */
function unknownRoute(method: string, path: string): Refusal {
  const pattern = path
    .replace(API_PREFIX, '')
    .replace(ID_SEGMENT, '/:id')
    .replace(/^\/run\/.+/, '/run/:planName')
    .replace(/^\/hook\/.+/, '/hook/:name');
  const meant = closestName(pattern, METHOD_BY_PATH.keys());
  const hint = meant ? `Did you mean ${METHOD_BY_PATH.get(meant)} ${API_PREFIX}${meant}?` : 'The routes are at /docs.';
  return new Refusal('NOT_FOUND', `There is no route ${method} ${quote(path)}. ${hint}`);
}
