/** Reports that consumers publish to the reply queue. Nobody hears an answer, so a refusal must show somewhere. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'winston';
import { parseCommand } from '../api/commands.ts';
import { readJson } from '../api/read-json.ts';
import type { Broker, Delivery } from '../broker/index.ts';
import { REPLY_QUEUE } from '../broker/names.ts';
import { Refusal } from '../common/errors.ts';
import { uuidOf } from '../common/ids.ts';
import { isJsonObject, type Json } from '../common/json.ts';
import { failureOf } from '../engine/phase.ts';
import type { AnyCommand } from './commands/job.ts';
import type { CommandQueue } from './commands/queue.ts';
import { logFailure } from './log-failure.ts';

const PREFETCH = 1000;
const OUTAGE_PAUSE_MS = 500;
const ACTOR = { name: 'reply-queue', permissions: ['task:work'] };
const REPORTS: Json[] = ['shift', 'complete', 'fail', 'heartbeat'];

export class Replies {
  private readonly consumer: ReturnType<Broker['consume']>;
  private isDraining = false;

  constructor(
    broker: Broker,
    private readonly queue: CommandQueue,
    private readonly logger: Logger,
  ) {
    this.consumer = broker.consume(REPLY_QUEUE, PREFETCH, (delivery) => void this.handle(delivery));
  }

  async drain(): Promise<void> {
    this.isDraining = true;
    await this.consumer.stop();
  }

  private async handle(delivery: Delivery): Promise<void> {
    try {
      await this.report(readJson(delivery.body));
      delivery.ack();
    } catch (error) {
      // Left unacknowledged by a service that is stopping, it goes to the next one.
      if (error instanceof Refusal && error.code === 'UNAVAILABLE') return;
      if (!(error instanceof Refusal)) logFailure(this.logger, 'a report from the reply queue', error);
      const code = error instanceof Refusal ? error.code : 'INTERNAL';
      this.logger.warn('Parked a message from the reply queue', { code });
      await delivery.park(error instanceof Refusal ? `${code}: ${error.message}` : code);
    }
  }

  private async report(json: Json): Promise<void> {
    const { op = null, taskId: named, attempt } = isJsonObject(json) ? json : {};
    const taskId = typeof named === 'string' ? uuidOf('task', named) : undefined;
    if (taskId === undefined) throw new Refusal('BAD_REQUEST', 'A report needs the `taskId` of its message.');
    try {
      if (!REPORTS.includes(op)) throw new Refusal('BAD_REQUEST', `\`op\` must be one of ${REPORTS.join(', ')}.`);
      const { request, idempotencyKey } = parseCommand(json);
      await this.submit(request, idempotencyKey);
    } catch (error) {
      if (!(error instanceof Refusal) || error.code === 'UNAVAILABLE' || error.code === 'INTERNAL') throw error;
      if (error.code === 'STALE_TASK') return;
      // An unknown task is refused here too, and its message is parked.
      await this.submit({ op: 'kill', taskId, attempt: attemptToKill(attempt, error), error: failureOf(error) });
      this.logger.warn('Refused a report from the reply queue', { taskId: named, code: error.code });
    }
  }

  /** Waits through an outage. Reports are safe to repeat. */
  private async submit(command: AnyCommand, idempotencyKey?: string): Promise<void> {
    for (;;) {
      try {
        await this.queue.submit(command, { actor: ACTOR, idempotencyKey });
        return;
      } catch (error) {
        if (!(error instanceof Refusal) || error.code !== 'UNAVAILABLE' || this.isDraining) throw error;
        await sleep(OUTAGE_PAUSE_MS);
      }
    }
  }
}

/** A refused report of an old attempt must not kill a newer one. A malformed report's `attempt` proves nothing. */
function attemptToKill(attempt: Json | undefined, refusal: Refusal): number | undefined {
  return typeof attempt === 'number' && refusal.code !== 'BAD_REQUEST' ? attempt : undefined;
}
