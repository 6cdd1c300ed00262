import type { ConfirmChannel, Options } from 'amqplib';
import { MIB } from '../common/time/units.ts';
import { frameMaxOf } from './connection.ts';
import { fitsInFrame } from './frames.ts';
import { exchangeFor } from './names.ts';
import { preparationsOf } from './preparations.ts';
import type { Answer, Publication, PublishChannels } from './publish-channels.ts';
import type { QueueType } from './queues.ts';
import { ACCESS_REFUSED, type AmqpError, isTopicRefusal, NOT_FOUND, reasonOf, sizeLimitIn } from './refusals.ts';
import type { Destination, ForeignDestination, PublishOutcome, Settled } from './types.ts';

/** The most that a destination holds unconfirmed, so that memory stays bounded while the broker accepts nothing. */
const MAX_HELD_BYTES = 64 * MIB;
const OVERHEAD_BYTES = 512;
/** Publishing a whole backlog in one go would hold the event loop. The rest waits for the next turn. */
const MAX_PUBLISHED_AT_ONCE = 2000;

interface Pending extends Publication {
  settled: Settled;
  wasReturned: boolean;
  /** When it was given to the sender, and then when it went out, if it had to wait. */
  sentAt: number;
  /** Set while it is on a channel. */
  turn: Turn | undefined;
}

/** The time for which a sender has a channel to itself. */
interface Turn {
  channel: ConfirmChannel;
  unconfirmed: number;
  hasAcks: boolean;
  hasNacks: boolean;
  /** It is for one message only. */
  isSingle: boolean;
  giveBack(): void;
}

/**
 * Publishes to one destination. The broker answers many faults by closing the channel, so destinations take turns on
 * the channels, each until its messages are confirmed. A bad one then fails no message of another.
 */
export class Sender {
  /** Why the broker refused the destination as a whole, until it takes a message or a declaration. */
  refusal: string | undefined;
  private readonly unsettled = new Set<Pending>();
  /** Those of them that wait for a channel, or for the destination to be declared. */
  private readonly waiting = new Set<Pending>();
  private heldBytes = 0;
  private turn: Turn | undefined;
  private isAwaitingTurn = false;
  /** A queue counts as declared until a message is returned. A missing exchange would close the channel. */
  private declaration: 'needed' | 'underWay' | 'done';
  private exchange: string;
  /** After a forbidden routing key, which closes the channel under any other message on it. */
  private sendsOneByOne = false;
  private lastProgress = performance.now();

  constructor(
    private readonly channels: PublishChannels,
    private readonly destination: Destination | ForeignDestination,
    private readonly queueType: QueueType,
    private readonly warn: (reason: string) => void,
    /** Messages that found their queue missing wait for it before they go again. */
    private readonly afterDeclaring: () => Promise<unknown>,
  ) {
    this.declaration = destination.kind === 'queue' ? 'done' : 'needed';
    if (destination.kind === 'foreign') this.exchange = destination.exchange;
    else this.exchange = destination.kind === 'queue' ? '' : destination.name;
  }

  get needsDeclaring(): boolean {
    return this.declaration === 'needed';
  }

  get isIdle(): boolean {
    return this.unsettled.size === 0;
  }

  /** The time since the broker last answered, or since there was something to answer. */
  get quietMs(): number {
    return performance.now() - this.lastProgress;
  }

  send(content: Buffer, options: Options.Publish, settled: Settled, key = options.type ?? ''): void {
    if (this.heldBytes > MAX_HELD_BYTES) {
      this.warn('too many messages are waiting for a confirm');
      process.nextTick(settled, false);
      return;
    }
    const { exchange } = this;
    const routingKey = this.destination.kind === 'queue' ? this.destination.name : key;
    const sentAt = performance.now();
    const message = { exchange, routingKey, content, options, settled, wasReturned: false, sentAt, turn: undefined };
    this.unsettled.add(message);
    this.heldBytes += content.length + OVERHEAD_BYTES;
    // While others wait for a channel, nothing is added to the turn, so that it comes to an end.
    if (this.turn?.isSingle === false && this.waiting.size === 0 && this.channels.pool.waiting === 0)
      this.publish(message, this.turn);
    else this.enqueue(message);
  }

