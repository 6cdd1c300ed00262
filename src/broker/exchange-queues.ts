/** The queues through which triggers read users' exchanges: one for each exchange, so that its messages keep their order. */

import { hash } from 'node:crypto';
import { MAX_SHORT_STRING_BYTES } from '../common/model/limits.ts';
import { within } from '../common/time/within.ts';
import { TRIGGER_QUEUE_PREFIX } from './names.ts';
import type { QueueState } from './queues.ts';
import type { Request } from './spare-channels.ts';

const DECLARE_TIMEOUT_MS = 5000;

interface Operations {
  ask<T>(request: Request<T>): Promise<T>;
  declare(queue: string): Promise<void>;
  inspect(queue: string): Promise<QueueState>;
}

export class ExchangeQueues {
  constructor(
    private readonly installationId: string,
    private readonly broker: Operations,
  ) {}

  nameOf(exchange: string): string {
    const prefix = `${TRIGGER_QUEUE_PREFIX}${this.installationId}.`;
    return (
      prefix + (Buffer.byteLength(prefix + exchange) > MAX_SHORT_STRING_BYTES ? hash('sha256', exchange) : exchange)
    );
  }

  /** Rejects if the exchange is missing. It is never declared. */
  async bind(exchange: string, routingKeys: string[]): Promise<void> {
    if (routingKeys.length === 0) return;
    const queue = this.nameOf(exchange);
    // A declaration has no time limit of its own, and a registration may be waiting. If it failed, so does the binding.
    await within(DECLARE_TIMEOUT_MS, this.broker.declare(queue));
    for (const key of routingKeys) await this.broker.ask((channel) => channel.bindQueue(queue, exchange, key));
  }

  /** RabbitMQ does not mind if the binding, the queue or the exchange is gone. */
  async unbind(exchange: string, routingKeys: string[]): Promise<void> {
    const queue = this.nameOf(exchange);
    for (const key of routingKeys) await this.broker.ask((channel) => channel.unbindQueue(queue, exchange, key));
  }

  async isEmpty(exchange: string): Promise<boolean> {
    const state = await this.broker.inspect(this.nameOf(exchange));
    return state === 'missing' || (state !== 'unreachable' && state.messages === 0);
  }

  /** Resolves to whether the queue is gone. It looks first, because quorum queues have no conditional delete. */
  async deleteIfIdle(exchange: string): Promise<boolean> {
    const queue = this.nameOf(exchange);
    const state = await this.broker.inspect(queue);
    if (typeof state === 'string') return state === 'missing';
    if (state.messages + state.consumers > 0) return false;
    await this.broker.ask((channel) => channel.deleteQueue(queue));
    return true;
  }
}
