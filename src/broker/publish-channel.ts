import { createHash } from 'node:crypto';
import type { ChannelModel, ConfirmChannel, Message, Options } from 'amqplib';
import { MIB } from '../common/time/units.ts';
import { declareQueue, type QueueType } from './queues.ts';
import { withSharedHeaders } from './shared-headers.ts';
import type { Settled } from './types.ts';

/** The most that a channel holds unconfirmed, so that memory stays bounded while the broker accepts nothing. */
const MAX_HELD_BYTES = 64 * MIB;
const OVERHEAD_BYTES = 512;

/** A queue, or an exchange. On an exchange, each message's `type` is its routing key. */
export interface Destination {
  kind: 'queue' | 'fanout' | 'topic';
  name: string;
}

interface PendingPublish {
  content: Buffer;
  options: Options.Publish;
  settled: Settled;
  wasReturned: boolean;
  sentAt: number;
}

/**
 * The confirm channel of one destination. The broker answers many faults by closing the channel, so sharing one
 * would let a bad queue fail the messages of the others. A publish channel that has ended is replaced, never reopened.
 */
export class PublishChannel {
  ended = false;
  private channel: ConfirmChannel | undefined;
  private readonly unsettled = new Set<PendingPublish>();
  private heldBytes = 0;
  /** Not yet sent, while the channel opens or the destination is declared. */
  private waiting: PendingPublish[] | undefined = [];
  /** RabbitMQ confirms a message even after returning it, so returns are counted here until their confirms arrive. */
  private readonly returned = new Map<string, number>();
  private lastProgress = performance.now();
  private confirms: 'none' | 'onlyNacks' | 'someAcks' = 'none';

  constructor(
    private readonly model: ChannelModel,
    private readonly destination: Destination,
    private readonly queueType: QueueType,
    private readonly warn: (reason: string) => void,
    /** Learnt from the broker's error, and passed to the next channel so that the same message cannot close it too. */
    public maxBodyBytes = Number.POSITIVE_INFINITY,
  ) {
    this.resumeAfter(this.open());
  }

  get isIdle(): boolean {
    return this.unsettled.size === 0;
  }

  /**
   * On RabbitMQ 3.10, if a quorum queue's leader is down when a channel first publishes to it, the queue nacks that
   * channel's messages until the node is back. A new channel works, so such a channel must be replaced.
   */
  get hasOnlyNacks(): boolean {
    return this.confirms === 'onlyNacks';
  }

  /** The time since the broker last answered, or since the publish channel stopped being idle. */
  get quietMs(): number {
    return performance.now() - this.lastProgress;
  }

  /** A backlog that is still being confirmed gets six times as long, since giving up means sending it all again. */
  isOverdue(timeoutMs: number): boolean {
    const [oldest] = this.unsettled;
    return oldest !== undefined && (this.quietMs > timeoutMs || performance.now() - oldest.sentAt > 6 * timeoutMs);
  }

  send(content: Buffer, options: Options.Publish, settled: Settled): void {
    const refusal = this.refusalOf(content);
    if (refusal) {
      this.warn(refusal);
      process.nextTick(settled, false);
      return;
    }
    const message = { content, options, settled, wasReturned: false, sentAt: performance.now() };
    if (this.isIdle) this.lastProgress = message.sentAt;
    this.unsettled.add(message);
    this.heldBytes += content.length + OVERHEAD_BYTES;
    this.publish(message);
  }

  /** Fails whatever is unconfirmed, and gives up the channel. */
  end(reason?: string): void {
    if (this.ended) return;
    this.ended = true;
    if (reason) this.warn(reason);
    this.waiting = undefined;
    this.channel?.close().catch(() => {});
    for (const message of this.unsettled) this.settle(message, false);
  }

  private refusalOf(content: Buffer): string | undefined {
    if (content.length > this.maxBodyBytes) return `a message is larger than the broker's ${this.maxBodyBytes} bytes`;
    if (this.heldBytes > MAX_HELD_BYTES) return 'too many messages are waiting for a confirm';
    return undefined;
  }

  private async open(): Promise<void> {
    const channel = await this.model.createConfirmChannel();
    channel.on('error', ({ message }: Error) => {
      const limit = /larger than (?:configured )?max size (\d+)/.exec(message)?.[1];
      if (limit) this.maxBodyBytes = Number(limit);
      this.warn(message);
    });
    // Runs before amqplib's own listener, which reports every unconfirmed message as if the queue had refused it.
    channel.prependListener('close', () => {
      this.channel = undefined;
      this.end();
    });
    channel.on('return', ({ content, properties }: Message) => {
      const key = returnKey(properties.messageId, content);
      this.returned.set(key, (this.returned.get(key) ?? 0) + 1);
    });
    if (this.ended) return channel.close();
    this.channel = channel;
    const { kind, name } = this.destination;
    if (kind !== 'queue') await channel.assertExchange(name, kind, { durable: true });
  }

  private resumeAfter(work: Promise<void>): void {
    work.then(
      () => {
        const waiting = this.waiting ?? [];
        this.waiting = undefined;
        for (const message of waiting) this.publish(message);
      },
      (error) => this.end(error.message),
    );
  }

  private publish(message: PendingPublish): void {
    if (this.waiting) {
      this.waiting.push(message);
      return;
    }
    const { content, options } = message;
    const { kind, name } = this.destination;
    const [exchange, routingKey] = kind === 'queue' ? ['', name] : [name, options.type ?? ''];
    try {
      this.channel?.publish(exchange, routingKey, content, withSharedHeaders(options), (nack) =>
        this.confirmed(message, nack),
      );
    } catch (error) {
      this.warn((error as Error).message);
      process.nextTick(() => this.settle(message, false));
    }
  }

  private confirmed(message: PendingPublish, nack: unknown): void {
    if (this.ended) return;
    this.lastProgress = performance.now();
    const isReturned = this.returned.size > 0 && this.takeReturn(message);
    if (isReturned && !message.wasReturned) {
      // The queue is missing: declare it, and send the message once more.
      message.wasReturned = true;
      if (!this.waiting) {
        this.waiting = [];
        this.resumeAfter(declareQueue(this.model, this.destination.name, this.queueType));
      }
      this.waiting.push(message);
      return;
    }
    if (!nack) this.confirms = 'someAcks';
    else if (this.confirms === 'none') this.confirms = 'onlyNacks';
    if (isReturned) this.warn('the queue is still missing after it was declared');
    else if (nack) this.warn('the queue refused a message; it may be full');
    this.settle(message, !isReturned && !nack);
  }

  private takeReturn({ options, content }: PendingPublish): boolean {
    const key = returnKey(options.messageId, content);
    const count = this.returned.get(key) ?? 0;
    if (count > 1) this.returned.set(key, count - 1);
    else this.returned.delete(key);
    return count > 0;
  }

  private settle(message: PendingPublish, delivered: boolean): void {
    if (!this.unsettled.delete(message)) return;
    this.heldBytes -= message.content.length + OVERHEAD_BYTES;
    message.settled(delivered);
  }
}

/** Matches a return to its message. Returns have no delivery tag, and parked messages may share an id or lack one. */
function returnKey(messageId: string | undefined, content: Buffer): string {
  return `${messageId} ${createHash('sha1').update(content).digest('base64')}`;
}
