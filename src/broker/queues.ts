import type { Channel, ChannelModel } from 'amqplib';

const NOT_FOUND = 404;
const RESOURCE_LOCKED = 405;

const QUORUM_ARGUMENTS = {
  'x-queue-type': 'quorum',
  // RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and 3 refuses its -1 for "no limit".
  // A limit that is never reached suits both, and still holds after an upgrade from one to the other.
  'x-delivery-limit': { '!': 'long', value: 2 ** 48 },
};

export type QueueType = 'quorum' | undefined;
export type QueueState = { messages: number; consumers: number } | 'missing' | 'unreachable';
type AmqpError = Error & { code?: number };

/** Declares a queue if it is missing, and leaves an existing one as it is. */
export async function declareQueue(model: ChannelModel, queue: string, type: QueueType): Promise<void> {
  // Check first, because checking needs no permission to configure the queue.
  if (typeof (await inspectQueue(model, queue)) === 'object') return;
  const options = { durable: true, arguments: type === 'quorum' ? QUORUM_ARGUMENTS : {} };
  await onSpareChannel(model, (channel) => channel.assertQueue(queue, options)).catch((error: AmqpError) => {
    // Someone else has declared it, as exclusive or with other arguments.
    const exists = error.code === RESOURCE_LOCKED || /inequivalent arg/.test(error.message);
    if (!exists) throw error;
  });
}

export async function inspectQueue(model: ChannelModel, queue: string): Promise<QueueState> {
  try {
    const { messageCount, consumerCount } = await onSpareChannel(model, (channel) => channel.checkQueue(queue));
    return { messages: messageCount, consumers: consumerCount };
  } catch (error) {
    const { code, message } = error as AmqpError;
    // A queue whose node is down also gives NOT_FOUND, but with another message.
    return code === NOT_FOUND && /no queue/.test(message) ? 'missing' : 'unreachable';
  }
}

/** RabbitMQ refuses a request by closing its channel, so a request that may be refused gets a channel of its own. */
async function onSpareChannel<T>(model: ChannelModel, ask: (channel: Channel) => Promise<T>): Promise<T> {
  const channel = await model.createChannel();
  channel.on('error', () => {}); // `ask` rejects with it.
  try {
    return await ask(channel);
  } finally {
    channel.close().catch(() => {});
  }
}
