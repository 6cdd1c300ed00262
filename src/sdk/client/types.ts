/** The client's types, derived from the route table. None of the schemas is loaded at run time. */

import type { z } from 'zod';
import type { healthAnswer, Page } from '../../api/answers.ts';
import type { OperationId, Routes } from '../../api/routes.ts';
import type { Json, JsonObject } from '../../common/json/exact.ts';
import type { PlanDefinition } from '../../plan/schema.ts';
import type { BATCH_OPS, PlainOperationId } from './endpoints.ts';
import type { IntegrationMethods } from './integrations.ts';

export interface ClientOptions {
  /** Default: `SHIFTLINE_URL`, or `http://127.0.0.1:5000`; in a browser, the page's origin. */
  url?: string | undefined;
  /** Default: `SHIFTLINE_API_KEY`, unless `url` names another service than `SHIFTLINE_URL`. */
  apiKey?: string | undefined;
  /** How long a call is repeated while the service is unreachable or overloaded. Default: `"30s"`. */
  retryFor?: string | undefined;
  /** How long one request may go unanswered, on top of its `wait`. Default: `"30s"`. */
  timeout?: string | undefined;
  /** `"spelling"`: numbers such as `1.10` also come as `ExactNumber`s, to be shown or sent on as written. */
  numbers?: 'value' | 'spelling' | undefined;
}

export interface CallOptions {
  /** Stops waiting and repeating. What has been sent may still take effect. */
  signal?: AbortSignal | undefined;
  /** Your own key makes the call safe to repeat from another process too. Default: a new one for each call. */
  idempotencyKey?: string | undefined;
  /** Overrides the client's `retryFor`. `0` sends the call once. */
  retryFor?: string | 0 | undefined;
}

/** Where the API takes any JSON, the client takes whatever it can print: interfaces, dates and bigints too. */
type Sendable<Value> = [Json] extends [Value] ? unknown : SendableShape<Value>;
type SendableShape<Value> = Value extends object
  ? string extends keyof Value
    ? [JsonObject] extends [Value]
      ? object
      : Value
    : { [Key in keyof Value]: Key extends 'planDefinition' ? PlanDefinition : Sendable<Value[Key]> }
  : Value;

type Part<Id extends OperationId, Name extends string> =
  Routes[Id] extends Record<Name, infer Schema extends z.ZodType> ? z.input<Schema> : unknown;

export type BodyOf<Id extends OperationId> = SendableShape<Part<Id, 'body'>>;
export type QueryOf<Id extends OperationId> = Part<Id, 'query'>;

type WithoutDefinition<Data> = Data extends unknown ? Omit<Data, 'planDefinition'> : never;
/** What a method resolves to. The pipelines from calls that can share a batch have no `planDefinition`. */
export type AnswerOf<Id extends OperationId> = Id extends keyof typeof BATCH_OPS
  ? WithoutDefinition<z.output<Routes[Id]['answer']>>
  : z.output<Routes[Id]['answer']>;

/** Await it for one page, or loop over it with `for await` for the items of every page. */
export type Listing<Item, FirstPage = Page<Item>> = Promise<FirstPage> & AsyncIterable<Item>;

type IdArgument<Id extends OperationId> = Routes[Id]['path'] extends `${string}:${string}` ? [id: string] : [];
type BodyArgument<Id extends OperationId> = Routes[Id]['method'] extends 'get'
  ? []
  : Record<never, never> extends BodyOf<Id>
    ? [body?: BodyOf<Id>]
    : [body: BodyOf<Id>];

/** The path's id if it has one, the body of a POST, then the query's fields together with the call's options. */
type Method<Id extends OperationId> = (
  ...args: [...IdArgument<Id>, ...BodyArgument<Id>, options?: QueryOf<Id> & CallOptions]
) => AnswerOf<Id> extends Page<infer Item> ? Listing<Item, AnswerOf<Id>> : Promise<AnswerOf<Id>>;

export type Client = { readonly [Id in PlainOperationId]: Method<Id> } & IntegrationMethods & {
    readonly url: string;
    /** Resolves when the service and its database answer. */
    getHealth(options?: CallOptions): Promise<z.output<typeof healthAnswer>>;
  };
