import type { Express } from 'express';
import type { App } from '../../app/index.ts';
import type { Failures } from '../failures.ts';
import type { Handlers } from '../mount.ts';
import { sendJson } from '../send.ts';

export function mcpHandler(app: App, failures: Failures): Handlers['callMcp'] {
  return async (call, _request, response) => {
    const { serveMcp } = await import('../mcp/serve.ts');
    await serveMcp(await app.callMcp(call), call.sent, response, failures);
    return undefined;
  };
}

/** A client asks for a stream of the server's own messages, or to end its session. 405 tells it that there are none. */
export function mountMcpRefusals(router: Express): void {
  const error = { code: -32000, message: 'This server has no sessions and no stream. Use POST.' };
  const text = JSON.stringify({ jsonrpc: '2.0', id: null, error });
  router.all('/mcp', (_request, response) => sendJson(response, 405, text, { Allow: 'POST' }));
}
