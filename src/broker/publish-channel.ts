import { createHash } from 'node:crypto';
import type { ChannelModel, ConfirmChannel, Message, Options } from 'amqplib';
import { MIB } from '../common/units.ts';
import { withSharedHeaders } from './shared-headers.ts';
import type { Settled } from './types.ts';

/** What a publish channel may hold unconfirmed, so that memory stays bounded while the broker takes nothing. */
const MAX_HELD_BYTES = 64 * MIB;
const BYTES_PER_MESSAGE = 512;

export interface Route {
  exchange: string;
  /** Without one, each message's `type`. */
  routingKey?: string;
  /** Readies a new channel. */
  prepare?(channel: ConfirmChannel): Promise<unknown>;
  /** Makes the destination, after a message came back for want of one. */
  declare?(): Promise<void>;
  warn(reason: string): void;
}

interface PendingPublish {
  content: Buffer;
  options: Options.Publish;
  settled: Settled;
  cameBack: boolean;
  sentAt: number;
}

/**
 * The confirm channel of one destination. The broker answers many faults by closing the channel, so sharing one
 * would let a bad queue fail the messages of the others. A publish channel that has ended is replaced, never reopened.
 */
export class PublishChannel {
  ended = false;
  readonly #route: Route;
  #channel: ConfirmChannel | undefined;
  readonly #unsettled = new Set<PendingPublish>();
  #heldBytes = 0;
  /** Not yet sent, while the channel opens or the destination is declared. */
  #waiting: PendingPublish[] | undefined = [];
  /** Counts returned messages until their confirms, which follow and look like any other. */
  readonly #returned = new Map<string, number>();
  #largestBody = Number.POSITIVE_INFINITY;
  #lastProgress = performance.now();
  #answers: 'none' | 'onlyRefusals' | 'someTaken' = 'none';

  /** `previous` is the ended publish channel that this one replaces. */
  constructor(model: ChannelModel, route: Route, previous?: PublishChannel) {
    this.#route = route;
    // Remembered, or the same message would close each new channel and take its neighbours along.
    if (previous) this.#largestBody = previous.#largestBody;
    this.#resumeAfter(this.#open(model));
  }

  get isIdle(): boolean {
    return this.#unsettled.size === 0;
  }

  /**
   * On RabbitMQ 3.10, a channel that first meets a quorum queue while its leader is away is refused by that queue for
   * as long as that node stays away. A new channel is not.
   */
  get hasOnlyNacks(): boolean {
    return this.#answers === 'onlyRefusals';
  }

  /** The time since the broker last answered, or since the publish channel stopped being idle. */
  get quietMs(): number {
    return performance.now() - this.#lastProgress;
  }

  /** A long backlog that moves gets more time than a silent one, since giving up means sending it all again. */
  isOverdue(timeoutMs: number): boolean {
    const [oldest] = this.#unsettled;
    return oldest !== undefined && (this.quietMs > timeoutMs || performance.now() - oldest.sentAt > 6 * timeoutMs);
  }

  send(content: Buffer, options: Options.Publish, settled: Settled): void {
    const refusal = this.#refusalOf(content);
    if (refusal) {
      this.#route.warn(refusal);
      process.nextTick(settled, false);
      return;
    }
    const pendingPublish = { content, options, settled, cameBack: false, sentAt: performance.now() };
    if (this.isIdle) this.#lastProgress = pendingPublish.sentAt;
    this.#unsettled.add(pendingPublish);
    this.#heldBytes += content.length + BYTES_PER_MESSAGE;
    this.#publish(pendingPublish);
  }

  /** Fails whatever is unconfirmed, and gives up the channel. */
  end(reason?: string): void {
    if (this.ended) return;
    this.ended = true;
    if (reason) this.#route.warn(reason);
    this.#waiting = undefined;
    this.#channel?.close().catch(() => {});
    for (const pendingPublish of this.#unsettled) this.#settle(pendingPublish, false);
  }

  #refusalOf(content: Buffer): string | undefined {
    if (content.length > this.#largestBody) return `a message is larger than the broker's ${this.#largestBody} bytes`;
    if (this.#heldBytes > MAX_HELD_BYTES) return 'too many messages are waiting for a confirm';
    return undefined;
  }

  async #open(model: ChannelModel): Promise<void> {
    const channel = await model.createConfirmChannel();
    channel.on('error', ({ message }: Error) => {
      const limit = /larger than (?:configured )?max size (\d+)/.exec(message)?.[1];
      if (limit) this.#largestBody = Number(limit);
      this.#route.warn(message);
    });
    // Ahead of amqplib's own listener, which reports every unconfirmed message as if the queue had refused it.
    channel.prependListener('close', () => {
      this.#channel = undefined;
      this.end();
    });
    channel.on('return', ({ content, properties }: Message) => {
      const key = returnKey(properties.messageId, content);
      this.#returned.set(key, (this.#returned.get(key) ?? 0) + 1);
    });
    if (this.ended) return channel.close();
    this.#channel = channel;
    await this.#route.prepare?.(channel);
  }

  #resumeAfter(work: Promise<void>): void {
    work.then(
      () => {
        const waiting = this.#waiting ?? [];
        this.#waiting = undefined;
        for (const pendingPublish of waiting) this.#publish(pendingPublish);
      },
      (error) => this.end(error.message),
    );
  }

  #publish(pendingPublish: PendingPublish): void {
    if (this.#waiting) {
      this.#waiting.push(pendingPublish);
      return;
    }
    const { exchange, routingKey = pendingPublish.options.type ?? '' } = this.#route;
    try {
      this.#channel?.publish(
        exchange,
        routingKey,
        pendingPublish.content,
        withSharedHeaders(pendingPublish.options),
        (error) => this.#confirmed(pendingPublish, error),
      );
    } catch (error) {
      this.#route.warn((error as Error).message);
      process.nextTick(() => this.#settle(pendingPublish, false));
    }
  }

  #confirmed(pendingPublish: PendingPublish, refusal: unknown): void {
    if (this.ended) return;
    this.#lastProgress = performance.now();
    const wasReturned = this.#returned.size > 0 && this.#takeReturn(pendingPublish);
    if (wasReturned && !pendingPublish.cameBack && this.#route.declare) {
      pendingPublish.cameBack = true;
      if (!this.#waiting) {
        this.#waiting = [];
        this.#resumeAfter(this.#route.declare());
      }
      this.#waiting.push(pendingPublish);
      return;
    }
    if (!refusal) this.#answers = 'someTaken';
    else if (this.#answers === 'none') this.#answers = 'onlyRefusals';
    if (wasReturned) this.#route.warn('the queue is still missing after it was declared');
    else if (refusal) this.#route.warn('the queue refused a message; it may be full');
    this.#settle(pendingPublish, !wasReturned && !refusal);
  }

  #takeReturn({ options, content }: PendingPublish): boolean {
    const key = returnKey(options.messageId, content);
    const count = this.#returned.get(key) ?? 0;
    if (count > 1) this.#returned.set(key, count - 1);
    else this.#returned.delete(key);
    return count > 0;
  }

  #settle(pendingPublish: PendingPublish, delivered: boolean): void {
    if (!this.#unsettled.delete(pendingPublish)) return;
    this.#heldBytes -= pendingPublish.content.length + BYTES_PER_MESSAGE;
    pendingPublish.settled(delivered);
  }
}

/** A return has no delivery tag, and parked messages may share an id or lack one. */
function returnKey(messageId: string | undefined, content: Buffer): string {
  return `${messageId} ${createHash('sha1').update(content).digest('base64')}`;
}
