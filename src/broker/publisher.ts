import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, Options } from 'amqplib';
import { MINUTE_MS } from '../common/time/units.ts';
import { sparingWarnings, type Warn } from '../common/warnings.ts';
import { Connection } from './connection.ts';
import { EVENTS_EXCHANGE, REPLY_QUEUE } from './names.ts';
import { type Destination, PublishChannel } from './publish-channel.ts';
import { declareQueue, type QueueType } from './queues.ts';
import type { Settled } from './types.ts';

const IDLE_CHANNEL_MS = MINUTE_MS;
/** With more channels than this, idle ones are closed at once: RabbitMQ allows a connection 2,047 by default. */
const MANY_CHANNELS = 500;
const DRAIN_TIMEOUT_MS = 1000;

export const EVENTS: Destination = { kind: 'topic', name: EVENTS_EXCHANGE };

/** The connection that publishes. A resource alarm in RabbitMQ blocks all of it, so it is used for nothing else. */
export class Publisher {
  private readonly connection: Connection;
  private readonly channels = new Map<string, PublishChannel>();
  private readonly readyListeners: (() => void)[] = [];
  private readonly sweeper: NodeJS.Timeout;
  private readonly warn: Warn;
  /** Set while connected and prepared. */
  private model: ChannelModel | undefined;
  private isBlocked = false;
  private isClosing = false;

  constructor(
    urls: URL[],
    private readonly queueType: QueueType,
    private readonly logger: { info(message: string): void; warn: Warn },
    private readonly confirmTimeoutMs = 10_000,
  ) {
    this.warn = sparingWarnings(logger);
    this.connection = new Connection({
      urls,
      name: 'shiftline publisher',
      opened: (model) => this.prepare(model),
      lost: (reason) => this.warn('RabbitMQ is unreachable; tasks wait in the database', { reason }),
    });
    this.sweeper = setInterval(() => this.sweep(), confirmTimeoutMs / 10).unref();
  }

  get canPublish(): boolean {
    return this.model !== undefined && !this.isBlocked && !this.isClosing;
  }

  onReady(listener: () => void): void {
    this.readyListeners.push(listener);
  }

  /** A message for a queue must be `mandatory`, because a missing queue is declared only when one is returned. */
  publish(destination: Destination, content: Buffer, options: Options.Publish, settled: Settled = () => {}): void {
    const channel = this.channelFor(destination);
    if (channel) channel.send(content, options, settled);
    else process.nextTick(settled, false);
  }

  /** Waits briefly for outstanding confirms, since a message whose confirm is missed will be sent again. */
  async close(): Promise<void> {
    this.isClosing = true;
    clearInterval(this.sweeper);
    const channels = [...this.channels.values()];
    const deadline = performance.now() + DRAIN_TIMEOUT_MS;
    while (!this.isBlocked && performance.now() < deadline && channels.some((channel) => !channel.isIdle))
      await sleep(5);
    await this.connection.close();
    for (const channel of channels) channel.end();
  }

  private channelFor(destination: Destination): PublishChannel | undefined {
    if (!this.model || !this.canPublish) return undefined;
    const key = `${destination.kind} ${destination.name}`;
    const known = this.channels.get(key);
    if (known && !known.ended) return known;

    const warn = (reason: string) => this.warn('RabbitMQ did not take a message', { queue: destination.name, reason });
    const channel = new PublishChannel(this.model, destination, this.queueType, warn, known?.maxBodyBytes);
    this.channels.set(key, channel);
    return channel;
  }

  private async prepare(model: ChannelModel): Promise<void> {
    this.isBlocked = false;
    // 'error' comes before the channels close, and their callbacks must already see `canPublish` as false.
    const disconnect = () => {
      this.model = undefined;
    };
    model.on('error', disconnect);
    model.on('close', () => {
      disconnect();
      for (const channel of this.channels.values()) channel.end();
      this.channels.clear();
    });
    model.on('blocked', (reason) => {
      this.isBlocked = true;
      this.logger.warn('RabbitMQ has blocked publishing; tasks wait in the database', { reason });
    });
    model.on('unblocked', () => {
      this.isBlocked = false;
      this.notifyReady('RabbitMQ takes messages again');
    });
    // A report sent to a queue that does not exist yet would vanish.
    await declareQueue(model, REPLY_QUEUE, this.queueType);
    this.model = model;
    // Opening its channel declares the exchange, so that queues can be bound before the first event.
    this.channelFor(EVENTS);
    this.notifyReady('Connected to RabbitMQ');
  }

  private notifyReady(logMessage: string): void {
    if (!this.canPublish) return;
    this.logger.info(logMessage);
    for (const listener of this.readyListeners) listener();
  }

  private sweep(): void {
    for (const [key, channel] of this.channels) {
      if (channel.isOverdue(this.confirmTimeoutMs)) {
        channel.end('no confirm came in time');
      } else if (channel.hasOnlyNacks && !channel.ended) {
        channel.end();
      } else if (channel.isIdle && (channel.quietMs > IDLE_CHANNEL_MS || this.channels.size > MANY_CHANNELS)) {
        channel.end();
        this.channels.delete(key);
      }
    }
  }
}
