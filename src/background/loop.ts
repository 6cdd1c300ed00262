import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'winston';
import { describeFailure } from '../store/database/index.ts';
import { logFailure } from './log-failure.ts';

const AFTER_FAILURE_MS = 500;

/** Runs `work` again and again, never twice at once: after `idleMs`, or sooner where it is asked to. */
export class Loop {
  private nextAt = Infinity;
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private stopped = false;

  constructor(
    private readonly name: string,
    private readonly logger: Logger,
    private readonly idleMs: number,
    private readonly work: () => Promise<void>,
  ) {
    this.runBy(Date.now());
  }

  /** No later than `time`, or than the end of the run that is under way. */
  runBy(time: number): void {
    if (time >= this.nextAt) return;
    this.nextAt = time;
    if (!this.running) this.schedule();
  }

  runSoon(): void {
    this.runBy(0);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.stopped) return;
    const delay = Math.max(0, Math.min(this.nextAt - Date.now(), this.idleMs));
    this.timer = setTimeout(() => {
      this.running = this.run();
    }, delay);
  }

  private async run(): Promise<void> {
    this.nextAt = Infinity;
    try {
      await Promise.resolve().then(this.work);
    } catch (error) {
      logFailure(this.logger, this.name, error);
      // Work that is asked for again at once must not spin against a database that is down.
      if (describeFailure(error)?.kind !== 'conflict') await sleep(AFTER_FAILURE_MS);
      this.nextAt = 0;
    }
    this.running = undefined;
    this.schedule();
  }
}