  /** Never rejects. */
  async declare(): Promise<void> {
    if (this.declaration === 'underWay') return;
    this.declaration = 'underWay';
    let failure = '';
    try {
      for (const step of preparationsOf(this.channels.model, this.destination, this.queueType)) {
        failure = step.failure;
        await step.run();
      }
      if (this.destination.kind === 'queue') await this.afterDeclaring();
      this.declaration = 'done';
      this.refusal = undefined;
      this.askForTurn();
    } catch (error) {
      this.declaration = this.destination.kind === 'queue' ? 'done' : 'needed';
      this.refuseWaiting(failure, error as AmqpError);
    }
  }

  /**
   * Gives up on messages that the broker has not confirmed in time, with `refusal` as the reason. A backlog that is
   * still being confirmed gets six times as long, since giving up means sending it all again.
   */
  checkProgress(timeoutMs: number, refusal: string | undefined): void {
    const [oldest] = this.unsettled;
    if (!oldest) return;
    const isUnanswered = this.unsettled.size > this.waiting.size && this.quietMs > timeoutMs;
    if (isUnanswered || performance.now() - oldest.sentAt > 6 * timeoutMs) this.failAll(refusal);
    // Queues that have stopped confirming must not keep all the channels.
    else if (this.channels.pool.waiting > 0 && this.quietMs > timeoutMs / 20) this.endTurn();
  }

  failAll(refusal?: string): void {
    // Messages that have only waited, as behind thousands of declarations, have not been refused.
    const wasTried = this.unsettled.size > this.waiting.size;
    for (const message of [...this.unsettled]) {
      if (message.turn) this.channels.pool.retire(message.turn.channel);
      this.settle(message, false, wasTried ? refusal : undefined);
    }
    this.endTurn();
  }

  private enqueue(message: Pending): void {
    this.waiting.add(message);
    this.askForTurn();
  }

  private askForTurn(): void {
    if (this.turn || this.isAwaitingTurn || this.waiting.size === 0) return;
    if (this.declaration !== 'done') return void this.declare();
    this.isAwaitingTurn = true;
    this.channels.pool
      .use((channel) => new Promise<void>((giveBack) => this.takeTurn(channel, giveBack)))
      .catch((error) => {
        this.isAwaitingTurn = false;
        this.refuseWaiting('no channel could be opened', error);
      });
  }

  private takeTurn(channel: ConfirmChannel, giveBack: () => void): void {
    const turn = { channel, unconfirmed: 0, hasAcks: false, hasNacks: false, isSingle: this.sendsOneByOne, giveBack };
    this.turn = turn;
    this.isAwaitingTurn = false;
    const now = performance.now();
    if (this.unsettled.size === this.waiting.size) this.lastProgress = now;
    if (this.declaration === 'done') {
      for (const message of this.waiting) {
        if (turn.unconfirmed === (turn.isSingle ? 1 : MAX_PUBLISHED_AT_ONCE)) break;
        this.waiting.delete(message);
        message.sentAt = now;
        this.publish(message, turn);
      }
    }
    if (turn.unconfirmed === 0) this.endTurn();
  }

  private endTurn(): void {
    const { turn } = this;
    if (!turn) return;
    this.turn = undefined;
    // On RabbitMQ 3.10, if a quorum queue's leader is down when a channel first publishes to it, the queue nacks that
    // channel's messages until the node is back. A new channel works.
    if (turn.hasNacks && !turn.hasAcks) this.channels.pool.retire(turn.channel);
    turn.giveBack();
    this.askForTurn();
  }

