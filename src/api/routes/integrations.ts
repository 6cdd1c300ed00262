/** Running a plan as a call, files, the feed, MCP and webhooks. */

import { z } from 'zod';
import { jsonObject, jsonValue, name } from '../../common/model/fields.ts';
import { ANY_CALLER } from '../../common/model/permissions.ts';
import { PHASES } from '../../common/model/statuses.ts';
import { transactionAnswer } from '../answers.ts';
import { fileId, pipelineId, wait } from '../fields.ts';
import { revealQuery } from '../queries.ts';
import type { Route } from '../routes.ts';

export const RUN_WAIT = '30s';

const fileAnswer = z
  .object({
    id: fileId,
    name: z.string(),
    size: z.int().min(0),
    contentType: z.string(),
    sha256: z.string().describe('In hexadecimal.'),
  })
  .meta({ id: 'File' });
export type FileAnswer = z.infer<typeof fileAnswer>;

const pendingAnswer = z.object({ pipelineId, statusUrl: z.string(), phase: z.enum(PHASES) }).meta({ id: 'Pending' });
export type PendingAnswer = z.infer<typeof pendingAnswer>;

const bytes = z.string().meta({ format: 'binary' });

export const integrationRoutes = {
  runPlan: {
    method: 'post',
    path: '/run/:planName',
    permissions: ['run'],
    summary: 'Run a plan',
    description:
      "The body is the params, as JSON or as a multipart form, and `data` is the plan's output. A failure is " +
      '`PIPELINE_FAILED`, with the HTTP status of its category. A pipeline that is stuck or still running gives 202.',
    body: jsonObject,
    rawBody: 'multipart/form-data',
    query: revealQuery.extend({
      wait: wait.optional().describe(`How long to wait for the end. Default: \`${RUN_WAIT}\`.`),
      correlationId: name.optional().describe('The same one again, with the same body, gives the same pipeline.'),
    }),
    answer: jsonValue,
    pending: pendingAnswer,
  },
  uploadFile: {
    method: 'post',
    path: '/file',
    permissions: ['task:work', 'pipeline:write'],
    summary: 'Upload a file',
    description: 'The body is its bytes, up to 100 MiB. It lasts as long as a pipeline has its id in its data.',
    rawBody: 'application/octet-stream',
    query: z.strictObject({ name: name.optional().describe('What a download is called.') }),
    answer: fileAnswer,
  },
  downloadFile: {
    method: 'get',
    path: '/file/:id',
    permissions: ['task:work', 'read'],
    summary: 'Download a file',
    description: 'Its bytes, as an attachment, with the `Content-Type` of its upload.',
    answer: bytes,
    rawAnswer: 'application/octet-stream',
  },
  readFeed: {
    method: 'get',
    path: '/feed',
    permissions: ['read'],
    summary: 'Follow all transactions',
    description: 'Server-sent events, each a transaction, in order per pipeline. `Last-Event-ID` resumes without gaps.',
    query: z.strictObject({ after: z.string().optional().describe('In place of the `Last-Event-ID` header.') }),
    answer: transactionAnswer,
    rawAnswer: 'text/event-stream',
  },
  callMcp: {
    method: 'post',
    path: '/mcp',
    atRoot: true,
    permissions: ['run', 'read'],
    summary: 'Use plans as MCP tools',
    description: 'The Model Context Protocol over streamable HTTP, without sessions. Calling a plan needs `run`.',
    body: jsonValue.describe('A JSON-RPC message.'),
    answer: jsonValue.describe('A JSON-RPC message.'),
    rawAnswer: 'application/json',
  },
  receiveWebhook: {
    method: 'post',
    path: '/hook/:name',
    permissions: [ANY_CALLER],
    isSigned: true,
    summary: 'Deliver a webhook',
    description:
      "Fires the triggers that have this `webhook`. It takes no bearer token, but a signature as the trigger's `verify` " +
      'says, made with the setting `WEBHOOK_SECRET_NAME`. 200 comes after the commit, and a repeat has no effect.',
    body: jsonValue.describe('Whatever the sender sends.'),
    rawBody: 'application/x-www-form-urlencoded',
    // Senders add query strings of their own.
    query: z.object({}),
    answer: z.object({ received: z.literal(true) }),
  },
} as const satisfies Record<string, Route>;
