import { Duplex } from 'node:stream';
import type { Engine } from './engine.ts';

/**
 * Stands in for the socket of a pg client, and hands the wire protocol to PGlite in this process. So there is one
 * driver: values, errors and prepared statements are the same as with a server.
 */
export class EngineSocket extends Duplex {
  readonly #engine: Engine;

  constructor(engine: Engine) {
    super();
    this.#engine = engine;
  }

  connect(): void {
    this.#engine.start().then(
      () => this.emit('connect'),
      (error) => this.destroy(error),
    );
  }

  setNoDelay(): void {}

  ref(): void {}

  override _read(): void {}

  /** pg corks the messages of a query, so they come here together. */
  override _writev(writes: { chunk: Buffer }[], done: (error?: Error) => void): void {
    // PGlite computes on this thread. Taking a turn of the event loop keeps a run of queries from starving the rest.
    setImmediate(() => {
      try {
        const answer = this.#engine.exchange(Buffer.concat(writes.map(({ chunk }) => chunk)));
        if (answer.length > 0) this.push(answer);
        done();
      } catch (error) {
        done(error as Error);
      }
    });
  }
}
