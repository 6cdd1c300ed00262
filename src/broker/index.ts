import type { Logger } from 'winston';
import { MIB } from '../common/time/units.ts';
import { sparingWarnings } from '../common/warnings.ts';
import { describeBroker, parseAmqpUrls } from './addresses.ts';
import { REPLY_QUEUE } from './names.ts';
import { EVENTS, Publisher } from './publisher.ts';
import { declareQueue, inspectQueue, type QueueState, type QueueType } from './queues.ts';
import { askWithin, type Request } from './spare-channels.ts';
import { Subscriber } from './subscriber.ts';
import type { Delivery, Outgoing, Settled } from './types.ts';

export type { Delivery, Outgoing, QueueState };
export type Broker = ReturnType<typeof connectBroker>;

const ASK_TIMEOUT_MS = 5000;
/**
 * RabbitMQ keeps delivering reports to a dead replica for two or three heartbeat intervals, so this one is short.
 * If it drops a live replica by mistake, some reports are only delivered again.
 */
const CONSUMER_HEARTBEAT_SECONDS = 2;
/** Reports and triggers' messages that are being handled. Parsed and stored, each takes several times its size. */
const MAX_DELIVERED_BYTES = 16 * MIB;
const contentType = 'application/json';

interface BrokerOptions {
  /** One address, or several with commas between them. */
  url: string;
  queueType?: QueueType;
  logger: Logger;
  /** How long a queue may confirm nothing before its unconfirmed messages count as undelivered. */
  confirmTimeoutMs?: number;
}

/** Returns at once. Connects in the background, and again whenever the connection ends. */
export function connectBroker({ url, queueType, logger, confirmTimeoutMs }: BrokerOptions) {
  const urls = parseAmqpUrls(url);
  const warn = sparingWarnings(logger);
  const publisher = new Publisher(urls, queueType, logger, confirmTimeoutMs);
  const lost = (reason: string) => warn('RabbitMQ is unreachable; reports wait in their queue', { reason });
  const connection = { urls, name: 'shiftline consumer', heartbeatSeconds: CONSUMER_HEARTBEAT_SECONDS, lost };
  const subscriber = new Subscriber(connection, queueType, () => publisher, warn, MAX_DELIVERED_BYTES);

  return {
    /** Where the broker is, without a password. */
    description: describeBroker(urls),

    /** Connected, and not blocked by a resource alarm. */
    get canPublish() {
      return publisher.canPublish;
    },

    /** As health and metrics show it: messages can go out, events among them. */
    get isUp() {
      return publisher.canPublish && !publisher.refusesEvents;
    },

    /** Calls `listener` each time `canPublish` turns true. */
    onReady: (listener: () => void) => publisher.onReady(listener),

    /** Sends a task's message to its queue. Never throws. */
    publish({ queue, body, messageId, type, headers }: Outgoing, settled: Settled): void {
      const options = {
        persistent: true,
        mandatory: true,
        contentType,
        replyTo: REPLY_QUEUE,
        messageId,
        type,
        headers,
      };
      publisher.publish({ kind: 'queue', name: queue }, Buffer.from(body), options, settled);
    },

    /** Sends an event to the events exchange, with `type` as the routing key. No queue need be bound. */
    publishEvent({ body, ...properties }: Omit<Outgoing, 'queue'>, settled: Settled): void {
      publisher.publish(EVENTS, Buffer.from(body), { persistent: true, contentType, ...properties }, settled);
    },

    /** Sends to a fanout exchange, with no guarantee of delivery. */
    broadcast(exchange: string, body: string): void {
      publisher.publish({ kind: 'fanout', name: exchange }, Buffer.from(body), { contentType });
    },

    /** After `stop`, the messages already delivered can still be acknowledged. */
    consume(queue: string, prefetch: number, handler: (delivery: Delivery) => void): { stop(): Promise<void> } {
      return subscriber.consume(queue, prefetch, handler);
    },

    /** Works during a resource alarm too. */
    inspect: (queue: string) => inspectQueue(subscriber.connection.model, queue),

    /** Makes a request that the broker may refuse. Also rejects unless `canPublish`, and if no answer comes in time. */
    ask: <T>(request: Request<T>) => askWithin(ASK_TIMEOUT_MS, publisher.readyModel, request),

    /** Declares a queue if it is missing. Rejects if the broker refuses, and unless `canPublish`. */
    async declare(queue: string): Promise<void> {
      if (!publisher.readyModel) throw new Error('RabbitMQ is unreachable.');
      await declareQueue(publisher.readyModel, queue, queueType);
    },

    async close(): Promise<void> {
      await publisher.close();
      await subscriber.close();
    },
  };
}
