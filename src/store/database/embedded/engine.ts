import fs from 'node:fs';
import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import type { Logger } from 'winston';

const SETTINGS = [
  // PGlite's fdatasync does nothing, and cannot be replaced.
  'wal_sync_method=fsync',
  'min_wal_size=32MB',
  'max_wal_size=64MB',
  // We read the server's output only to detect crashes. Ordinary errors are left out, as they may quote a user's data.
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
 * When its write-ahead log cannot be written, Postgres panics: its memory can no longer be trusted, and it must recover
 * from disk. PGlite would carry on and acknowledge commits, so this class restarts it, as a real server would be.
 */
export class Engine {
  private running: PGlite | undefined;
  private starting: Promise<void> | undefined;
  private crash: string | undefined;

  constructor(
    private readonly directory: string,
    private readonly logger: Logger,
  ) {}

  /** Starts it, unless it runs. */
  async start(): Promise<void> {
    if (this.running) return;
    this.starting ??= this.boot().finally(() => {
      this.starting = undefined;
    });
    await this.starting;
  }

  /** Answers messages of the wire protocol. Throws if Postgres crashed, and must be started again. */
  async exchange(messages: Buffer): Promise<Buffer> {
    const postgres = this.running;
    if (!postgres) throw new Error('the embedded database is not running');
    try {
      // `execProtocolRaw` would also parse every answer, and keep it for ever. The bytes are a view of Postgres's memory.
      const chunks: Uint8Array[] = [];
      const onRawData = (bytes: Uint8Array) => chunks.push(bytes.slice());
      await postgres.execProtocolRawStream(messages, { syncToFs: false, onRawData });
      if (!this.crash) return Buffer.concat(chunks);
    } catch (error) {
      this.crash ??= (error as Error).message;
    }
    this.logger.error('The embedded database crashed, and will recover from its log', { reason: this.crash });
    this.running = undefined;
    abandon(postgres);
    throw new Error(`the embedded database crashed: ${this.crash}`);
  }

  async close(): Promise<void> {
    await this.starting?.catch(() => {});
    await this.running?.close();
    this.running = undefined;
  }

  private async boot(): Promise<void> {
    if (this.crash) await sleep(RESTART_PAUSE_MS);
    this.crash = undefined;
    const { exitCode } = process;
    const postgres = new PGlite({
      fs: new SyncingFs(this.directory),
      startParams: START_PARAMS,
      onStderr: (line) => {
        this.crash ??= CRASH_LINE.exec(line)?.[1];
        return false;
      },
    });
    try {
      await postgres.waitReady;
      this.running = postgres;
    } catch (error) {
      abandon(postgres);
      this.crash ??= (error as Error).message;
      throw new Error(this.crash);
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

/** The parts of Emscripten's Node file system that are used here. */
interface EmscriptenNodeFs {
  stream_ops: { fsync?: (stream: { nfd?: number }) => number };
  tryFSOperation(operation: () => void): void;
}

/** As shipped, PGlite's file system ignores fsync, so a power cut would lose commits. */
class SyncingFs extends NodeFS {
  override async init(...args: Parameters<NodeFS['init']>): ReturnType<NodeFS['init']> {
    const { emscriptenOpts } = await super.init(...args);
    const addFsync = (module: unknown) => {
      const { NODEFS } = module as { NODEFS: EmscriptenNodeFs };
      NODEFS.stream_ops.fsync = ({ nfd }) => {
        if (nfd !== undefined) NODEFS.tryFSOperation(() => fs.fsyncSync(nfd));
        return 0;
      };
    };
    return { emscriptenOpts: { ...emscriptenOpts, preRun: [...(emscriptenOpts.preRun ?? []), addFsync] } };
  }
}

/**
 * Stands in for the socket of a pg client, and hands the wire protocol to PGlite in this process. So there is one
 * driver: values, errors and prepared statements are the same as with a server.
 */
export class EngineSocket extends Duplex {
  constructor(private readonly engine: Engine) {
    super();
  }

  connect(): void {
    this.engine.start().then(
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
    setImmediate(async () => {
      try {
        const answer = await this.engine.exchange(Buffer.concat(writes.map(({ chunk }) => chunk)));
        if (answer.length > 0) this.push(answer);
        done();
      } catch (error) {
        done(error as Error);
      }
    });
  }
}
