import type { ChannelModel } from 'amqplib';
import type { Logger } from 'winston';
import { ifGiven } from '../common/if-given.ts';
import { MIB } from '../common/time/units.ts';
import { sparingWarnings } from '../common/warnings.ts';
import { getOrAdd } from '../plan/maps.ts';
import { describeBroker, parseAmqpUrls } from './addresses.ts';
import { ExchangeQueues } from './exchange-queues.ts';
import { type InstallationRegistry, Installations } from './installations.ts';
import { answerQueue, ownReplyQueue, PARKED_QUEUE, REPLY_QUEUE } from './names.ts';
import { ParkedQueue } from './parking-queue.ts';
import { Publisher } from './publisher.ts';
import { declareQueue, inspectQueue, type QueueState, type QueueType } from './queues.ts';
import { renewing } from './renewal.ts';
import { askWithin, type Request } from './spare-channels.ts';
import { Subscriber } from './subscriber.ts';
import { EVENTS, keepDeclared } from './topology.ts';
import type { Delivery, Outgoing, Reply, Settled } from './types.ts';

export type { Delivery, Outgoing, QueueState, Reply };
export type Broker = ReturnType<typeof connectBroker>;

const ASK_TIMEOUT_MS = 5000;
/**
 * RabbitMQ keeps delivering reports to a dead replica for two or three heartbeat intervals, so this one is short.
 * If it drops a live replica by mistake, some reports are only delivered again.
 */
const CONSUMER_HEARTBEAT_SECONDS = 2;
/** Reports and triggers' messages that are being handled. Parsed and stored, each takes several times its size. */
const MAX_DELIVERED_BYTES = 16 * MIB;
/** Trigger queues share what these two leave of the connection's prefetch. */
const REPLY_PREFETCH = 550;
const OWN_REPLY_PREFETCH = 50;
const contentType = 'application/json';

interface BrokerOptions {
  /** One address, or several with commas between them. */
  url: string;
  queueType?: QueueType;
  logger: Logger;
  /** How long a queue may confirm nothing before its unconfirmed messages count as undelivered. */
  confirmTimeoutMs?: number;
  /** Needed to consume replies. */
  registry?: InstallationRegistry;
}

