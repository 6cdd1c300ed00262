/** Answers one MCP request. There are no sessions, so any replica can answer it. Loaded on first use. */

import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import {
  CallToolRequestSchema,
  type CallToolResult,
  ErrorCode,
  ListToolsRequestSchema,
  McpError,
  type Tool,
} from '@modelcontextprotocol/sdk/types.js';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import type { Response } from 'express';
import { type OfferedPlan, type Tools, UnknownTool } from '../app/tools.ts';
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from '../common/json/exact.ts';
import { packageVersion } from '../common/package-root.ts';
import { randomToken } from '../common/random.ts';
import { quoteAll } from '../common/text/suggest.ts';
import { actionsOf, compileAction, inlinePlanOf } from '../plan/compile.ts';
import type { PlanDefinition } from '../plan/schema.ts';
import { MCP_TOOLS } from '../plan/tool-names.ts';
import type { Failures } from './failures.ts';
import { sendJson } from './send.ts';

const INFO = { name: 'shiftline', version: packageVersion() };
// The validator is shared, because the SDK would otherwise build one for each request.
const OPTIONS = { capabilities: { tools: {} }, jsonSchemaValidator: new AjvJsonSchemaValidator() };
/**
 * The SDK prints with `JSON.stringify`, which would turn the exact numbers in a tool's schema into strings. So it is
 * given this placeholder for the list of tools, and the list is put into its output afterwards.
 */
const TOOLS_PLACEHOLDER = `tools-${randomToken()}`;

export async function serveMcp(tools: Tools, sent: Json, response: Response, failures: Failures): Promise<void> {
  const server = new Server(INFO, OPTIONS);
  let toolsText = '';
  server.setRequestHandler(ListToolsRequestSchema, async () => {
    const print = (plans: OfferedPlan[]) => stringifyJson([...plans.map(toolOf), ...READING_TOOLS]);
    toolsText = await tools.list(print).catch((error) => {
      // The SDK would send the error's own message, and a database's may quote a query.
      throw new McpError(ErrorCode.InternalError, failures.envelope(error, response.req).error.message);
    });
    return { tools: TOOLS_PLACEHOLDER };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { requestId }): Promise<CallToolResult> => {
    try {
      const text = await tools.call(params.name, argumentsAsSent(sent, requestId), params._meta);
      return { content: [{ type: 'text', text }] };
    } catch (error) {
      if (error instanceof UnknownTool) throw new McpError(ErrorCode.InvalidParams, error.message);
      const { status, error: failure } = failures.envelope(error, response.req);
      return { isError: true, content: [{ type: 'text', text: stringifyJson({ status, error: failure }) }] };
    }
  });

  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  try {
    const headers = new Headers({ accept: 'application/json, text/event-stream', 'content-type': 'application/json' });
    const version = response.req.headers['mcp-protocol-version'];
    if (version) headers.set('mcp-protocol-version', String(version));
    const request = new Request('http://localhost/mcp', { method: 'POST', headers });
    const answer = await transport.handleRequest(request, { parsedBody: JSON.parse(stringifyJson(sent)) });
    const text = (await answer.text()).replaceAll(`"${TOOLS_PLACEHOLDER}"`, () => toolsText);
    // The answer to a notification has no body, so it must not have the content type of JSON.
    if (answer.body === null) response.status(answer.status).end();
    else sendJson(response, answer.status, text);
  } finally {
    await server.close();
  }
}

/** Reads the arguments from the request, because the SDK's copy rounds long numbers and drops any key `__proto__`. */
function argumentsAsSent(sent: Json, requestId: string | number): JsonObject {
  const messages = (Array.isArray(sent) ? sent : [sent]).filter(isJsonObject);
  const { params } = messages.find(({ id }) => (id instanceof ExactNumber ? id.toNumber() : id) === requestId) ?? {};
  return isJsonObject(params) && isJsonObject(params.arguments) ? params.arguments : {};
}

const aboutPipeline = (name: string, description: string): Tool => ({
  name,
  description,
  inputSchema: {
    type: 'object',
    properties: { pipelineId: { type: 'string', description: 'Starts with "PPLN-".' } },
    required: ['pipelineId'],
  },
  annotations: { readOnlyHint: true, openWorldHint: false },
});

const READING_TOOLS = [
  aboutPipeline(MCP_TOOLS.status, "A pipeline's state, phase, data, output and error."),
  aboutPipeline(MCP_TOOLS.why, 'What a pipeline waits for, in plain words.'),
];

/** Describes a plan to an agent. */
function toolOf({ name, description, definition }: OfferedPlan): Tool {
  const plans = [definition];
  const tasks = new Set<string>();
  const events = new Set<string>();
  const children = new Set<string>();
  // The loop also reaches the inline children that it appends.
  for (const plan of plans) {
    for (const action of actionsAndCompensations(plan)) {
      const inlinePlan = inlinePlanOf(action);
      if (action.kind === 'queue') tasks.add([action.queueName, action.addressName ?? []].flat().join('/'));
      else if (action.kind === 'emit') events.add(action.emit);
      else if (inlinePlan) plans.push(inlinePlan);
      else children.add(action.plan as string);
    }
  }
  // The caller needs the permissions of the items that are taken automatically. A signal's are asked of its sender.
  const automatic = plans.flatMap(({ items }) =>
    items.filter(({ on }) => on !== undefined && !('signal' in Object(on))),
  );
  const permissions = [...new Set(['run', ...automatic.flatMap(({ requires }) => requires ?? [])])];
  const sideEffects = { tasks: [...tasks], events: [...events], plans: [...children] };
  const sentences = [
    description ?? `Runs the plan "${name}".`,
    `Permissions that it may need: ${quoteAll(permissions)}.`,
    sideEffects.tasks.length > 0 && `It sends the tasks ${quoteAll(sideEffects.tasks)}.`,
    sideEffects.events.length > 0 && `It emits ${quoteAll(sideEffects.events)}.`,
    sideEffects.plans.length > 0 && `It starts the plans ${quoteAll(sideEffects.plans)}.`,
    `If it gives a pipelineId and a statusUrl, it has not finished: ask ${MCP_TOOLS.status}, and do not call it again.`,
  ];
  const actsOutside = Object.values(sideEffects).some((names) => names.length > 0);
  return {
    name,
    description: sentences.filter(Boolean).join('\n'),
    inputSchema: inputSchemaOf(definition.params),
    // The service cannot know what a consumer does with a task, so any side effect counts as destructive.
    annotations: { readOnlyHint: !actsOutside, destructiveHint: actsOutside, openWorldHint: actsOutside },
    _meta: { 'shiftline/permissions': permissions, 'shiftline/sideEffects': sideEffects },
  };
}

const actionsAndCompensations = (plan: PlanDefinition) =>
  actionsOf(plan).flatMap((action) => (action.compensate ? [action, action.compensate] : [action]).map(compileAction));

/**
 * MCP requires the type `object`, and an object as each property's schema. A client would refuse the whole list of
 * tools over one property whose schema is `true` or `false`.
 */
function inputSchemaOf(schema: JsonObject = {}): Tool['inputSchema'] {
  const asObject = (member: Json) => (isJsonObject(member) ? member : member ? {} : { not: {} });
  const members = isJsonObject(schema.properties) ? Object.entries(schema.properties) : undefined;
  const properties = members && Object.fromEntries(members.map(([key, member]) => [key, asObject(member)]));
  return { ...schema, type: 'object', properties };
}
