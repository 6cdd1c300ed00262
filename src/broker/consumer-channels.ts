import type { ChannelModel } from 'amqplib';
import { Acknowledger } from './acknowledger.ts';
import { channelMaxOf } from './connection.ts';
import { spareChannelCount } from './spare-channels.ts';

const MAX_CONSUMER_CHANNELS = 32;

export interface ChannelUser {
  readonly prefetch: number;
  channelClosed(error: Error | undefined): void;
}

/** A channel, and the subscriptions that consume on it. */
export class ConsumerChannel {
  readonly users = new Set<ChannelUser>();
  readonly opened: Promise<Acknowledger>;
  isClosed = false;
  private error: Error | undefined;

  constructor(model: ChannelModel) {
    this.opened = model.createChannel().then((channel) => {
      channel.on('error', (error) => {
        this.error = error;
      });
      channel.on('close', () => this.closed());
      return new Acknowledger(channel);
    });
    this.opened.catch(() => this.closed());
  }

  get prefetch(): number {
    return [...this.users].reduce((sum, { prefetch }) => sum + prefetch, 0);
  }

  /** Waits for it to close. Closing the connection at once could lose the last acknowledgements. */
  async close(): Promise<void> {
    const acknowledger = await this.opened;
    if (this.isClosed) return;
    const closed = new Promise((resolve) => acknowledger.channel.once('close', resolve));
    acknowledger.flush();
    acknowledger.channel.close().catch(() => {});
    await closed;
  }

  private closed(): void {
    this.isClosed = true;
    for (const user of this.users) user.channelClosed(this.error);
  }
}

/** The consuming channels of one connection. Each queue has its own while they last, and further queues share them. */
export class ConsumerChannels {
  private channels: ConsumerChannel[] = [];
  private readonly max: number;

  constructor(readonly model: ChannelModel) {
    // The SDK needs one more channel, for cancellations.
    this.max = Math.min(MAX_CONSUMER_CHANNELS, Math.max(1, channelMaxOf(model) - spareChannelCount(model) - 1));
  }

  /** The next subscription would have to share a channel. */
  get isFull(): boolean {
    this.channels = this.channels.filter(({ isClosed }) => !isClosed);
    return this.channels.length >= this.max;
  }

  join(user: ChannelUser): ConsumerChannel {
    if (!this.isFull) this.channels.push(new ConsumerChannel(this.model));
    const channel = this.channels.reduce((least, each) => (each.prefetch <= least.prefetch ? each : least));
    channel.users.add(user);
    return channel;
  }

  close(): Promise<unknown> {
    return Promise.allSettled(this.channels.map((channel) => channel.close()));
  }
}
