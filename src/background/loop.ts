/** Work that repeats in the background, and how its failures are logged. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'winston';
import { Refusal } from '../common/model/errors.ts';
import type { Clock } from '../common/time/clock.ts';
import { sparingWarnings } from '../common/warnings.ts';
import { type Database, describeFailure } from '../store/database/index.ts';

const AFTER_FAILURE_MS = 500;

/** What every running part of a replica needs. */
export interface Context {
  database: Database;
  clock: Clock;
  logger: Logger;
}

/** Runs `work` again and again, never twice at once: after `idleMs`, or sooner where it is asked to. */
export class Loop {
  private nextAt = Infinity;
  private cancelTimer = () => {};
  private running: Promise<void> | undefined;
  private stopped = false;

  constructor(
    private readonly context: Context,
    private readonly name: string,
    private readonly idleMs: number,
    private readonly work: () => Promise<void>,
  ) {
    this.runSoon();
  }

  /** The next run starts by `time`, or as soon after it as the current run ends. */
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
    this.cancelTimer();
    await this.running;
  }

  private schedule(): void {
    this.cancelTimer();
    if (this.stopped) return;
    const { clock } = this.context;
    const delay = Math.max(0, Math.min(this.nextAt - clock.now(), this.idleMs));
    this.cancelTimer = clock.after(delay, () => {
      this.running = this.run();
    });
  }

  private async run(): Promise<void> {
    this.nextAt = Infinity;
    try {
      await Promise.resolve().then(this.work);
    } catch (error) {
      logFailure(this.context.logger, this.name, error);
      // Without a pause, the loop would spin while the database is down.
      if (describeFailure(error)?.kind !== 'conflict') await sleep(AFTER_FAILURE_MS);
      this.nextAt = 0;
    }
    this.running = undefined;
    this.schedule();
  }
}

/** For work that will be tried again. */
export function logFailure(logger: Logger, work: string, error: unknown, ids: object = {}): void {
  // Whatever refused it has already logged the cause.
  if (error instanceof Refusal && (error.code === 'UNAVAILABLE' || error.code === 'INTERNAL')) return;
  const failure = describeFailure(error);
  if (failure?.kind === 'unavailable') {
    sparingWarnings(logger)('The database is unavailable', { reason: failure.message });
    return;
  }
  // A database error's own message may hold the query's parameters.
  const reason = failure?.message ?? (error instanceof Error ? error.stack : String(error));
  logger.log(failure?.kind === 'conflict' ? 'debug' : 'error', `Failed at ${work}`, { ...ids, reason });
}
