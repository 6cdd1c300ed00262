import type { ChannelModel } from 'amqplib';
import { type AmqpError, NOT_FOUND, RESOURCE_LOCKED } from './refusals.ts';
import { askWithin, onSpareChannel } from './spare-channels.ts';

const INSPECT_TIMEOUT_MS = 2000;

const QUORUM_ARGUMENTS = {
  'x-queue-type': 'quorum',
  // RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and 3 refuses its -1 for "no limit".
  // A limit that is never reached suits both, and still holds after an upgrade from one to the other.
  'x-delivery-limit': { '!': 'long', value: 2 ** 48 },
};

export type QueueType = 'quorum' | undefined;
export type QueueState = { messages: number; consumers: number } | 'missing' | 'unreachable';

/** Declares a queue if it is missing, and leaves an existing one as it is. */
export async function declareQueue(model: ChannelModel, queue: string, type: QueueType): Promise<void> {
  const options = { durable: true, arguments: type === 'quorum' ? QUORUM_ARGUMENTS : {} };
  // Check first, because checking needs no permission to configure the queue.
  await onSpareChannel(model, (channel) => channel.checkQueue(queue))
    .catch(() => onSpareChannel(model, (channel) => channel.assertQueue(queue, options)))
    .catch((error: AmqpError) => {
      // Someone else has declared it, as exclusive or with other arguments.
      const exists = error.code === RESOURCE_LOCKED || /inequivalent arg/.test(error.message);
      if (!exists) throw error;
    });
}

/** The same for a durable exchange. */
export async function declareExchange(model: ChannelModel, exchange: string, type: string): Promise<void> {
  await onSpareChannel(model, (channel) => channel.checkExchange(exchange)).catch(() =>
    onSpareChannel(model, (channel) => channel.assertExchange(exchange, type, { durable: true })),
  );
}

export async function inspectQueue(model: ChannelModel | undefined, queue: string): Promise<QueueState> {
  try {
    const found = await askWithin(INSPECT_TIMEOUT_MS, model, (channel) => channel.checkQueue(queue));
    return { messages: found.messageCount, consumers: found.consumerCount };
  } catch (error) {
    const { code, message } = error as AmqpError;
    // A queue whose node is down also gives NOT_FOUND, but with another message.
    return code === NOT_FOUND && /no queue/.test(message) ? 'missing' : 'unreachable';
  }
}
