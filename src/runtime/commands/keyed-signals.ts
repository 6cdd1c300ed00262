import type { KeyedSignal } from '../../engine/model.ts';
import {
  type FoundSignal,
  findSignals,
  keyedSignalOf,
  SIGNAL_PAGE,
  signalAddress,
} from '../../store/coordination/signals.ts';
import type { Queryable } from '../../store/database/index.ts';

/** The engine cannot wait for a query. It is stopped with this, and asked again once the signals are read. */
export class SignalsNotRead extends Error {
  constructor(readonly address: string) {
    super('Signals have not been read');
  }
}

/** The keyed signals that one batch has read. */
export class KeyedSignals {
  /** Taken by an earlier command of the batch. */
  readonly used = new Set<string>();
  private readonly lines = new Map<string, { rows: FoundSignal[]; asked: number }>();

  constructor(private readonly database: Queryable) {}

  *waitingAt(name: string, key: string): Generator<KeyedSignal> {
    const address = signalAddress(name, key);
    const line = this.lines.get(address);
    for (const row of line?.rows ?? []) if (!this.used.has(row.id)) yield keyedSignalOf(name, row);
    if (!line || line.rows.length === line.asked) throw new SignalsNotRead(address);
  }

  /** Reads up to `limit` more signals at each address. */
  async read(addresses: Iterable<string>, limit = SIGNAL_PAGE): Promise<void> {
    const cursors = [...addresses].map((address) => {
      const line = this.lines.get(address) ?? { rows: [], asked: 0 };
      this.lines.set(address, { rows: line.rows, asked: line.asked + limit });
      return { address, afterId: line.rows.at(-1)?.id };
    });
    for (const row of await findSignals(this.database, cursors, limit)) this.lines.get(row.address)?.rows.push(row);
  }

  /** Doubles what is known of the line, as the command that ran out of it starts again from its head. */
  readOn(address: string): Promise<void> {
    return this.read([address], this.lines.get(address)?.asked);
  }
}
