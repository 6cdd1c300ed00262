import { merge } from '../../common/json/merge.ts';
import { MIB } from '../../common/time/units.ts';
import type { Outline, Signal } from '../../engine/model.ts';
import { MAX_BYTES_EXAMINED, MAX_SIGNALS_EXAMINED } from '../../engine/transitions/catch-up.ts';
import type { KeyedSignal } from '../../engine/transitions/keys.ts';
import { storedScan } from '../../engine/transitions/scans.ts';
import { addTo } from '../../plan/maps.ts';
import type { Submission } from '../../rules/commands.ts';
import { indexBehind, type KeyUsage, keyName, type SignalReads } from '../../rules/signals.ts';
import { findKeyUsages, recountKey } from '../../store/coordination/signal-keys.ts';
import {
  type FoundSignal,
  findSignals,
  SIGNAL_PAGE,
  signalAddress,
  signalFromRow,
} from '../../store/coordination/signals.ts';
import type { Queryable } from '../../store/database/index.ts';
import { NotRead } from '../../store/not-read.ts';

/** The most that a batch reads before any command has asked for it. */
const SIGNALS_READ_AHEAD = 10_000;
const BYTES_READ_AHEAD = MIB;
/** A command starts again after each read, so the pages grow quickly. */
const PAGE_GROWTH = 15;
const ROW_OVERHEAD = 500;
const NO_USAGE: KeyUsage = { count: 0, bytes: 0 };

type Start = { name: string; key: string; after: number };

/** All the signals at one key whose positions lie behind `after`, up to `end`. */
type Page = Start & { signals: KeyedSignal[]; end: number };

/** What one batch has read of the keyed signals. */
export class KeyedSignals implements SignalReads {
  /** About how much memory it holds. */
  bytes = 0;
  private readonly pages = new Map<string, Page[]>();
  private readonly usages = new Map<string, KeyUsage>();
  private readonly recounted = new Set<string>();

  constructor(private readonly database: Queryable) {}

  /** Reads what the commands are likely to need. */
  async readAhead(pipelines: Outline[], submissions: Submission[]): Promise<void> {
    const starts = new Map<string, Start>();
    for (const pipeline of pipelines) {
      for (const { trigger, name, key } of pipeline.visit.signalKeys ?? []) {
        const after = Number(storedScan(pipeline, trigger)?.after ?? 0);
        starts.set(`${keyName(name, key)}${after}`, { name, key, after });
      }
    }
    // A page of two can show that a key's only signal is its last.
    const wanted = [...starts.values()].slice(0, SIGNALS_READ_AHEAD / 2);
    await this.read(wanted, Math.min(SIGNAL_PAGE, Math.floor(SIGNALS_READ_AHEAD / wanted.length)), BYTES_READ_AHEAD);
    const sentTo = submissions.flatMap(({ command }) =>
      command.op === 'signalByKey' ? signalAddress(command.name, command.key) : [],
    );
    for (const { address, ...usage } of await findKeyUsages(this.database, [...new Set(sentTo)]))
      this.usages.set(address, usage);
  }

  *waitingAt(name: string, key: string, after: number): Generator<KeyedSignal> {
    const pages = this.pages.get(keyName(name, key));
    for (let [position, count] = [after, 0]; ; ) {
      const page = pages?.findLast((each) => each.after <= position && position < each.end);
      if (!page) {
        const limit = Math.min(Math.max(SIGNAL_PAGE, count * PAGE_GROWTH), MAX_SIGNALS_EXAMINED);
        throw new NotRead(() => this.read([{ name, key, after: position }], limit, BYTES_READ_AHEAD));
      }
      for (let index = indexBehind(page.signals, position); index < page.signals.length; index += 1)
        yield page.signals[index] as KeyedSignal;
      if (page.end === Infinity) return;
      position = page.end;
      count += page.signals.length;
    }
  }

  usageAt(name: string, key: string, isExact: boolean): KeyUsage {
    const address = signalAddress(name, key);
    if (!isExact || this.recounted.has(address)) return this.usages.get(address) ?? NO_USAGE;
    throw new NotRead(async () => {
      this.usages.set(address, (await recountKey(this.database, address)) ?? NO_USAGE);
      this.recounted.add(address);
    });
  }

  private async read(starts: Start[], limit: number, maxBytes: number): Promise<void> {
    const cursors = starts.map(({ name, key, after }) => ({ address: signalAddress(name, key), after }));
    const found = await findSignals(this.database, cursors, limit, maxBytes);
    for (const [index, start] of starts.entries()) {
      const rows = found[index] ?? [];
      const page: Page = { ...start, signals: [], end: rows[limit - 1]?.position ?? Infinity };
      page.signals = rows.map((row) => this.signalOf(row, page));
      addTo(this.pages, keyName(start.name, start.key), page);
    }
  }

  private signalOf({ payload, sender, ...head }: FoundSignal, page: Page): KeyedSignal {
    this.bytes += ROW_OVERHEAD + (payload?.length ?? 0);
    let signal: Signal | undefined;
    const read = () => {
      if (payload === null) throw new NotRead(() => this.readPayloads(page, head));
      signal ??= { name: page.name, ...signalFromRow({ ...head, payload, sender }) };
      return signal;
    };
    return merge(head, { read });
  }

  /** Cuts the page before a signal, and reads on from there with as many payloads as one command examines. */
  private readPayloads(page: Page, { position, bytes }: Pick<KeyedSignal, 'position' | 'bytes'>): Promise<void> {
    page.signals = page.signals.filter((signal) => signal.position < position);
    page.end = position - 1;
    const limit = Math.min(SIGNAL_PAGE + Math.floor(MAX_BYTES_EXAMINED / bytes), MAX_SIGNALS_EXAMINED);
    return this.read([{ name: page.name, key: page.key, after: page.end }], limit, MAX_BYTES_EXAMINED);
  }
}
