/** `shiftline/client`: the HTTP API, typed. It runs in Node and in browsers. */
export type {
  Envelope,
  Message,
  Page,
  PipelineAnswer as Pipeline,
  PipelineSummary,
  PlanAnswer as Plan,
  TaskAnswer as Task,
  TransactionAnswer as Transaction,
} from '../../api/answers.ts';
export type { FileAnswer as StoredFile } from '../../api/routes/integrations.ts';
export { ExactNumber, type Json, type JsonObject, parseJson, stringifyJson } from '../../common/json/exact.ts';
export type { Failure } from '../../common/model/fields.ts';
export type { Phase, TaskStatus } from '../../common/model/statuses.ts';
export type { PlanDefinition } from '../../plan/schema.ts';
export { createClient } from './create-client.ts';
export { ShiftlineError, type ShiftlineErrorCode } from './error.ts';
export type { FeedEvent, FileContent } from './integrations.ts';
export type { AnswerOf, BodyOf, CallOptions, Client, ClientOptions, Listing, QueryOf } from './types.ts';
