import { setMaxListeners } from 'node:events';
import type { Logger } from 'winston';
import type { Runtime } from '../../runtime/types.ts';
import type { Database } from '../../store/database/index.ts';
import { type Cursor, compareCursors, readFeedBounds } from '../../store/feed/read.ts';
import { type Access, requireAnyOf } from '../access.ts';
import type { Handlers } from '../call.ts';
import { cursorText, readCursor } from '../feed/cursor.ts';
import { FeedPages, type Page } from '../feed/pages.ts';
import { writeInTurn } from '../send.ts';

const HEARTBEAT_MS = 15_000;
const HEADERS = { 'Content-Type': 'text/event-stream', 'Cache-Control': 'no-store', 'X-Accel-Buffering': 'no' };

/**
 * Tells a reader where to go on from. npm's `eventsource` forgets an id that comes without data, so an `EventSource`,
 * known by its `Accept` header, gets an event that its `onmessage` does not see. For others, all data is transactions.
 */
function bookmark(cursor: Cursor, accept = ''): string {
  const event = accept.includes(HEADERS['Content-Type']) ? 'event: bookmark\ndata:\n' : '';
  return `id: ${cursorText(cursor)}\n${event}\n`;
}

export function feedHandlers({ stopping }: Runtime, database: Database, access: Access, logger: Logger) {
  const pages = new FeedPages(database, logger);
  setMaxListeners(0, stopping);

  return {
    async readFeed({ query, request, response }) {
      const bounds = await readFeedBounds(database);
      const present: Cursor = [bounds.horizon, 0, 0];
      const lastId = String(request.headers['last-event-id'] ?? '') || query.after;
      let cursor = lastId ? readCursor(lastId, bounds) : present;
      const bygone = new Set(lastId ? [] : bounds.unsettled);
      response.writeHead(200, HEADERS).write(bookmark(cursor, request.headers.accept));

      const ending = new AbortController();
      const { signal } = ending;
      const end = () => ending.abort();
      response.once('close', end);
      stopping.addEventListener('abort', end);
      if (response.destroyed || stopping.aborted || request.method === 'HEAD') end();
      const heartbeat = setInterval(async () => {
        try {
          // A token may have expired since.
          requireAnyOf(await access.identify(request.headers), ['read']);
          if (!signal.aborted && !response.writableNeedDrain) response.write(bookmark(cursor, request.headers.accept));
        } catch {
          end();
        }
      }, HEARTBEAT_MS);
      const leave = pages.join(present);
      try {
        // A slow reader holds one page, and reads from the database what it has missed meanwhile.
        while (!signal.aborted) {
          const page = await pages.after(cursor, signal);
          const bytes = unseenIn(page, cursor, bygone);
          cursor = page.end;
          if (bytes.length > 0) await writeInTurn(response, bytes, signal);
        }
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        end();
        leave();
        clearInterval(heartbeat);
        stopping.removeEventListener('abort', end);
      }
      if (response.writableNeedDrain) response.destroy();
      else response.end();
      return undefined;
    },
  } satisfies Partial<Handlers>;
}

/** `bygone` holds the serials of batches from before the reader connected. */
function unseenIn({ bytes, events }: Page, cursor: Cursor, bygone: Set<number>): Buffer {
  const [first] = events;
  if (!first || (bygone.size === 0 && compareCursors(first.cursor, cursor) > 0)) return bytes;
  const unseen = events.filter((event) => compareCursors(event.cursor, cursor) > 0 && !bygone.has(event.cursor[1]));
  return unseen.length === events.length
    ? bytes
    : Buffer.concat(unseen.map(({ start, end }) => bytes.subarray(start, end)));
}
