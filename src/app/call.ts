/** What a use case is given. */

import type { z } from 'zod';
import type { OperationId, Routes } from '../api/routes.ts';
import type { Json, JsonObject } from '../common/json/exact.ts';
import type { Origin } from '../rules/commands.ts';
import { type RequestKey, requestKey } from '../rules/idempotency.ts';
import type { RequestMemory } from '../runtime/request-memory.ts';
import type { HookCall } from '../runtime/triggers/webhooks.ts';
import type { Uploads } from './files.ts';

type Part<Route, Name extends string, Otherwise = undefined> =
  Route extends Record<Name, infer Schema extends z.ZodType> ? z.output<Schema> : Otherwise;

/** The connection to the caller, for use cases that take long or give large answers. */
export interface Connection {
  isClosed(): boolean;
  /** Aborts when the connection ends before it has taken the whole answer. */
  disconnectSignal(): AbortSignal;
  memory: RequestMemory;
}

export type FormReader = (uploads: Uploads) => Promise<JsonObject>;

/** The bodies that are read only when the use case asks for them. */
interface RawBodies {
  runPlan: { readJson(): Promise<JsonObject> } | { readForm: FormReader };
  receiveWebhook: Pick<HookCall, 'headers' | 'readBytes'>;
  uploadFile: { bytes: AsyncIterable<Buffer>; contentType: string | undefined };
}

export interface Call<Body = unknown, Query = unknown> {
  body: Body;
  /** The body as it was sent, before validation added defaults or converted values. */
  sent: Json;
  query: Query;
  /** The path's `:id`, `:planName` or `:name`. */
  id: string;
  origin: Origin;
  connection: Connection;
}

/** A call whose body and query have passed its route's schemas. */
export type CallOf<Id extends OperationId> = Call<
  Part<Routes[Id], 'frame', Part<Routes[Id], 'body'>>,
  Part<Routes[Id], 'query'>
>;

export type UseCaseCall<Id extends OperationId> = Id extends keyof RawBodies
  ? Call<RawBodies[Id], CallOf<Id>['query']>
  : CallOf<Id>;

/** Most give their answer as JSON text, so that stored text goes out unparsed. */
export type UseCases = { [Id in OperationId]: (call: UseCaseCall<Id>) => Promise<unknown> };

/** The `Idempotency-Key` of a request that is not a single command. For a command, the runtime handles the key. */
export function requestKeyOf({ origin, id, sent }: Call, operation: OperationId): RequestKey | undefined {
  if (origin.idempotencyKey === undefined) return undefined;
  return requestKey(origin.actor.name, origin.idempotencyKey, { operation, id, sent });
}
