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
import type { Response } from 'express';
import { type Tools, UnknownTool } from '../../app/tools.ts';
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../common/json.ts';
import { packageVersion } from '../../common/package-root.ts';
import { randomToken } from '../../common/random.ts';
import type { Failures } from '../failures.ts';
import { sendJson } from '../send.ts';
import { READING_TOOLS, toolOf } from './tools.ts';

const INFO = { name: 'shiftline', version: packageVersion() };
// The SDK would make one for each request.
const OPTIONS = { capabilities: { tools: {} }, jsonSchemaValidator: new AjvJsonSchemaValidator() };
/**
 * The SDK prints with `JSON.stringify`, which turns a schema's exact numbers into strings. So it prints this instead.
 */
const TOOLS_PLACEHOLDER = `tools-${randomToken()}`;

export async function serveMcp(tools: Tools, sent: Json, response: Response, failures: Failures): Promise<void> {
  const server = new Server(INFO, OPTIONS);
  let toolsText = '';
  server.setRequestHandler(ListToolsRequestSchema, async () => {
    const plans = await tools.plans().catch((error) => {
      // The SDK would send the error's own message, and a database's may quote a query.
      throw new McpError(ErrorCode.InternalError, failures.envelope(error, response.req).error.message);
    });
    toolsText = stringifyJson([...plans.map(toolOf), ...READING_TOOLS]);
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
    // A notification gets no body, which a client must not be told is JSON.
    if (answer.body === null) response.status(answer.status).end();
    else
      sendJson(
        response,
        answer.status,
        (await answer.text()).replaceAll(`"${TOOLS_PLACEHOLDER}"`, () => toolsText),
      );
  } finally {
    await server.close();
  }
}

/** The SDK's copy has lost long numbers' digits, and any key named `__proto__`. */
function argumentsAsSent(sent: Json, requestId: string | number): JsonObject {
  const messages = (Array.isArray(sent) ? sent : [sent]).filter(isJsonObject);
  const { params } = messages.find(({ id }) => (id instanceof ExactNumber ? id.toNumber() : id) === requestId) ?? {};
  return isJsonObject(params) && isJsonObject(params.arguments) ? params.arguments : {};
}
