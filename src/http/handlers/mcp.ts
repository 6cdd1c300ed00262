import type { Express } from 'express';
import type { Runtime } from '../../runtime/types.ts';
import type { Database } from '../../store/database/index.ts';
import type { Handlers } from '../call.ts';
import type { Failures } from '../failures.ts';
import { sendJson } from '../send.ts';

export interface McpParts {
  runtime: Runtime;
  database: Database;
  failures: Failures;
  explainPipeline: Handlers['explainPipeline'];
}

export function mcpHandlers(parts: McpParts) {
  return {
    async callMcp(call) {
      const { serveMcp } = await import('../mcp/serve.ts');
      await serveMcp(call, parts);
      return undefined;
    },
  } satisfies Partial<Handlers>;
}

/** A client asks for a stream of the server's own messages, or to end its session. 405 tells it that there are none. */
export function mountMcpRefusals(app: Express): void {
  const error = { code: -32000, message: 'This server has no sessions and no stream. Use POST.' };
  const text = JSON.stringify({ jsonrpc: '2.0', id: null, error });
  app.all('/mcp', (_request, response) => sendJson(response, 405, text, { Allow: 'POST' }));
}
