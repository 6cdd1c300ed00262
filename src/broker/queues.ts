import type { ChannelModel } from 'amqplib';
import type { Warn } from '../common/warnings.ts';
import { ANSWER_QUEUES, answerQueue, exchangeFor, TRIGGER_QUEUE_PREFIX } from './names.ts';
import { ACCESS_REFUSED, type AmqpError, NOT_FOUND, RESOURCE_LOCKED, reasonOf } from './refusals.ts';
import { askWithin, onSpareChannel, type Request } from './spare-channels.ts';

const INSPECT_TIMEOUT_MS = 2000;

const QUORUM_ARGUMENTS = {
  'x-queue-type': 'quorum',
  // RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and 3 refuses its -1 for "no limit".
  // A limit that is never reached suits both, and still holds after an upgrade from one to the other.
  'x-delivery-limit': { '!': 'long', value: 2 ** 48 },
};

export type QueueType = 'quorum' | undefined;
export type QueueState = { messages: number; consumers: number } | 'missing' | 'unreachable';

function argumentsOf(queue: string, type: QueueType): object {
  // Most services send transient answers, which only a quorum queue keeps through a restart of the broker.
  const isQuorum = type === 'quorum' || queue.startsWith(ANSWER_QUEUES);
  // NestJS may answer in several packets, and an exchange's signal must not overtake its start. So one replica reads.
  const keepsOrder = queue.startsWith(answerQueue('nestjs', '')) || queue.startsWith(TRIGGER_QUEUE_PREFIX);
  return { ...(isQuorum && QUORUM_ARGUMENTS), ...(keepsOrder && { 'x-single-active-consumer': true }) };
}

/** Declares a queue if it is missing, and leaves an existing one as it is. Shiftline's own get their exchanges too. */
export async function declareQueue(model: ChannelModel, queue: string, type: QueueType, warn?: Warn): Promise<void> {
  const options = { durable: true, arguments: argumentsOf(queue, type) };
  const wasMissing = await declareIfMissing(
    model,
    (channel) => channel.checkQueue(queue),
    (channel) => channel.assertQueue(queue, options),
    queue,
  );
  const exchange = exchangeFor(queue);
  if (!exchange) return;
  // The queue works without it, through the default exchange.
  const binding = declareExchange(model, exchange, 'fanout')
    .then(() => onSpareChannel(model, (channel) => channel.bindQueue(queue, exchange, '')))
    .catch((error) => warn?.(`Cannot bind the exchange ${exchange}`, { queue, reason: reasonOf(error) }));
  // An existing queue is nearly always bound already, and a cluster that has just lost a node is slow to say so.
  if (wasMissing) await binding;
}

/** The same for a durable exchange. */
export async function declareExchange(model: ChannelModel, exchange: string, type: string): Promise<void> {
  await declareIfMissing(
    model,
    (channel) => channel.checkExchange(exchange),
    (channel) => channel.assertExchange(exchange, type, { durable: true }),
  );
}

/** Rejects if the exchange is known to be missing. */
export async function requireExchange(model: ChannelModel, exchange: string): Promise<void> {
  await onSpareChannel(model, (channel) => channel.checkExchange(exchange)).catch((error: AmqpError) => {
    if (error.code !== ACCESS_REFUSED) throw error;
  });
}

/** Checks first, because checking needs no right to configure. Resolves to whether it had to declare. */
async function declareIfMissing(
  model: ChannelModel,
  check: Request<unknown>,
  declare: Request<unknown>,
  queue?: string,
) {
  try {
    await onSpareChannel(model, check, queue);
    return false;
  } catch (error) {
    // RabbitMQ 4.2.6 and 4.3.0 do ask for that right. Only using the queue or exchange then shows whether it exists.
    if ((error as AmqpError).code === ACCESS_REFUSED) return false;
    await onSpareChannel(model, declare, queue).catch((refusal: AmqpError) => {
      // Someone else has declared it, as exclusive or with other arguments.
      if (refusal.code !== RESOURCE_LOCKED && !/inequivalent arg/.test(refusal.message)) throw refusal;
    });
    return true;
  }
}

export async function inspectQueue(model: ChannelModel | undefined, queue: string): Promise<QueueState> {
  try {
    const found = await askWithin(INSPECT_TIMEOUT_MS, model, (channel) => channel.checkQueue(queue), queue);
    return { messages: found.messageCount, consumers: found.consumerCount };
  } catch (error) {
    const { code, message } = error as AmqpError;
    // A queue whose node is down also gives NOT_FOUND, but with another message.
    return code === NOT_FOUND && /no queue/.test(message) ? 'missing' : 'unreachable';
  }
}
