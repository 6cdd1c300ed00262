/** What a route's handler is given, and gives back. */
import type { Request, Response } from 'express';
import type { z } from 'zod';
import type { OperationId, Routes } from '../api/routes.ts';
import type { Json } from '../common/json.ts';
import type { Origin } from '../runtime/types.ts';
import { type IdempotencyRecord, requestIdempotencyRecord } from '../store/coordination/idempotency.ts';
import type { Data } from './send.ts';
import type { Forthcoming } from './send-as-ready.ts';

type Part<Route, Name extends string, Otherwise = undefined> =
  Route extends Record<Name, infer Schema extends z.ZodType> ? z.output<Schema> : Otherwise;

export interface Call<Body = unknown, Query = unknown> {
  body: Body;
  /** The body before its schema read it. */
  sent: Json;
  query: Query;
  /** The path's `:id` or `:planName`. */
  id: string;
  origin: Origin;
  request: Request;
  response: Response;
}

/** A handler that gives nothing back has sent its own answer. */
export type Handlers = {
  [Id in OperationId]: (
    call: Call<Part<Routes[Id], 'frame', Part<Routes[Id], 'body'>>, Part<Routes[Id], 'query'>>,
  ) => Promise<Data | Forthcoming | undefined>;
};

/** For a request with an `Idempotency-Key` that the runtime does not see whole. */
export function idempotencyRecordOf({ origin, id, sent }: Call, operation: OperationId): IdempotencyRecord | undefined {
  if (origin.idempotencyKey === undefined) return undefined;
  return requestIdempotencyRecord(origin.actor.name, origin.idempotencyKey, { operation, id, sent }, Date.now());
}
