/** Puts the route table on Express. Each route is one function, with no middleware before it. */

import type { Express, Request, Response } from 'express';
import type { Logger } from 'winston';
import { idempotencyKey } from '../api/bodies.ts';
import { emptyQuery, gatherParams } from '../api/queries.ts';
import { readJson } from '../api/read-json.ts';
import { fullPath, type OperationId, type Route, routes } from '../api/routes.ts';
import { validate } from '../api/validate.ts';
import { requireMayCall, requireMayReveal } from '../app/access.ts';
import type { Call, CallOf } from '../app/call.ts';
import type { Json } from '../common/json/exact.ts';
import type { Actor } from '../common/model/permissions.ts';
import { readTraceContext } from '../common/tracing/trace-context.ts';
import type { Origin } from '../rules/commands.ts';
import type { LoadShedder } from '../runtime/load-shedder.ts';
import { RequestMemory } from '../runtime/request-memory.ts';
import type { Tracing } from '../telemetry/tracing.ts';
import type { Access } from './access.ts';
import { readBody } from './body.ts';
import { type Failures, logFields } from './failures.ts';
import { disconnectSignal, isClosed, sendData, whenClosed } from './send.ts';

/** A handler that returns undefined has sent its own answer. */
type Handler<Given = Call> = (call: Given, request: Request, response: Response) => Promise<string | undefined>;
export type Handlers = { [Id in OperationId]: Handler<CallOf<Id>> };

export interface RouteDependencies {
  access: Access;
  loadShedder: LoadShedder;
  failures: Failures;
  logger: Logger;
  tracing: Tracing | undefined;
}

const WEBHOOK_SENDER: Actor = { name: 'anonymous', permissions: [] };
const FIXED_PATHS = new Set(Object.values(routes).map(fullPath));

export function mountRoutes(router: Express, handlers: Handlers, dependencies: RouteDependencies): void {
  for (const [operationId, route] of Object.entries<Route>(routes)) {
    const answer = requestListener(route, handlers[operationId as OperationId] as Handler, dependencies);
    router[route.method](fullPath(route), (request, response, next) => {
      // GET /pipeline/init has the wrong method; it does not ask for a pipeline called "init".
      if (request.params.id !== undefined && FIXED_PATHS.has(request.path)) next();
      else void answer(request, response);
    });
  }
}

function requestListener(route: Route, handle: Handler, dependencies: RouteDependencies) {
  const { access, loadShedder, failures, logger, tracing } = dependencies;
  const bodySchema = route.rawBody ? undefined : (route.frame ?? route.body);
  const querySchema = route.query ?? emptyQuery;
  const defaultQuery = validate(querySchema, {});
  const startsPipeline = route === routes.initPipeline || route === routes.runPlan || route === routes.receiveWebhook;
  const [method, path] = [route.method.toUpperCase(), fullPath(route)];
  const logsRequests = logger.isDebugEnabled();

  return async (request: Request, response: Response): Promise<void> => {
    let sent: Json = null;
    const memory = new RequestMemory(loadShedder);
    response.locals.memory = memory;
    try {
      const actor = route.isSigned ? WEBHOOK_SENDER : access.identify(request.headers);
      const origin: Origin = { actor: actor instanceof Promise ? await actor : actor };
      // Only a request that starts a pipeline begins a new trace. Others get a span only in their caller's trace.
      origin.trace = readTraceContext(request.headers);
      if (tracing && (origin.trace || startsPipeline))
        origin.trace = tracing.request(method, path, origin.trace, response);
      // The use case checks these too. Here they refuse a caller before its body is read.
      requireMayCall(origin.actor, route);
      const query = request.url.includes('?')
        ? validate(querySchema, gatherParams(request.query), 'The query')
        : defaultQuery;
      requireMayReveal(origin.actor, query);
      let body: unknown;
      const key = route.method === 'post' && !route.isSigned ? request.headers['idempotency-key'] : undefined;
      if (key !== undefined) origin.idempotencyKey = validate(idempotencyKey, key, 'The Idempotency-Key header');
      if (startsPipeline) loadShedder.assertFor(1, 'starts');
      if (bodySchema) {
        const bytes = await readBody(request, memory, startsPipeline);
        if (route === routes.batch && looksLikeStarts(bytes)) assertCanStart(loadShedder, bytes.length);
        sent = bytes.length === 0 ? {} : readJson(bytes);
        body = validate(bodySchema, sent);
      }
      const id = String(request.params.id ?? request.params.planName ?? request.params.name ?? '');
      const connection = {
        disconnectSignal: () => disconnectSignal(response),
        isClosed: () => isClosed(response),
        memory,
      };
      const data = await handle({ body, sent, query, id, origin, connection }, request, response);
      if (data !== undefined) sendData(response, data);
      if (logsRequests) logger.debug('Request answered', { ...logFields(request, sent), actor: origin.actor.name });
    } catch (error) {
      failures.send(error, request, response, sent);
    } finally {
      memory.releaseBody();
      if (response.writableEnded) memory.close();
      else whenClosed(response, () => memory.close());
    }
  };
}

/**
 * Recognises a batch of inits without parsing it. That halves the CPU time of refusing 100 inits (115 µs against 235),
 * and lets the lower limit for bodies that start pipelines apply. A batch that it misses is still checked once parsed.
 */
const looksLikeStarts = (batch: Buffer) =>
  !batch.includes('"taskId"') && !batch.includes('"pipelineId"') && batch.includes('"init"');

function assertCanStart(loadShedder: LoadShedder, bytes: number): void {
  const refusal = loadShedder.refusalFor(1, 'starts') ?? loadShedder.refusalForBody(bytes, bytes, true);
  if (refusal) throw refusal;
}
