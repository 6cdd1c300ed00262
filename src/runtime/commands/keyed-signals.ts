import type { KeyedSignal } from '../../engine/model.ts';
import {
  type FoundSignal,
  findSignals,
  keyedSignalOf,
  SIGNAL_PAGE,
  signalAddress,
} from '../../store/coordination/signals.ts';
import type { Queryable } from '../../store/database/index.ts';
import { NotRead } from '../../store/not-read.ts';

/** The keyed signals that one batch has read. */
export class KeyedSignals {
  private readonly byAddress = new Map<string, { rows: FoundSignal[]; asked: number }>();

  constructor(private readonly database: Queryable) {}

  *waitingAt(name: string, key: string, used: ReadonlySet<string>): Generator<KeyedSignal> {
    const address = signalAddress(name, key);
    const known = this.byAddress.get(address);
    for (const row of known?.rows ?? []) if (!used.has(row.id)) yield keyedSignalOf(name, row);
    if (!known || known.rows.length === known.asked) throw new NotRead(() => this.readMore(address));
  }

  /** Reads up to `limit` more signals at each address. */
  async read(addresses: Iterable<string>, limit = SIGNAL_PAGE): Promise<void> {
    const cursors = [...addresses].map((address) => {
      const { rows = [], asked = 0 } = this.byAddress.get(address) ?? {};
      this.byAddress.set(address, { rows, asked: asked + limit });
      return { address, afterId: rows.at(-1)?.id };
    });
    for (const row of await findSignals(this.database, cursors, limit)) this.byAddress.get(row.address)?.rows.push(row);
  }

  /** Doubles the number read. The command starts again from the first signal, so smaller steps would be quadratic. */
  private readMore(address: string): Promise<void> {
    return this.read([address], this.byAddress.get(address)?.asked);
  }
}
