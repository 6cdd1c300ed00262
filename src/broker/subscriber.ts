import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, Message } from 'amqplib';
import { weighText } from '../common/json/weight.ts';
import type { Warn } from '../common/warnings.ts';
import type { Acknowledger } from './acknowledger.ts';
import type { Connection, ConnectionOptions } from './connection.ts';
import type { ConsumerChannel } from './consumer-channels.ts';
import { ConsumingConnection } from './consuming-connection.ts';
import { copyOf, routingKeyOf } from './copy.ts';
import { copyToParked } from './parking.ts';
import type { Publisher } from './publisher.ts';
import { declareQueue, type QueueType } from './queues.ts';
import { isRedelivered } from './renewal.ts';
import type { Subscription } from './subscription.ts';
import type { Delivery } from './types.ts';

const RETRY_MS = 500;

/** Consumes queues. Its connections never publish, so a resource alarm does not block them, and queues can drain. */
export class Subscriber {
  /** More than one only for hundreds of queues. */
  private readonly connections: [ConsumingConnection, ...ConsumingConnection[]];
  private heldBytes = 0;

  constructor(
    /** `opened` is called for the first connection only. */
    private readonly options: ConnectionOptions,
    private readonly queueType: QueueType,
    /** Called only when a message is to be parked or copied. */
    private readonly getPublisher: () => Publisher,
    private readonly warn: Warn,
    /** For the messages of all queues that are being handled. RabbitMQ limits a prefetch only by count. */
    private readonly maxHeldBytes = Infinity,
  ) {
    this.connections = [new ConsumingConnection(options)];
  }

  get connection(): Connection {
    return this.connections[0].connection;
  }

  /** Outlives lost connections and a deleted queue. Unless `isFixed`, the prefetch is lowered beside many queues. */
  consume(queue: string, prefetch: number, handler: (delivery: Delivery) => void, isFixed = false): Subscription {
    const subscription: Subscription = this.connectionWithRoom().add(
      queue,
      { prefetch, isFixed },
      {
        declare: (model: ChannelModel) => declareQueue(model, queue, this.queueType, this.warn),
        receive: (message, acknowledger, channel) =>
          handler(this.deliveryOf(message, subscription, acknowledger, channel)),
        warn: (error) => this.warn('Cannot consume from RabbitMQ', { queue, reason: error.message }),
      },
    );
    return subscription;
  }

  async close(): Promise<void> {
    await Promise.all(this.connections.map((connection) => connection.close()));
  }

  private connectionWithRoom(): ConsumingConnection {
    const known = this.connections.find(({ hasRoom }) => hasRoom);
    if (known) return known;
    const added = new ConsumingConnection({ ...this.options, opened: async () => {} });
    this.connections.push(added);
    return added;
  }

  private deliveryOf(
    message: Message,
    subscription: Subscription,
    acknowledger: Acknowledger,
    channel: ConsumerChannel,
  ): Delivery {
    const release = this.hold(message);
    /** False if the channel was lost or the consumer stopped first, which leaves the message on its queue. */
    const repeat = async (attempt: () => Promise<boolean>, maxTries = Infinity) => {
      for (let tries = 1; !channel.isClosed; tries++) {
        if (await attempt()) return true;
        if (subscription.isStopped || tries >= maxTries) break;
        await sleep(RETRY_MS);
      }
      return false;
    };
    return {
      body: message.content,
      messageId: message.properties.messageId,
      correlationId: message.properties.correlationId,
      routingKey: routingKeyOf(message),
      headers: message.properties.headers,
      contentEncoding: message.properties.contentEncoding,
      redelivered: isRedelivered(message),
      requeue() {
        acknowledger.requeue(message);
        release();
      },
      ack() {
        acknowledger.ack(message);
        release();
      },
      park: async (reason, addedHeaders) => {
        message.properties.headers = { ...message.properties.headers, ...addedHeaders };
        if (await repeat(() => copyToParked(this.getPublisher(), message, subscription.queue, reason)))
          acknowledger.ack(message);
        release();
      },
      copyTo: async (destination, headers, maxTries) => {
        const options = { ...copyOf(message, headers), mandatory: destination.kind === 'queue' };
        let isRefused = false;
        const isAnswered = await repeat(async () => {
          const { delivered, refusal } = await this.getPublisher().send(destination, message.content, options);
          isRefused = refusal !== undefined;
          return delivered || isRefused;
        }, maxTries);
        return isRefused ? 'refused' : isAnswered ? 'copied' : 'failed';
      },
    };
  }

  /** Counts a message as held. Returns the function that ends this, which may be called more than once. */
  private hold({ content }: Message): () => void {
    let bytes = this.maxHeldBytes < Infinity ? weighText(content) : 0;
    this.heldBytes += bytes;
    if (this.heldBytes >= this.maxHeldBytes) for (const { connection } of this.connections) connection.pause();
    return () => {
      this.heldBytes -= bytes;
      bytes = 0;
      if (this.heldBytes < this.maxHeldBytes) for (const { connection } of this.connections) connection.resume();
    };
  }
}
