/** Keeps one module running, in the newest version that loads. */
import type { Logger } from '../sdk/consumer/handler.ts';
import { filesOf, type ModuleFiles, stampOf } from './folder.ts';
import { ModuleProcess } from './module-process.ts';
import type { Assignment } from './protocol.ts';

const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 30_000;
/** A module that has run for this long has recovered from its earlier failures. */
const STEADY_MS = 10_000;

export class Supervisor {
  #running: ModuleProcess | undefined;
  /** The latest attempt, whatever became of it. */
  #latest: { process: ModuleProcess; listing: string } | undefined;
  #swap: Promise<void> | undefined;
  #isLoading = false;
  #isStopped = false;
  #lastChange = '';
  #lastFault = '';
  #failures = 0;
  #retryAt = 0;

  constructor(
    private readonly settings: Omit<Assignment, 'files' | 'registered'>,
    private readonly logger: Logger,
  ) {}

  /** Called at each look at the folder. */
  update(files: ModuleFiles): void {
    const change = this.#changeIn(files);
    // Files that still differ from one look to the next are still being written.
    const hasSettled = change !== '' && change === this.#lastChange;
    this.#lastChange = change;
    if (this.#swap) {
      if (hasSettled && this.#isLoading) this.#abandonLoad();
      return;
    }
    if (hasSettled) [this.#failures, this.#lastFault] = [0, ''];
    else if (change !== '' || performance.now() < this.#retryAt) return;
    this.#retryAt = Number.POSITIVE_INFINITY;
    this.#swap = this.#replace(files).finally(() => {
      this.#swap = undefined;
    });
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#isLoading = false;
    await Promise.all([this.#running?.stop(), this.#latest?.process.stop(), this.#swap]);
  }

  /** Empty where the files are those of the latest attempt. */
  #changeIn(files: ModuleFiles): string {
    if (!this.#latest) return '';
    const { process, listing } = this.#latest;
    const changed = [...process.sources].filter(([file, stamp]) => stampOf(file) !== stamp).map(([file]) => file);
    if (changed.length === 0 && filesOf(files).join() === listing) return '';
    return `changed ${[...changed, ...filesOf(files)].map(stampOf)}`;
  }

  #abandonLoad(): void {
    this.#isLoading = false;
    this.#retryAt = 0;
    void this.#latest?.process.stop();
  }

  async #replace(files: ModuleFiles): Promise<void> {
    const registered = [...(this.#latest?.process.registered ?? [])];
    const next = new ModuleProcess({ ...this.settings, files, registered });
    this.#latest = { process: next, listing: filesOf(files).join() };
    this.#isLoading = true;
    const isLoaded = await next.loaded;
    if (!this.#isLoading) return next.stop();
    this.#isLoading = false;
    if (!isLoaded) {
      const message = this.#running ? 'The new version is broken; the old one keeps running' : 'Module cannot start';
      return this.#failed(message, await next.ended);
    }

    const old = this.#running;
    this.#running = undefined;
    if (old) this.logger.info('Draining the old version');
    await old?.stop();
    if (this.#isStopped) return;
    this.#running = next;
    this.#retryAt = Number.POSITIVE_INFINITY;
    this.#restartOnEnd(next);
    next.start();
    if (await next.started) this.logger.info('Module started', { pid: next.pid });
  }

  #restartOnEnd(process: ModuleProcess): void {
    const startedAt = performance.now();
    void process.ended.then((reason) => {
      if (this.#running !== process || this.#isStopped) return;
      this.#running = undefined;
      this.#lastFault = '';
      if (performance.now() - startedAt > STEADY_MS) this.#failures = 0;
      this.#failed('Module ended, and will be restarted', reason);
    });
  }

  /** The cause may lie outside the files, as when a database is down, so every failure is tried again. */
  #failed(message: string, reason: string): void {
    if (reason !== this.#lastFault) this.logger.error(message, { reason });
    this.#lastFault = reason;
    this.#retryAt = performance.now() + Math.min(FIRST_RETRY_MS * 4 ** this.#failures++, MAX_RETRY_MS);
  }
}
