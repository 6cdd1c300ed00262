/**
 * The feed as text, a page at a time. While anyone listens, one loop reads the database and keeps its latest pages for
 * all of them. Only a reader that is further behind causes reads of its own, and those take turns.
 */
import { EventEmitter, once } from 'node:events';
import { type Context, Loop } from '../background/loop.ts';
import { MIB } from '../common/units.ts';
import { type Cursor, compareCursors, readFeed } from '../store/feed/read.ts';
import { readRedactors } from '../store/queries/redactors.ts';
import { transactionText } from '../views/pipelines.ts';
import { cursorText } from './feed-cursor.ts';

const POLL_MS = 100;
const KEPT = { bytes: 8 * MIB, pages: 300 };

export interface Page {
  /** Every event, one after another. */
  bytes: Buffer;
  events: { cursor: Cursor; start: number; end: number }[];
  end: Cursor;
}

export class FeedPages {
  private readonly news = new EventEmitter().setMaxListeners(0);
  private readers = 0;
  private shared: { loop: Loop; start: Cursor; end: Cursor; pages: Page[]; bytes: number } | undefined;
  private readonly catchUps = new Map<string, Promise<Page>>();
  private lastCatchUp: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: Context) {}

  /** `present` is where the feed now stands. Call the result to leave. */
  join(present: Cursor): () => void {
    this.readers += 1;
    this.shared ??= {
      loop: new Loop(this.context, 'reading the feed', POLL_MS, () => this.readOn()),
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
      await once(this.news, 'page', { signal });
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

  private async readOn(): Promise<void> {
    const { shared } = this;
    if (!shared) return;
    const { hasMore, ...page } = await this.read(shared.end);
    if (hasMore) shared.loop.runSoon();
    if (compareCursors(page.end, shared.end) <= 0) return;
    shared.end = page.end;
    shared.pages.push(page);
    shared.bytes += page.bytes.length;
    while (shared.pages.length > 1 && (shared.bytes > KEPT.bytes || shared.pages.length > KEPT.pages)) {
      const oldest = shared.pages.shift() as Page;
      shared.start = oldest.end;
      shared.bytes -= oldest.bytes.length;
    }
    this.news.emit('page');
  }

  private async read(after: Cursor): Promise<Page & { hasMore: boolean }> {
    const { entries, end, hasMore } = await readFeed(this.context.database, after);
    const redactors = await readRedactors(
      this.context.database,
      entries.map(({ transaction }) => transaction),
    );
    let [text, offset] = ['', 0];
    const events = entries.map(({ cursor, transaction }) => {
      const event = `id: ${cursorText(cursor)}\ndata: ${transactionText(transaction, redactors(transaction.pipelineId))}\n\n`;
      const start = offset;
      text += event;
      offset += Buffer.byteLength(event);
      return { cursor, start, end: offset };
    });
    return { bytes: Buffer.from(text), events, end, hasMore };
  }
}

function nothing(): void {}
