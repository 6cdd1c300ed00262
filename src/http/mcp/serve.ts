/** One MCP request. There are no sessions, so any replica can answer it. Loaded on first use. */
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
} from '@modelcontextprotocol/sdk/types.js';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { z } from 'zod';
import { idempotencyKey } from '../../api/bodies.ts';
import { pipelineId, wait } from '../../api/fields.ts';
import { RUN_WAIT } from '../../api/routes/integrations.ts';
import { routes } from '../../api/routes.ts';
import { validate } from '../../api/validate.ts';
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../common/json.ts';
import { packageVersion } from '../../common/package-root.ts';
import { holdsPermission } from '../../common/permissions.ts';
import { randomToken } from '../../common/random.ts';
import { didYouMean, quote } from '../../common/suggest.ts';
import type { Pipeline } from '../../engine/model.ts';
import { redactorOf } from '../../engine/secrets/redactor.ts';
import { MCP_TOOLS } from '../../plan/tool-names.ts';
import { requirePipeline } from '../../store/pipelines/read.ts';
import { findPlanTriggers } from '../../store/plans/triggers.ts';
import { pipelineText } from '../../views/pipelines.ts';
import { requireAnyOf, requireMayRead } from '../access.ts';
import type { Call } from '../call.ts';
import type { McpParts } from '../handlers/mcp.ts';
import { restedFor } from '../handlers/rested.ts';
import { submit } from '../handlers/submit.ts';
import { runOutcome } from '../run-outcome.ts';
import { sendJson } from '../send.ts';
import { READING_TOOLS, toolOf } from './tools.ts';

const INFO = { name: 'shiftline', version: packageVersion() };
// The SDK would make one for each request.
const OPTIONS = { capabilities: { tools: {} }, jsonSchemaValidator: new AjvJsonSchemaValidator() };
const RUN_PERMISSIONS = routes.runPlan.permissions;
/**
 * The SDK prints with `JSON.stringify`, which turns a schema's exact numbers into strings. So it prints this instead.
 */
const TOOLS_PLACEHOLDER = `tools-${randomToken()}`;

const aboutPipeline = z.strictObject({ pipelineId });
const runSettings = z.object({
  'shiftline/idempotencyKey': idempotencyKey.optional(),
  'shiftline/wait': wait.optional(),
});

export async function serveMcp(call: Call, parts: McpParts): Promise<void> {
  const server = new Server(INFO, OPTIONS);
  let toolsText = '';
  server.setRequestHandler(ListToolsRequestSchema, async () => {
    const mayRun = RUN_PERMISSIONS.some((permission) => holdsPermission(call.origin.actor, permission));
    const tools = mayRun ? await planTools(parts).catch((error) => refuse(error, call, parts)) : [];
    toolsText = stringifyJson([...tools, ...READING_TOOLS]);
    return { tools: TOOLS_PLACEHOLDER };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { requestId }): Promise<CallToolResult> => {
    try {
      const text = await callTool(params.name, argumentsAsSent(call.sent, requestId), params._meta, call, parts);
      return { content: [{ type: 'text', text }] };
    } catch (error) {
      if (error instanceof McpError) throw error;
      const { status, error: failure } = parts.failures.envelope(error, call.request);
      return { isError: true, content: [{ type: 'text', text: stringifyJson({ status, error: failure }) }] };
    }
  });

  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  try {
    const headers = new Headers({ accept: 'application/json, text/event-stream', 'content-type': 'application/json' });
    const version = call.request.headers['mcp-protocol-version'];
    if (version) headers.set('mcp-protocol-version', String(version));
    const request = new Request('http://localhost/mcp', { method: 'POST', headers });
    const answer = await transport.handleRequest(request, { parsedBody: JSON.parse(stringifyJson(call.sent)) });
    // A notification gets no body, which a client must not be told is JSON.
    if (answer.body === null) call.response.status(answer.status).end();
    else
      sendJson(
        call.response,
        answer.status,
        (await answer.text()).replaceAll(`"${TOOLS_PLACEHOLDER}"`, () => toolsText),
      );
  } finally {
    await server.close();
  }
}

async function planTools({ database, runtime }: McpParts) {
  const offered = await findPlanTriggers(database, 'mcp', ['']);
  const plans = await Promise.all(offered.map(({ planId }) => runtime.plans.get(planId)));
  return plans.map(toolOf);
}

/** The SDK would send the error's own message, and a database's may quote a query. */
function refuse(error: unknown, { request }: Call, { failures }: McpParts): never {
  throw new McpError(ErrorCode.InternalError, failures.envelope(error, request).error.message);
}

/** The SDK's copy has lost long numbers' digits, and any key named `__proto__`. */
function argumentsAsSent(sent: Json, requestId: string | number): JsonObject {
  const messages = (Array.isArray(sent) ? sent : [sent]).filter(isJsonObject);
  const { params } = messages.find(({ id }) => (id instanceof ExactNumber ? id.toNumber() : id) === requestId) ?? {};
  return isJsonObject(params) && isJsonObject(params.arguments) ? params.arguments : {};
}

async function callTool(name: string, params: JsonObject, meta: unknown, call: Call, parts: McpParts) {
  const { runtime, database } = parts;
  const { actor } = call.origin;
  if (name === MCP_TOOLS.status || name === MCP_TOOLS.why) {
    const id = validate(aboutPipeline, params, 'The arguments').pipelineId;
    const pipeline = await requirePipeline(database, id);
    requireMayRead(actor, pipeline);
    if (name === MCP_TOOLS.status) return pipelineText(pipeline);
    return (await parts.explainPipeline({ ...call, id, body: undefined, query: {} as never })) as string;
  }

  requireAnyOf(actor, RUN_PERMISSIONS);
  const names = (await findPlanTriggers(database, 'mcp', [''])).map(({ planName }) => planName);
  if (!names.includes(name)) {
    throw new McpError(ErrorCode.InvalidParams, `There is no tool ${quote(name)}.${didYouMean(name, names)}`);
  }
  const settings = validate(runSettings, meta ?? {}, 'The _meta');
  const origin = { actor, trace: call.origin.trace, idempotencyKey: settings['shiftline/idempotencyKey'] };
  const rested = restedFor(runtime, settings['shiftline/wait'] ?? RUN_WAIT, call.response);
  const started = await submit(runtime, { op: 'init', plan: { name }, params }, origin);
  const pipeline = await rested(started.pipeline as Pipeline);
  const outcome = runOutcome(pipeline, redactorOf(pipeline));
  return typeof outcome === 'string' ? outcome : JSON.stringify(outcome);
}
