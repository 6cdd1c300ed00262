import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelModel, Options } from 'amqplib';
import { MINUTE_MS } from '../common/time/units.ts';
import { sparingWarnings, type Warn } from '../common/warnings.ts';
import { Connection } from './connection.ts';
import { PublishChannels } from './publish-channels.ts';
import { declareQueue, type QueueType } from './queues.ts';
import { Sender } from './sender.ts';
import type { Destination, ForeignDestination, PublishOutcome, Settled } from './types.ts';

const IDLE_SENDER_MS = MINUTE_MS;
const DRAIN_TIMEOUT_MS = 1000;

function keyOf(to: Destination | ForeignDestination): string {
  // No name holds a line break.
  return to.kind === 'foreign' ? `${to.name}\n${to.exchange}\n${to.answerQueue}` : `${to.kind} ${to.name}`;
}

/** The connection that publishes. A resource alarm in RabbitMQ blocks all of it, so it is used for nothing else. */
export class Publisher {
  afterDeclaring: (queue: string) => Promise<unknown> = async () => {};
  private readonly connection: Connection;
  private readonly senders = new Map<string, Sender>();
  private readonly readyListeners: (() => void)[] = [];
  private readonly sweeper: NodeJS.Timeout;
  private readonly warn: Warn;
  /** Set while connected and prepared. */
  private channels: PublishChannels | undefined;
  private isBlocked = false;
  private isClosing = false;

  constructor(
    urls: URL[],
    private readonly queueType: QueueType,
    private readonly logger: { info(message: string): void; warn: Warn },
    // A quorum queue that is deleted may never answer, and its messages must go out again within 10 s.
    private readonly confirmTimeoutMs = 5000,
    /** Runs on each new connection before anything is published. If it throws, the connection is made again. */
    private readonly setUp?: (model: ChannelModel) => Promise<unknown>,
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
    return this.channels !== undefined && !this.isBlocked && !this.isClosing;
  }

  /** The connection, while `canPublish`. */
  get readyModel(): ChannelModel | undefined {
    return this.canPublish ? this.channels?.model : undefined;
  }

  /** The broker has refused the destination as a whole, and has taken nothing for it since. */
  isRefused(destination: Destination): boolean {
    return this.senderFor(destination)?.refusal !== undefined;
  }

  /** Rejects if the broker refuses, and unless `canPublish`. */
  async declareQueue(queue: string): Promise<void> {
    if (!this.readyModel) throw new Error('RabbitMQ is unreachable.');
    await declareQueue(this.readyModel, queue, this.queueType, this.warn);
  }

  /** Declares an exchange ahead of its first message, or again after that failed. */
  declareExchange(destination: Destination): void {
    const sender = this.senderFor(destination);
    if (sender?.needsDeclaring) void sender.declare();
  }

  onReady(listener: () => void): void {
    this.readyListeners.push(listener);
  }

  /** A message for a queue must be `mandatory`, because a missing queue is declared only when one is returned. */
  publish(destination: Destination, content: Buffer, options: Options.Publish, settled: Settled = () => {}): void {
    const sender = this.senderFor(destination);
    if (sender) sender.send(content, options, settled);
    else process.nextTick(settled, false);
  }

  /** The message must be `mandatory`, or the broker would confirm one that it cannot route. */
  publishForeign(
    to: ForeignDestination,
    routingKey: string,
    content: Buffer,
    options: Options.Publish,
    settled: Settled,
  ) {
    const sender = this.senderFor(to);
    if (sender) sender.send(content, options, settled, routingKey);
    else process.nextTick(settled, false);
  }

  /** `publish` as a promise, which never rejects. */
  send(destination: Destination, content: Buffer, options: Options.Publish) {
    return new Promise<PublishOutcome & { delivered: boolean }>((resolve) =>
      this.publish(destination, content, options, (delivered, outcome) => resolve({ delivered, ...outcome })),
    );
  }

  /** Waits briefly for outstanding confirms, since a message whose confirm is missed will be sent again. */
  async close(): Promise<void> {
    this.isClosing = true;
    clearInterval(this.sweeper);
    const senders = [...this.senders.values()];
    const deadline = performance.now() + DRAIN_TIMEOUT_MS;
    while (!this.isBlocked && performance.now() < deadline && senders.some((sender) => !sender.isIdle)) await sleep(5);
    await this.connection.close();
    for (const sender of senders) sender.failAll();
  }

  private senderFor(destination: Destination | ForeignDestination): Sender | undefined {
    if (!this.channels || !this.canPublish) return undefined;
    const key = keyOf(destination);
    const known = this.senders.get(key);
    if (known) return known;

    const warn = (reason: string) => this.warn('RabbitMQ did not take a message', { queue: destination.name, reason });
    const sender = new Sender(this.channels, destination, this.queueType, warn, () =>
      this.afterDeclaring(destination.name),
    );
    this.senders.set(key, sender);
    return sender;
  }

  private async prepare(model: ChannelModel): Promise<void> {
    this.isBlocked = false;
    // 'error' comes before the channels close, and their callbacks must already see `canPublish` as false.
    const disconnect = () => {
      this.channels = undefined;
    };
    model.on('error', disconnect);
    model.on('close', () => {
      disconnect();
      for (const sender of this.senders.values()) sender.failAll();
      this.senders.clear();
    });
    model.on('blocked', (reason) => {
      this.isBlocked = true;
      this.logger.warn('RabbitMQ has blocked publishing; tasks wait in the database', { reason });
    });
    model.on('unblocked', () => {
      this.isBlocked = false;
      this.notifyReady('RabbitMQ takes messages again');
    });
    const channels = new PublishChannels(model);
    await this.setUp?.(model);
    if (channels.isClosed) return;
    this.channels = channels;
    this.notifyReady('Connected to RabbitMQ');
  }

  private notifyReady(logMessage: string): void {
    if (!this.canPublish) return;
    this.logger.info(logMessage);
    for (const listener of this.readyListeners) listener();
  }

  private sweep(): void {
    // During an alarm no message is confirmed, through no fault of its own or of its queue.
    const refusal = this.isBlocked ? undefined : 'no confirm came in time';
    for (const [key, sender] of this.senders) {
      sender.checkProgress(this.confirmTimeoutMs, refusal);
      if (sender.isIdle && !sender.needsDeclaring && sender.quietMs > IDLE_SENDER_MS) this.senders.delete(key);
    }
  }
}