/** Returns at once. Connects in the background, and again whenever the connection ends. */
export function connectBroker({ url, queueType, logger, confirmTimeoutMs, registry }: BrokerOptions) {
  const urls = parseAmqpUrls(url);
  const warn = sparingWarnings(logger);
  // A report sent to a queue that does not exist yet would vanish, so no task goes out before this.
  const setUp = (model: ChannelModel) => declareQueue(model, REPLY_QUEUE, queueType, warn);
  const publisher = new Publisher(urls, queueType, logger, confirmTimeoutMs, setUp);
  const lost = (reason: string) => warn('RabbitMQ is unreachable; reports wait in their queue', { reason });
  const connection = { urls, name: 'shiftline consumer', heartbeatSeconds: CONSUMER_HEARTBEAT_SECONDS, lost };
  const subscriber = new Subscriber(connection, queueType, () => publisher, warn, MAX_DELIVERED_BYTES);
  const further = new Map<string, Subscriber>();
  /** For queues that have a connection, and so a prefetch, of their own. It is opened when first needed. */
  const subscriberNamed = (name: string) =>
    getOrAdd(
      further,
      name,
      () => new Subscriber({ ...connection, name }, queueType, () => publisher, warn, MAX_DELIVERED_BYTES),
    );
  const answerQueueOf = (format: string) => answerQueue(format, registry?.id ?? '');
  const inspect = (queue: string) => inspectQueue(subscriber.connection.model, queue);

  const ask = <T>(request: Request<T>) => askWithin(ASK_TIMEOUT_MS, publisher.readyModel, request);
  const declare = (queue: string) => publisher.declareQueue(queue);
  const exchangeQueues = new ExchangeQueues(registry?.id ?? '', { ask, declare, inspect });

  const isMissing = async (queue: string) => (await inspect(queue)) === 'missing';
  const installations = registry && new Installations(registry, publisher, isMissing, warn);
  const ownQueues = [REPLY_QUEUE, PARKED_QUEUE, ...(registry ? [ownReplyQueue(registry.id)] : [])];
  const stopDeclaring = keepDeclared(publisher, ownQueues, () => installations?.introduce());

  return {
    /** Where the broker is, without a password. */
    description: describeBroker(urls),

    /** Connected, and not blocked by a resource alarm. */
    get canPublish() {
      return publisher.canPublish;
    },

    /** As health and metrics show it: messages can go out, events among them. */
    get isUp() {
      return publisher.canPublish && !publisher.isRefused(EVENTS);
    },

    /** Calls `listener` each time `canPublish` turns true. */
    onReady: (listener: () => void) => publisher.onReady(listener),

    /** A queue that was missing gets its messages only once `prepare` has resolved. It must not reject. */
    afterDeclaring(prepare: Publisher['afterDeclaring']): void {
      publisher.afterDeclaring = prepare;
    },

    /** Sends a task's message to its queue. Never throws. */
    publish(message: Outgoing, settled: Settled): void {
      const { queue: name, via, foreign, messageId, type, headers } = message;
      const answerQueue = ifGiven(foreign?.answeredIn, answerQueueOf);
      const options = {
        persistent: true,
        mandatory: true,
        contentType: message.contentType ?? contentType,
        contentEncoding: message.contentEncoding,
        replyTo: foreign ? answerQueue : REPLY_QUEUE,
        correlationId: foreign?.correlationId,
        messageId,
        type,
        headers,
      };
      const content = Buffer.from(message.body);
      if (via || foreign) {
        const { exchange = '', routingKey = name } = via ?? {};
        publisher.publishForeign(
          { kind: 'foreign', name, exchange, answerQueue },
          routingKey,
          content,
          options,
          settled,
        );
      } else publisher.publish({ kind: 'queue', name }, content, options, settled);
    },

    /** Sends an event to the events exchange, with `type` as the routing key. No queue need be bound. */
    publishEvent(
      { body, ...properties }: Pick<Outgoing, 'body' | 'messageId' | 'type' | 'headers'>,
      settled: Settled,
    ): void {
      publisher.publish(EVENTS, Buffer.from(body), { persistent: true, contentType, ...properties }, settled);
    },

    /** Sends to a fanout exchange, with no guarantee of delivery. */
    broadcast(exchange: string, body: string): void {
      publisher.publish({ kind: 'fanout', name: exchange }, Buffer.from(body), { contentType });
    },

    /** The prefetch is lowered beside many queues. After `stop`, what was delivered can still be acknowledged. */
    consume(queue: string, prefetch: number, handler: (delivery: Delivery) => void): { stop(): Promise<void> } {
      return subscriber.consume(queue, prefetch, renewing(queue, handler));
    },

    /** The same for the reply queue, and for the reports that other installations pass on. */
    consumeReplies(handler: (reply: Reply) => void): { stop(): Promise<unknown> } {
      if (!installations) throw new Error('Replies cannot be consumed without a registry of installations.');
      const own = ownReplyQueue(registry.id);
      const fromShared = renewing(REPLY_QUEUE, (delivery) => installations.fromSharedQueue(delivery, handler));
      const fromOwn = renewing(own, (delivery) => installations.fromOwnQueue(delivery, handler));
      const subscriptions = [
        subscriber.consume(REPLY_QUEUE, REPLY_PREFETCH, fromShared, true),
        subscriber.consume(own, OWN_REPLY_PREFETCH, fromOwn, true),
      ];
      return { stop: () => Promise.all(subscriptions.map((subscription) => subscription.stop())) };
    },

    /** The same for the queue that is bound to a user's exchange. */
    consumeExchange(exchange: string, handler: (delivery: Delivery) => void): { stop(): Promise<void> } {
      const queue = exchangeQueues.nameOf(exchange);
      return subscriberNamed('shiftline exchanges').consume(queue, Infinity, renewing(queue, handler));
    },

    parked: new ParkedQueue(urls, publisher),

    /** The same for the answers in one format. */
    consumeAnswers(format: string, handler: (delivery: Delivery) => void): { stop(): Promise<void> } {
      const queue = answerQueueOf(format);
      return subscriberNamed('shiftline answers').consume(queue, REPLY_PREFETCH, renewing(queue, handler));
    },

    answerQueueOf,

    /** Works during a resource alarm too. */
    inspect,

    /** Makes a request that the broker may refuse. Also rejects unless `canPublish`, and if no answer comes in time. */
    ask,

    /** Declares a queue if it is missing. Rejects if the broker refuses, and unless `canPublish`. */
    declare,

    exchangeQueues,

    async close(): Promise<void> {
      stopDeclaring();
      await publisher.close();
      await Promise.all([subscriber, ...further.values()].map((each) => each.close()));
    },
  };
}
