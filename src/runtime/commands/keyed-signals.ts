import type { Signal } from '../../engine/model.ts';
import type { Queryable } from '../../store/database/index.ts';
import { parseStored } from '../../store/rows.ts';
import { findSignals, SIGNAL_PAGE, signalAddress } from '../../store/signals.ts';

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
  private readonly lines = new Map<string, { rows: { id: string; payload: string }[]; pages: number }>();

  constructor(private readonly database: Queryable) {}

  *waitingAt(name: string, key: string): Generator<Signal> {
    const address = signalAddress(name, key);
    const line = this.lines.get(address);
    for (const { id, payload } of line?.rows ?? [])
      if (!this.used.has(id)) yield { id, name, payload: parseStored(payload) };
    if (!line || line.rows.length === line.pages * SIGNAL_PAGE) throw new SignalsNotRead(address);
  }

  /** Reads one more page for each address. */
  async read(addresses: Iterable<string>): Promise<void> {
    const cursors = [...addresses].map((address) => {
      const line = this.lines.get(address) ?? { rows: [], pages: 0 };
      this.lines.set(address, { rows: line.rows, pages: line.pages + 1 });
      return { address, afterId: line.rows.at(-1)?.id };
    });
    for (const row of await findSignals(this.database, cursors)) this.lines.get(row.address)?.rows.push(row);
  }
}
