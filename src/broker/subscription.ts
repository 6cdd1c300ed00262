import type { Channel, ChannelModel, Message } from 'amqplib';
import { within } from '../common/time/within.ts';
import type { Acknowledger } from './acknowledger.ts';
import type { ChannelUser, ConsumerChannel, ConsumerChannels } from './consumer-channels.ts';
import { inspectQueue } from './queues.ts';
import { ACCESS_REFUSED, type AmqpError } from './refusals.ts';
import { onSpareChannel } from './spare-channels.ts';

const RETRY_MS = 500;
/** It takes a person to grant a right, and each refusal is a line in the broker's log. */
const REFUSED_RETRY_MS = 3000;
const STOP_TIMEOUT_MS = 1000;
const SILENCE_MS = 10_000;
const NO_RESPONSE = 'RabbitMQ does not respond to the request. A quorum queue may have no leader.';
const MAX_SKIPPED_CHECKS = 300;

/** What a subscription needs of the connection that it is on. */
export interface SubscriptionHost {
  /** Set while connected. */
  channels(): ConsumerChannels | undefined;
  declare(model: ChannelModel): Promise<void>;
  /** May change as other subscriptions come and go. */
  prefetch(): number;
  receive(message: Message, acknowledger: Acknowledger, channel: ConsumerChannel): void;
  warn(error: Error): void;
  stopped(): void;
}

/** Consumes one queue, and starts again whenever its channel closes or the broker cancels it. */
export class Subscription implements ChannelUser {
  isStopped = false;
  /** As the broker was last told. */
  prefetch = 0;
  private channel: ConsumerChannel | undefined;
  /** Set while consuming. */
  private consumerTag: string | undefined;
  private changing: Promise<void> | undefined;
  private wasRefused = false;
  /** Since the last message. `doubts` counts the checks in a row that did not find all well; they make checks rarer. */
  private checks = { toSkip: 0, doubts: 0 };
  private retryTimer: NodeJS.Timeout | undefined;
  /** Arrived after `stop`. Requeued before the consumer is cancelled, they would come straight back. */
  private readonly late: Message[] = [];

  constructor(
    readonly queue: string,
    private readonly host: SubscriptionHost,
  ) {}

  get isActive(): boolean {
    return this.channel !== undefined && !this.isStopped;
  }

  /** Subscribes if it can, or subscribes anew if its prefetch must change. */
  update(): void {
    const channels = this.host.channels();
    if (!channels || this.isStopped || this.changing || this.isUpToDate) return;
    // A quorum queue that has no leader neither grants the request nor refuses it.
    const silence = setTimeout(() => this.host.warn(new Error(NO_RESPONSE)), SILENCE_MS).unref();
    const subscribed = this.subscribe(channels).finally(() => clearTimeout(silence));
    this.changing = subscribed.then(
      () => {
        this.changing = undefined;
        this.update();
      },
      (error: AmqpError) => {
        this.changing = undefined;
        this.leaveChannel();
        this.host.warn(error);
        this.updateIn(error.code === ACCESS_REFUSED ? REFUSED_RETRY_MS : RETRY_MS);
      },
    );
  }

  /**
   * When a quorum queue is deleted, RabbitMQ 3.10 may try to attach its consumers again, and then neither serve nor
   * cancel them. So an idle one gives up its channel if its queue is missing, counts no consumer, or passes it over.
   */
  async check(): Promise<void> {
    const { checks, consumerTag, channel } = this;
    if (!consumerTag || !channel || checks.toSkip-- > 0) return;
    const acknowledger = await channel.opened;
    if (!acknowledger.isEmpty) return;
    checks.toSkip = Infinity;
    const state = await inspectQueue(this.host.channels()?.model, this.queue);
    const isWell = typeof state === 'object' && state.consumers > 0 && state.messages === 0;
    checks.toSkip = isWell ? 0 : Math.min(2 ** checks.doubts - 1, MAX_SKIPPED_CHECKS);
    checks.doubts = isWell ? 0 : checks.doubts + 1;
    const isUnchanged = checks === this.checks && consumerTag === this.consumerTag && acknowledger.isEmpty;
    // One doubt proves little, since a message or a cancel may be on its way.
    if (checks.doubts > 1 && state !== 'unreachable' && isUnchanged) acknowledger.channel.close().catch(() => {});
  }

