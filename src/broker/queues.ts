import type { Channel, ChannelModel } from 'amqplib';
import type { QueueState } from './types.ts';

const NOT_FOUND = 404;
const RESOURCE_LOCKED = 405;

const QUORUM_ARGUMENTS = {
  'x-queue-type': 'quorum',
  // RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and 3 refuses its -1 for "no limit".
  // A limit that is never reached suits both, and still holds after an upgrade from one to the other.
  'x-delivery-limit': { '!': 'long', value: 2 ** 48 },
};

export type Declare = (model: ChannelModel, queue: string) => Promise<void>;

/** Gives the function that declares a queue if it is missing, and leaves an existing one as it is. */
export function queueDeclarer(queueType: 'quorum' | undefined): Declare {
  const options = { durable: true, arguments: queueType === 'quorum' ? QUORUM_ARGUMENTS : {} };
  return async (model, queue) => {
    // Looking first needs no right to configure the queue.
    if (typeof (await inspectQueue(model, queue)) === 'object') return;
    try {
      await onSpareChannel(model, (channel) => channel.assertQueue(queue, options));
    } catch (error) {
      // Someone else has it, with other arguments or for themselves.
      const isTaken = codeOf(error) === RESOURCE_LOCKED || /inequivalent arg/.test((error as Error).message);
      if (!isTaken) throw error;
    }
  };
}

export async function inspectQueue(model: ChannelModel, queue: string): Promise<QueueState> {
  try {
    const { messageCount, consumerCount } = await onSpareChannel(model, (channel) => channel.checkQueue(queue));
    return { messages: messageCount, consumers: consumerCount };
  } catch (error) {
    // A queue whose node is down is "not found" too, in other words.
    return codeOf(error) === NOT_FOUND && /no queue/.test((error as Error).message) ? 'missing' : 'unreachable';
  }
}

/** A refusal closes the channel that it came on, so a question that may be refused gets its own. */
async function onSpareChannel<T>(model: ChannelModel, ask: (channel: Channel) => Promise<T>): Promise<T> {
  const channel = await model.createChannel();
  channel.on('error', () => {}); // `ask` rejects with it.
  try {
    return await ask(channel);
  } finally {
    channel.close().catch(() => {});
  }
}

function codeOf(error: unknown): unknown {
  return (error as { code?: unknown }).code;
}
