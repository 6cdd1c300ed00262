/** The feed of all transactions, as server-sent events. */

import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Context, Loop } from '../background/loop.ts';
import { Refusal } from '../common/model/errors.ts';
import { quote } from '../common/text/suggest.ts';
import { MIB } from '../common/time/units.ts';
import { Reservation } from '../runtime/request-memory.ts';
import { type Cursor, compareCursors, type FeedBounds, readFeed, readFeedBounds } from '../store/feed/read.ts';
import { FEED_DAYS } from '../store/feed/trim.ts';
import { showRedacted } from '../store/queries/redactors.ts';
import { transactionText } from '../views/pipelines.ts';
import type { UseCases } from './call.ts';

const POLL_MS = 100;
const MAX_KEPT = { bytes: 8 * MIB, pages: 300 };

interface Page {
  /** Every event, one after another. */
  bytes: Buffer;
  events: { cursor: Cursor; start: number; end: number }[];
  end: Cursor;
}

export function feedUseCases(context: Context) {
  const { database } = context;
  const pages = new FeedPages(context);

  return {
    async readFeed({ query: { after }, connection }) {
      const bounds = await readFeedBounds(database);
      const present: Cursor = [bounds.horizon, 0, 0];
      let cursor = after ? readCursor(after, bounds) : present;
      const earlierSerials = new Set(after ? [] : bounds.unsettled);

      const reservation = new Reservation(connection.memory);

      /** The next events. If there is no memory to hold them until they are sent, it gives their size instead. */
      async function next(signal: AbortSignal): Promise<Buffer | number> {
        const page = await pages.after(cursor, signal);
        const bytes = unseenIn(page, cursor, earlierSerials);
        if (reservation.reserve(bytes.length, 'read')) return bytes.length;
        cursor = page.end;
        return bytes;
      }

      /** A slow reader holds only one page in memory, and later reads what it has missed from the database. */
      async function* follow(signal: AbortSignal) {
        const leave = pages.join(present);
        try {
          while (!signal.aborted) {
            const events = await next(signal);
            if (typeof events !== 'number') yield events;
            else while (reservation.reserve(events, 'read')) await sleep(POLL_MS, undefined, { signal });
            reservation.set(0);
          }
        } finally {
          leave();
        }
      }
      return { lastId: () => cursorText(cursor), follow };
    },
  } satisfies Partial<UseCases>;
}

/** `earlierSerials` holds the serials of batches from before the reader connected. */
function unseenIn({ bytes, events }: Page, cursor: Cursor, earlierSerials: Set<number>): Buffer {
  const [first] = events;
  if (!first || (earlierSerials.size === 0 && compareCursors(first.cursor, cursor) > 0)) return bytes;
  const unseen = events.filter(
    (event) => compareCursors(event.cursor, cursor) > 0 && !earlierSerials.has(event.cursor[1]),
  );
  return unseen.length === events.length
    ? bytes
    : Buffer.concat(unseen.map(({ start, end }) => bytes.subarray(start, end)));
}

const cursorText = (cursor: Cursor): string => cursor.join('-');

/** Refuses an id from which the feed cannot resume without a gap. */
function readCursor(id: string, { ceiling, trimmed }: FeedBounds): Cursor {
  const [position = Infinity, serial = 0, place = 0] = /^\d{1,15}(-\d{1,15}){2}$/.test(id)
    ? id.split('-').map(Number)
    : [];
  const afresh = 'Connect without it to follow the feed from now on.';
  if (position > ceiling) throw new Refusal('BAD_REQUEST', `${quote(id)} is no id of this feed. ${afresh}`);
  if (trimmed !== null && position <= trimmed) {
    throw new Refusal('NOT_FOUND', `The feed keeps ${FEED_DAYS} days, and ${quote(id)} is older. ${afresh}`);
  }
  return [position, serial, place];
}

/**
 * The feed as text, a page at a time. While there are readers, one loop reads the database and keeps its latest pages
 * for all of them. Only a reader that is further behind needs queries of its own, and those run one at a time.
 */
class FeedPages {
  private readonly emitter = new EventEmitter().setMaxListeners(0);
  private readers = 0;
  private shared: { loop: Loop; start: Cursor; end: Cursor; pages: Page[]; bytes: number } | undefined;
  private readonly catchUps = new Map<string, Promise<Page>>();
  private lastCatchUp: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: Context) {}

  /** Adds a reader, and returns the function that removes it. `present` is the current end of the feed. */
  join(present: Cursor): () => void {
    this.readers += 1;
    this.shared ??= {
      loop: new Loop(this.context, 'reading the feed', POLL_MS, () => this.readNextPage()),
      ...{ start: present, end: present, pages: [], bytes: 0 },
    };
    return () => {
      if (--this.readers > 0) return;
      void this.shared?.loop.stop();
      this.shared = undefined;
    };
  }

  /** A page that ends after the cursor, and may begin before it. Rejects when the signal aborts. */
  async after(cursor: Cursor, signal: AbortSignal): Promise<Page> {
    for (let shared = this.shared; shared && compareCursors(cursor, shared.start) >= 0; shared = this.shared) {
      const page = shared.pages.find(({ end }) => compareCursors(end, cursor) > 0);
      if (page) return page;
      await once(this.emitter, 'page', { signal });
    }
    return this.catchUp(cursor);
  }

  private catchUp(cursor: Cursor): Promise<Page> {
    const key = cursorText(cursor);
    const known = this.catchUps.get(key);
    if (known) return known;
    const page = this.lastCatchUp.then(() => this.read(cursor)).finally(() => this.catchUps.delete(key));
    this.catchUps.set(key, page);
    this.lastCatchUp = page.then(nothing, nothing);
    return page;
  }

  private async readNextPage(): Promise<void> {
    const { shared } = this;
    if (!shared) return;
    const { hasMore, ...page } = await this.read(shared.end);
    if (hasMore) shared.loop.runSoon();
    if (compareCursors(page.end, shared.end) <= 0) return;
    shared.end = page.end;
    shared.pages.push(page);
    shared.bytes += page.bytes.length;
    while (shared.pages.length > 1 && (shared.bytes > MAX_KEPT.bytes || shared.pages.length > MAX_KEPT.pages)) {
      const oldest = shared.pages.shift() as Page;
      shared.start = oldest.end;
      shared.bytes -= oldest.bytes.length;
    }
    this.emitter.emit('page');
  }

  private async read(after: Cursor): Promise<Page & { hasMore: boolean }> {
    const { entries, end, hasMore } = await readFeed(this.context.database, after);
    const transactions = entries.map(({ transaction }) => transaction);
    const shown = await showRedacted(this.context.database, transactions, transactionText);
    let [text, offset] = ['', 0];
    const events = entries.map(({ cursor }, index) => {
      const event = `id: ${cursorText(cursor)}\ndata: ${shown[index]}\n\n`;
      const start = offset;
      text += event;
      offset += Buffer.byteLength(event);
      return { cursor, start, end: offset };
    });
    return { bytes: Buffer.from(text), events, end, hasMore };
  }
}

function nothing(): void {}
