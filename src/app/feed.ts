import type { Context } from '../background/loop.ts';
import { type Cursor, compareCursors, readFeedBounds } from '../store/feed/read.ts';
import type { UseCases } from './call.ts';
import { cursorText, readCursor } from './feed-cursor.ts';
import { FeedPages, type Page } from './feed-pages.ts';

export function feedUseCases(context: Context) {
  const { database } = context;
  const pages = new FeedPages(context);

  return {
    async readFeed({ query: { after } }) {
      const bounds = await readFeedBounds(database);
      const present: Cursor = [bounds.horizon, 0, 0];
      let cursor = after ? readCursor(after, bounds) : present;
      const bygone = new Set(after ? [] : bounds.unsettled);

      /** A slow reader holds one page, and reads from the database what it has missed meanwhile. */
      async function* follow(signal: AbortSignal) {
        const leave = pages.join(present);
        try {
          while (!signal.aborted) {
            const page = await pages.after(cursor, signal);
            const bytes = unseenIn(page, cursor, bygone);
            cursor = page.end;
            if (bytes.length > 0) yield bytes;
          }
        } finally {
          leave();
        }
      }
      return { lastId: () => cursorText(cursor), follow };
    },
  } satisfies Partial<UseCases>;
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
