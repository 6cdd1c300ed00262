/** Submits the reports that come through the broker, whose senders cannot be asked to try again. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../common/model/errors.ts';
import type { AnyCommand, CommandSink, Origin } from '../rules/commands.ts';

const OUTAGE_PAUSE_MS = 500;
const ACTOR = { name: 'reply-queue', permissions: ['task:work'] };

/** The report itself is at fault, and not the service. */
export function isRefusedForGood(error: unknown): error is Refusal {
  return error instanceof Refusal && error.code !== 'UNAVAILABLE' && error.code !== 'INTERNAL';
}

export class ReportSender {
  private isStopping = false;

  constructor(private readonly queue: CommandSink) {}

  /** Waits through an outage, until `stop`. Reports are safe to repeat. */
  async submit(command: AnyCommand, origin?: Omit<Origin, 'actor'>): Promise<void> {
    for (;;) {
      try {
        await this.queue.submit(command, { actor: ACTOR, ...origin });
        return;
      } catch (error) {
        if (!(error instanceof Refusal) || error.code !== 'UNAVAILABLE' || this.isStopping) throw error;
        await sleep(OUTAGE_PAUSE_MS);
      }
    }
  }

  stop(): void {
    this.isStopping = true;
  }
}