  /** Takes no more messages. Those already delivered can still be acknowledged. */
  async stop(): Promise<void> {
    this.abandon();
    await within(STOP_TIMEOUT_MS, this.unsubscribe());
    this.host.stopped();
  }

  /** The same without a word to the broker, for a connection that is about to close. */
  abandon(): void {
    this.isStopped = true;
    clearTimeout(this.retryTimer);
  }

  channelClosed(error: Error | undefined): void {
    this.leaveChannel();
    if (this.changing) return;
    if (error) this.host.warn(error);
    this.updateIn(RETRY_MS);
  }

  /** A prefetch is lowered at once, but raised only where that doubles it, since a change costs a new consumer. */
  private get isUpToDate(): boolean {
    const share = this.host.prefetch();
    return this.consumerTag !== undefined && this.prefetch <= share && share < 2 * this.prefetch;
  }

  private async subscribe(channels: ConsumerChannels): Promise<void> {
    if (!this.consumerTag) await this.host.declare(channels.model);
    // A refusal closes the channel. It may do that to other queues once, but not at each retry.
    if (this.wasRefused && channels.isFull) await onSpareChannel(channels.model, (spare) => this.tryOn(spare));
    if (this.isStopped) return;
    this.prefetch = this.host.prefetch();
    const shared = this.channel ?? channels.join(this);
    this.channel = shared;
    const acknowledger = await shared.opened;
    const { channel } = acknowledger;
    await this.cancel(channel);

    let isCancelled = false;
    const onMessage = (message: Message | null) => {
      if (message) {
        this.checks = { toSkip: 1, doubts: 0 };
        acknowledger.track(message);
        if (this.isStopped) this.late.push(message);
        else this.host.receive(message, acknowledger, shared);
      } else {
        // The queue was deleted, or its node went down. Reports sent to a missing queue vanish, so restart at once.
        isCancelled = true;
        this.consumerTag = undefined;
        this.update();
      }
    };
    // A prefetch applies to the channel's next consumer, so no other subscription's request may come between the two.
    const [, consuming] = await Promise.allSettled([
      channel.prefetch(this.prefetch),
      channel.consume(this.queue, onMessage),
    ]);
    this.wasRefused = consuming.status === 'rejected' && consuming.reason.code !== undefined;
    if (consuming.status === 'rejected') throw consuming.reason;
    if (!isCancelled && !shared.isClosed) this.consumerTag = consuming.value.consumerTag;
  }

  private async tryOn(spare: Channel): Promise<void> {
    await spare.prefetch(1);
    await spare.consume(this.queue, () => {});
    await spare.close();
  }

  private async unsubscribe(): Promise<void> {
    if (this.channel) await this.changing;
    const shared = this.channel;
    if (!shared) return;
    const acknowledger = await shared.opened;
    await this.cancel(acknowledger.channel);
    for (const message of this.late.splice(0)) acknowledger.requeue(message);
    this.leaveChannel();
    acknowledger.whenEmpty(() => shared.users.size === 0 && acknowledger.channel.close().catch(() => {}));
  }

  private async cancel(channel: Channel): Promise<void> {
    const { consumerTag } = this;
    this.consumerTag = undefined;
    if (consumerTag) await channel.cancel(consumerTag);
  }

  private leaveChannel(): void {
    this.channel?.users.delete(this);
    this.channel = undefined;
    this.consumerTag = undefined;
  }

  private updateIn(ms: number): void {
    clearTimeout(this.retryTimer);
    if (!this.isStopped) this.retryTimer = setTimeout(() => this.update(), ms);
  }
}
