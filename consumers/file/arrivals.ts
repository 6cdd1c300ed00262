/** Watches a folder for files that have stopped changing. */
import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';

/** Names under which programs write a file before they give it its own. */
const UNFINISHED = /^[.~]|(~|\.(tmp|temp|part|partial|filepart|crdownload|swp))$/i;
const STATS_PER_TURN = 500;
const BATCH_BYTES = 8 * 1024 * 1024;

export interface Arrival {
  name: string;
  stamp: string;
  size: number;
  /** When it was first seen as it is now. A file's own times come from another machine's clock, or are copied. */
  since: number;
  /** How long it must stay so. */
  quietMs: number;
}

export class Arrivals {
  private seen = new Map<string, Arrival>();
  private ready: Arrival[] = [];

  constructor(
    private readonly folder: string,
    private readonly quietMs: number,
    private readonly wants: (name: string) => boolean,
  ) {}

  /** Oldest first. One listing serves many calls, or a large backlog would take quadratic time. */
  async next(most: number): Promise<Arrival[]> {
    if (this.ready.length === 0) await this.list();
    let bytes = 0;
    const last = this.ready.findIndex(({ size }, index) => {
      bytes += size;
      return index + 1 === most || bytes >= BATCH_BYTES;
    });
    return this.ready.splice(0, last === -1 ? most : last + 1);
  }

  get hasMore(): boolean {
    return this.ready.length > 0;
  }

  isUnchanged({ name, stamp }: Arrival): boolean {
    return this.look(name)?.stamp === stamp;
  }

  private async list(): Promise<void> {
    const before = this.seen;
    const seen = new Map<string, Arrival>();
    for (const entry of await readdir(this.folder, { withFileTypes: true })) {
      const { name } = entry;
      if (!entry.isFile() || UNFINISHED.test(name) || !this.wants(name)) continue;
      if (seen.size % STATS_PER_TURN === 0) await setImmediate();
      const [found, known] = [this.look(name), before.get(name)];
      if (!found) continue;
      const fresh = { name, ...found, since: performance.now(), quietMs: this.quietMs };
      seen.set(name, known?.stamp === found.stamp ? known : fresh);
    }
    this.seen = seen;
    const now = performance.now();
    const ready = [...seen.values()].filter(
      (each) => before.get(each.name) === each && now - each.since >= each.quietMs,
    );
    this.ready = ready.sort((left, right) => left.since - right.since);
  }

  private look(name: string): Pick<Arrival, 'stamp' | 'size'> | undefined {
    const stats = lstatSync(join(this.folder, name), { throwIfNoEntry: false });
    if (!stats?.isFile()) return undefined;
    return { stamp: `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`, size: stats.size };
  }
}
