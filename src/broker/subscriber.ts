import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, Message } from 'amqplib';
import { within } from '../common/time/within.ts';
import type { Warn } from '../common/warnings.ts';
import { Acknowledger } from './acknowledger.ts';
import { Connection, type ConnectionOptions } from './connection.ts';
import { copyToParked } from './parking.ts';
import type { Publisher } from './publisher.ts';
import { declareQueue, type QueueType } from './queues.ts';
import type { Delivery } from './types.ts';

const RETRY_MS = 500;
const STOP_TIMEOUT_MS = 1000;
const CONSUMER_TAG = 'shiftline';

/** The connection that consumes. It never publishes, so a resource alarm does not block it, and queues can drain. */
export class Subscriber {
  readonly connection: Connection;
  private subscriptions: Subscription[] = [];
  private heldBytes = 0;

  constructor(
    options: ConnectionOptions,
    readonly queueType: QueueType,
    /** Called only when a message is to be parked. */
    readonly getPublisher: () => Publisher,
    readonly warn: Warn,
    /** For the messages of all queues that are being handled. RabbitMQ limits a prefetch only by count. */
    private readonly maxHeldBytes = Infinity,
  ) {
    const opened = async (model: ChannelModel) => {
      await options.opened?.(model);
      for (const subscription of this.subscriptions) subscription.start();
    };
    this.connection = new Connection({ ...options, opened });
  }

  /** Outlives lost connections and a deleted queue. */
  consume(queue: string, prefetch: number, handler: (delivery: Delivery) => void): Subscription {
    const subscription = new Subscription(this, queue, prefetch, handler);
    this.subscriptions = [...this.subscriptions.filter((other) => !other.isFinished), subscription];
    subscription.start();
    return subscription;
  }

  /** Counts a message as held. Returns the function that ends this, which may be called more than once. */
  hold({ content }: Message): () => void {
    let bytes = content.length;
    this.heldBytes += bytes;
    if (this.heldBytes >= this.maxHeldBytes) this.connection.pause();
    return () => {
      this.heldBytes -= bytes;
      bytes = 0;
      if (this.heldBytes < this.maxHeldBytes) this.connection.resume();
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.subscriptions.map((subscription) => subscription.close()));
    await this.connection.close();
  }
}

/** Consumes one queue on a channel of its own, and opens another channel whenever that one closes. */
class Subscription {
  /** Set while there is a channel. */
  private acknowledger: Acknowledger | undefined;
  private isStarting = false;
  private isStopped = false;
  private retryTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly subscriber: Subscriber,
    readonly queue: string,
    private readonly prefetch: number,
    private readonly handler: (delivery: Delivery) => void,
  ) {}

  /** Stopped, with every delivery acknowledged or requeued. */
  get isFinished(): boolean {
    return this.isStopped && !this.acknowledger;
  }

  get isActive(): boolean {
    return this.acknowledger !== undefined && !this.isStopped;
  }

  /** Subscribes, if there is a connection and no channel yet. */
  start(): void {
    const { model } = this.subscriber.connection;
    if (!model || this.isStopped || this.isStarting || this.acknowledger) return;
    this.isStarting = true;
    this.subscribe(model)
      .catch((error) => this.warn(error))
      .finally(() => {
        this.isStarting = false;
        if (!this.acknowledger) this.startLater();
      });
  }

  /** Takes no more messages. The channel stays open until those already delivered are acknowledged. */
  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.retryTimer);
    const { acknowledger } = this;
    if (!acknowledger) return;
    await within(STOP_TIMEOUT_MS, acknowledger.channel.cancel(CONSUMER_TAG));
    acknowledger.whenEmpty(() => acknowledger.channel.close().catch(() => {}));
  }

  /** Waits for the channel to close. Closing the connection at once could lose the last acknowledgements. */
  async close(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.retryTimer);
    if (!this.acknowledger) return;
    const { channel } = this.acknowledger;
    const closed = new Promise((resolve) => channel.once('close', resolve));
    this.acknowledger.flush();
    channel.close().catch(() => {});
    await within(STOP_TIMEOUT_MS, closed);
  }

  private async subscribe(model: ChannelModel): Promise<void> {
    await declareQueue(model, this.queue, this.subscriber.queueType);
    const channel = await model.createChannel();
    const acknowledger = new Acknowledger(channel);
    channel.on('error', (error) => this.warn(error));
    channel.on('close', () => {
      this.acknowledger = undefined;
      this.startLater();
    });
    await channel.prefetch(this.prefetch);
    if (this.isStopped) return channel.close();
    this.acknowledger = acknowledger;

    const onMessage = (message: Message | null) => {
      if (!message) {
        // The queue was deleted, or its node went down. Reports sent to a missing queue vanish, so restart at once.
        channel.close().then(
          () => this.start(),
          () => {},
        );
      } else if (!this.isStopped) {
        acknowledger.track(message);
        const release = this.subscriber.hold(message);
        this.handler({
          body: message.content,
          messageId: message.properties.messageId,
          headers: message.properties.headers,
          contentEncoding: message.properties.contentEncoding,
          redelivered: message.fields.redelivered,
          requeue() {
            acknowledger.requeue(message);
            release();
          },
          ack() {
            acknowledger.ack(message);
            release();
          },
          park: (reason) => this.park(message, reason, acknowledger).finally(release),
        });
      }
    };
    await channel.consume(this.queue, onMessage, { consumerTag: CONSUMER_TAG });
  }

  private async park(message: Message, reason: string, acknowledger: Acknowledger): Promise<void> {
    while (this.acknowledger === acknowledger) {
      if (await copyToParked(this.subscriber.getPublisher(), message, this.queue, reason))
        return acknowledger.ack(message);
      if (this.isStopped) return;
      await sleep(RETRY_MS);
    }
  }

  private startLater(): void {
    clearTimeout(this.retryTimer);
    if (!this.isStopped) this.retryTimer = setTimeout(() => this.start(), RETRY_MS);
  }

  private warn(error: Error): void {
    this.subscriber.warn('Cannot consume from RabbitMQ', { queue: this.queue, reason: error.message });
  }
}
