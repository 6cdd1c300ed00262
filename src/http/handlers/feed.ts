import { setMaxListeners } from 'node:events';
import { routes } from '../../api/routes.ts';
import { requireMayCall } from '../../app/access.ts';
import type { App } from '../../app/index.ts';
import type { Access } from '../access.ts';
import type { Handlers } from '../mount.ts';
import { writeInTurn } from '../send.ts';

const HEARTBEAT_MS = 15_000;
const HEADERS = { 'Content-Type': 'text/event-stream', 'Cache-Control': 'no-store', 'X-Accel-Buffering': 'no' };

/**
 * Tells a reader where to go on from. npm's `eventsource` forgets an id that comes without data, so an `EventSource`,
 * known by its `Accept` header, gets an event that its `onmessage` does not see. For others, all data is transactions.
 */
function bookmark(id: string, accept = ''): string {
  const event = accept.includes(HEADERS['Content-Type']) ? 'event: bookmark\ndata:\n' : '';
  return `id: ${id}\n${event}\n`;
}

export function feedHandler(app: App, access: Access, stopping: AbortSignal): Handlers['readFeed'] {
  setMaxListeners(0, stopping);

  return async (call, request, response) => {
    const after = String(request.headers['last-event-id'] ?? '') || call.query.after;
    const feed = await app.readFeed({ ...call, query: { after } });
    response.writeHead(200, HEADERS).write(bookmark(feed.lastId(), request.headers.accept));

    const ending = new AbortController();
    const { signal } = ending;
    const end = () => ending.abort();
    response.once('close', end);
    stopping.addEventListener('abort', end);
    if (response.destroyed || stopping.aborted || request.method === 'HEAD') end();
    const heartbeat = setInterval(async () => {
      try {
        // A token may have expired since.
        requireMayCall(await access.identify(request.headers), routes.readFeed);
        if (!signal.aborted && !response.writableNeedDrain)
          response.write(bookmark(feed.lastId(), request.headers.accept));
      } catch {
        end();
      }
    }, HEARTBEAT_MS);
    try {
      for await (const bytes of feed.follow(signal)) await writeInTurn(response, bytes, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      end();
      clearInterval(heartbeat);
      stopping.removeEventListener('abort', end);
    }
    if (response.writableNeedDrain) response.destroy();
    else response.end();
    return undefined;
  };
}
