/**
 * Tells whether a queue is still the one that messages were sent to. Consumers declare a deleted queue again at once,
 * and AMQP shows no difference. So each queue is bound to an auto-delete exchange, which RabbitMQ removes with it.
 */

import type { Broker } from './index.ts';
import { ACCESS_REFUSED, type AmqpError, NOT_FOUND, RESOURCE_LOCKED } from './refusals.ts';

export const watchExchange = (queueId: string, generation: number) => `shiftline.watch.${queueId}.${generation}`;

/** Rejects if the broker does not say. */
export async function hasExchange(broker: Broker, exchange: string): Promise<boolean> {
  try {
    await broker.ask((channel) => channel.checkExchange(exchange));
    return true;
  } catch (error) {
    if ((error as AmqpError).code === NOT_FOUND) return false;
    throw error;
  }
}

/** False where the broker's permissions forbid it. No message can pass through an internal exchange. */
export async function bindWatchExchange(broker: Broker, exchange: string, queue: string): Promise<boolean> {
  try {
    await broker.ask(async (channel) => {
      await channel.assertExchange(exchange, 'fanout', { durable: true, internal: true, autoDelete: true });
      await channel.bindQueue(queue, exchange, '');
    });
    return true;
  } catch (error) {
    const { code } = error as AmqpError;
    if (code === ACCESS_REFUSED || code === RESOURCE_LOCKED) return false;
    throw error;
  }
}