  private publish(message: Pending, turn: Turn): void {
    try {
      const tooLarge = this.sizeRefusalOf(message);
      if (tooLarge) throw new Error(tooLarge);
      this.channels.publish(turn.channel, message, (answer, error) => {
        message.turn = undefined;
        if (this.unsettled.has(message)) this.answered(message, turn, answer, error);
        if (--turn.unconfirmed === 0 && turn === this.turn) this.endTurn();
      });
      message.turn = turn;
      turn.unconfirmed += 1;
    } catch (error) {
      const { name, message: reason } = error as Error;
      // amqplib's name for the use of a channel that has closed.
      process.nextTick(() => this.settle(message, false, name === 'IllegalOperationError' ? undefined : reason));
    }
  }

  private answered(message: Pending, turn: Turn, answer: Answer, error: AmqpError | undefined): void {
    this.lastProgress = performance.now();
    if (answer === 'ack') {
      turn.hasAcks = true;
      this.refusal = undefined;
      this.settle(message, true);
    } else if (answer === 'nack') {
      turn.hasNacks = true;
      this.settle(message, false, 'the queue refused it with a nack: it is full, or its node is down', true);
    } else if (error && isTopicRefusal(error) && this.destination.kind === 'foreign') {
      this.sendsOneByOne = true;
      this.settle(message, false, turn.isSingle ? 'the topic permissions forbid its routing key' : undefined, true);
    } else if (answer === 'closed') {
      // After its turn, the error is another destination's.
      this.settle(message, false, error && turn === this.turn ? this.refusalIn(error, message) : undefined);
    } else if (this.destination.kind === 'foreign') {
      const refusal = this.exchange
        ? 'no queue is bound to the exchange for its routing key'
        : 'the queue does not exist, and is left to its service to declare';
      this.settle(message, false, refusal, true);
    } else if (message.wasReturned) {
      this.settle(message, false, 'the queue is still missing after it was declared');
    } else {
      message.wasReturned = true;
      this.waiting.add(message);
      void this.declare();
    }
  }

  /** What the error that closed the channel says about one of the messages that were on it. */
  private refusalIn(error: AmqpError, message: Pending): string | undefined {
    if (sizeLimitIn(error)) return this.sizeRefusalOf(message);
    // A consumer with the least rights may not use the default exchange, and parks through the parked queue's own.
    if (error.code === ACCESS_REFUSED) this.exchange ||= exchangeFor(this.destination.name) ?? '';
    if (error.code === NOT_FOUND && this.declaration === 'done') this.declaration = 'needed';
    else if (error.code !== NOT_FOUND) this.refusal = reasonOf(error);
    return reasonOf(error);
  }

  private sizeRefusalOf({ content: { length }, options }: Pending): string | undefined {
    const { maxBodyBytes, model } = this.channels;
    if (length > maxBodyBytes) return `it has ${length} bytes, and the broker's max_message_size is ${maxBodyBytes}`;
    const frameMax = frameMaxOf(model);
    return fitsInFrame(options, frameMax)
      ? undefined
      : `its headers do not fit in the connection's frame_max of ${frameMax} bytes`;
  }

  private refuseWaiting(what: string, error: Error): void {
    if (this.channels.isClosed) return;
    const refusal = `${what}: ${reasonOf(error)}`;
    this.refusal = refusal;
    this.warn(refusal);
    for (const message of [...this.waiting]) this.settle(message, false, refusal);
  }

  private settle(message: Pending, delivered: boolean, refusal?: string, isForItsKey = false): void {
    if (!this.unsettled.delete(message)) return;
    this.waiting.delete(message);
    this.heldBytes -= message.content.length + OVERHEAD_BYTES;
    if (refusal) this.warn(refusal);
    const outcome: PublishOutcome = refusal ? { refusal } : {};
    if (refusal && this.sizeRefusalOf(message)) outcome.isTooLarge = true;
    if (isForItsKey && this.destination.kind === 'foreign') outcome.isForItsKey = true;
    if (delivered && message.wasReturned) outcome.wasQueueMissing = true;
    message.settled(delivered, outcome);
  }
}
