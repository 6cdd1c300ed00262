import { setTimeout as sleep } from 'node:timers/promises';
import { PGlite } from '@electric-sql/pglite';
import type { Logger } from 'winston';
import { SyncingFs } from './syncing-fs.ts';

const SETTINGS = [
  // PGlite's fdatasync does nothing, and cannot be replaced.
  'wal_sync_method=fsync',
  'min_wal_size=32MB',
  'max_wal_size=64MB',
  // The log is read only for crashes. It shows no ordinary error, whose text could be a user's.
  'log_min_messages=fatal',
  'log_min_error_statement=panic',
  'log_line_prefix=shiftline ',
];
// -F turns fsync off.
const START_PARAMS = [
  ...PGlite.defaultStartParams.filter((param) => param !== '-F'),
  ...SETTINGS.flatMap((setting) => ['-c', setting]),
];

const RESTART_PAUSE_MS = 1000;
const CRASH_LINE = /^shiftline (?:PANIC|FATAL): +(.*)/;

/**
 * Postgres on one directory, whose lock the caller holds.
 *
 * When its log cannot be written, Postgres panics: its memory can no longer be trusted, and it must recover from
 * disk. PGlite would carry on and acknowledge commits, so this does what a server's supervisor does.
 */
export class Engine {
  readonly #directory: string;
  readonly #logger: Logger;
  #running: PGlite | undefined;
  #starting: Promise<void> | undefined;
  #crash: string | undefined;

  constructor(directory: string, logger: Logger) {
    this.#directory = directory;
    this.#logger = logger;
  }

  /** Starts it, unless it runs. */
  async start(): Promise<void> {
    if (this.#running) return;
    this.#starting ??= this.#boot().finally(() => {
      this.#starting = undefined;
    });
    await this.#starting;
  }

  /** Answers messages of the wire protocol. Throws if Postgres crashed, and must be started again. */
  exchange(messages: Buffer): Uint8Array {
    const postgres = this.#running;
    if (!postgres) throw new Error('the embedded database is not running');
    try {
      const answer = postgres.execProtocolRawSync(messages);
      if (!this.#crash) return answer;
    } catch (error) {
      this.#crash ??= (error as Error).message;
    }
    this.#logger.error('The embedded database crashed, and will recover from its log', { reason: this.#crash });
    this.#running = undefined;
    abandon(postgres);
    throw new Error(`the embedded database crashed: ${this.#crash}`);
  }

  async close(): Promise<void> {
    await this.#starting?.catch(() => {});
    await this.#running?.close();
    this.#running = undefined;
  }

  async #boot(): Promise<void> {
    if (this.#crash) await sleep(RESTART_PAUSE_MS);
    this.#crash = undefined;
    const { exitCode } = process;
    const postgres = new PGlite({
      fs: new SyncingFs(this.#directory),
      startParams: START_PARAMS,
      onStderr: (line) => {
        this.#crash ??= CRASH_LINE.exec(line)?.[1];
        return false;
      },
    });
    try {
      await postgres.waitReady;
      this.#running = postgres;
    } catch (error) {
      abandon(postgres);
      this.#crash ??= (error as Error).message;
      throw new Error(this.#crash);
    } finally {
      // Emscripten takes the exit code of a failed start for the whole process's.
      process.exitCode = exitCode;
    }
  }
}

/** Closes the files without a checkpoint, which would write out what cannot be trusted. */
function abandon(postgres: PGlite): void {
  // Its timer would keep the process alive.
  (postgres.Module as unknown as { _clear_setitimer(): void } | undefined)?._clear_setitimer();
  postgres.fs?.closeFs().catch(() => {});
}
