import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, Options } from 'amqplib';
import { MINUTE_MS } from '../common/units.ts';
import type { Warn } from '../common/warnings.ts';
import { Connection } from './connection.ts';
import { EVENTS_EXCHANGE, REPLY_QUEUE } from './names.ts';
import { PublishChannel, type Route } from './publish-channel.ts';
import type { Declare } from './queues.ts';
import type { Settled } from './types.ts';

const IDLE_CHANNEL_MS = MINUTE_MS;
/** Past this many, idle publish channels go at once: RabbitMQ allows a connection 2,047 channels by default. */
const MANY_CHANNELS = 500;
const DRAIN_TIMEOUT_MS = 1000;

interface Settings {
  urls: URL[];
  declare: Declare;
  confirmTimeoutMs: number;
  logger: { info(message: string): void; warn: Warn };
  warn: Warn;
}

/** The connection that publishes. An alarm blocks all of it, so nothing else may depend on it. */
export class Publisher {
  readonly #settings: Settings;
  readonly #connection: Connection;
  readonly #queueChannels = new Map<string, PublishChannel>();
  readonly #exchangeChannels = new Map<string, PublishChannel>();
  readonly #readyListeners: (() => void)[] = [];
  readonly #sweeper: NodeJS.Timeout;
  /** Set while connected and prepared. */
  #model: ChannelModel | undefined;
  #blocked = false;
  #closing = false;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#connection = new Connection(settings.urls, 'shiftline publisher', {
      opened: (model) => this.#prepare(model),
      lost: (reason) => settings.warn('RabbitMQ is unreachable; tasks wait in the database', { reason }),
    });
    this.#sweeper = setInterval(() => this.#sweep(), settings.confirmTimeoutMs / 10).unref();
  }

  get canPublish(): boolean {
    return this.#model !== undefined && !this.#blocked && !this.#closing;
  }

  onReady(listener: () => void): void {
    this.#readyListeners.push(listener);
  }

  /** `options` must be `mandatory`: a queue is declared when a message comes back, so a known one costs nothing. */
  toQueue(queue: string, content: Buffer, options: Options.Publish, settled: Settled): void {
    const channel = this.#channel(this.#queueChannels, queue, (model) => ({
      exchange: '',
      routingKey: queue,
      declare: () => this.#settings.declare(model, queue),
    }));
    if (channel) channel.send(content, options, settled);
    else process.nextTick(settled, false);
  }

  toFanout(exchange: string, content: Buffer, options: Options.Publish): void {
    this.#channel(this.#exchangeChannels, exchange, () => ({
      exchange,
      routingKey: '',
      prepare: (channel) => channel.assertExchange(exchange, 'fanout', { durable: true }),
    }))?.send(content, options, () => {});
  }

  toEvents(content: Buffer, options: Options.Publish, settled: Settled): void {
    const channel = this.#eventsChannel();
    if (channel) channel.send(content, options, settled);
    else process.nextTick(settled, false);
  }

  /** Gives confirms on their way a moment, since each one missed means a repeated message. */
  async close(): Promise<void> {
    this.#closing = true;
    clearInterval(this.#sweeper);
    const channels = [...this.#queueChannels.values(), ...this.#exchangeChannels.values()];
    const deadline = performance.now() + DRAIN_TIMEOUT_MS;
    while (!this.#blocked && performance.now() < deadline && channels.some((channel) => !channel.isIdle))
      await sleep(5);
    await this.#connection.close();
    for (const channel of channels) channel.end();
  }

  #eventsChannel(): PublishChannel | undefined {
    return this.#channel(this.#exchangeChannels, EVENTS_EXCHANGE, () => ({
      exchange: EVENTS_EXCHANGE,
      prepare: (channel) => channel.assertExchange(EVENTS_EXCHANGE, 'topic', { durable: true }),
    }));
  }

  #channel(
    channels: Map<string, PublishChannel>,
    name: string,
    route: (model: ChannelModel) => Omit<Route, 'warn'>,
  ): PublishChannel | undefined {
    if (!this.#model || !this.canPublish) return undefined;
    const known = channels.get(name);
    if (known && !known.ended) return known;

    const warn = (reason: string) => this.#settings.warn('RabbitMQ did not take a message', { queue: name, reason });
    const channel = new PublishChannel(this.#model, { ...route(this.#model), warn }, known);
    channels.set(name, channel);
    return channel;
  }

  async #prepare(model: ChannelModel): Promise<void> {
    const { declare, logger } = this.#settings;
    this.#blocked = false;
    // Ahead of the channels' own ends, whose callbacks may ask `canPublish`.
    const disconnect = () => {
      this.#model = undefined;
    };
    model.on('error', disconnect);
    model.on('close', () => {
      disconnect();
      for (const channels of [this.#queueChannels, this.#exchangeChannels]) {
        for (const channel of channels.values()) channel.end();
        channels.clear();
      }
    });
    model.on('blocked', (reason) => {
      this.#blocked = true;
      logger.warn('RabbitMQ has blocked publishing; tasks wait in the database', { reason });
    });
    model.on('unblocked', () => {
      this.#blocked = false;
      this.#announce('RabbitMQ takes messages again');
    });
    // A report sent to a queue that does not exist yet would vanish.
    await declare(model, REPLY_QUEUE);
    this.#model = model;
    // Declares the exchange, so that queues can be bound before the first event.
    this.#eventsChannel();
    this.#announce('Connected to RabbitMQ');
  }

  #announce(news: string): void {
    if (!this.canPublish) return;
    this.#settings.logger.info(news);
    for (const listener of this.#readyListeners) listener();
  }

  #sweep(): void {
    for (const channels of [this.#queueChannels, this.#exchangeChannels]) {
      for (const [name, channel] of channels) {
        if (channel.isOverdue(this.#settings.confirmTimeoutMs)) {
          channel.end('no confirm came in time');
        } else if (channel.hasOnlyNacks && !channel.ended) {
          channel.end();
        } else if (channel.isIdle && (channel.quietMs > IDLE_CHANNEL_MS || channels.size > MANY_CHANNELS)) {
          channel.end();
          channels.delete(name);
        }
      }
    }
  }
}
