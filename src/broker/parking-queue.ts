/**
 * Lists, replays and discards parked messages. AMQP cannot browse a queue, so each of these takes the messages without
 * acknowledging them, on a connection of its own. However that ends, RabbitMQ puts back all that were not removed.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ChannelModel, Options } from 'amqplib';
import { Refusal } from '../common/model/errors.ts';
import { Semaphore } from '../common/semaphore.ts';
import { SECOND_MS } from '../common/time/units.ts';
import { within } from '../common/time/within.ts';
import { Connection } from './connection.ts';
import { copyOf } from './copy.ts';
import { PARKED_QUEUE } from './names.ts';
import { type ParkedMessage, readParked, replayOptions } from './parking-format.ts';
import type { Publisher } from './publisher.ts';
import { ACCESS_REFUSED, type AmqpError, NOT_FOUND, RESOURCE_LOCKED, reasonOf } from './refusals.ts';
import { needsRenewal } from './renewal.ts';
import { onSpareChannel } from './spare-channels.ts';

/** Two passes at once would each miss what the other holds. Only one connection can have this exclusive queue. */
const LOCK_QUEUE = `${PARKED_QUEUE}.lock`;
const LOCK_RETRY_MS = 100;
/** For the wait for a turn, and again for the pass. Together they stay below the client's timeout. */
const MAX_MS = 10 * SECOND_MS;
const MAX_MESSAGES = 10_000;

/** `stop` keeps the message, and ends the pass. */
export type Visitor = (message: ParkedMessage) => Promise<'keep' | 'remove' | 'stop'>;

const unavailable = (cause: string) => new Refusal('UNAVAILABLE', `Parked messages are out of reach: ${cause}.`);

export class ParkedQueue {
  private readonly turns = new Semaphore(1);

  constructor(
    private readonly urls: URL[],
    private readonly publisher: Publisher,
  ) {}

  /** Passes over the queue from its front. Resolves to how many messages lay beyond the limits of one pass. */
  visit(visitor: Visitor): Promise<number> {
    const startBy = performance.now() + MAX_MS;
    return this.turns.run(async () => {
      // A message that could not be renewed would come nearer to its queue's delivery limit with each pass.
      if (!this.publisher.canPublish) throw unavailable('RabbitMQ is unreachable, or has blocked publishing');
      let connection: Connection | undefined;
      try {
        const model = await new Promise<ChannelModel>((resolve, reject) => {
          const opened = async (given: ChannelModel) => resolve(given);
          const lost = (reason: string) => reject(new Error(reason));
          connection = new Connection({ urls: this.urls, name: 'shiftline parked', opened, lost });
        });
        await lock(model, startBy);
        return await onSpareChannel(model, (channel) => this.pass(channel, visitor));
      } catch (error) {
        const { code, message } = error as AmqpError;
        if (code === NOT_FOUND && /no queue/.test(message)) return 0;
        throw error instanceof Refusal ? error : unavailable(reasonOf(error as Error));
      } finally {
        await connection?.close();
      }
    });
  }

  /** Sends the original to the queue that it came from. Resolves to why it cannot go there, if that is so. */
  async replay(message: ParkedMessage): Promise<string | undefined> {
    if (message.queueName === null) return 'it does not say which queue it came from';
    return this.send(message.queueName, message.body, replayOptions(message));
  }

  private async pass(channel: Channel, visitor: Visitor): Promise<number> {
    const endsAt = performance.now() + MAX_MS;
    const seen = new Map<string, number>();
    // It counts only those that were there at the start, so a message that is parked again is not met again.
    let unread = Infinity;
    for (let count = 0; unread > 0 && count < MAX_MESSAGES && performance.now() < endsAt; count++) {
      const message = await channel.get(PARKED_QUEUE);
      unread = message ? Math.min(unread - 1, message.fields.messageCount) : 0;
      if (!message) break;
      const outcome = await visitor(readParked(message, seen));
      if (outcome === 'remove') channel.ack(message);
      else if (needsRenewal(message.properties.headers)) {
        const refusal = await this.send(PARKED_QUEUE, message.content, { ...copyOf(message, {}), mandatory: true });
        if (refusal) throw unavailable(refusal);
        channel.ack(message);
      }
      if (outcome === 'stop') unread = 0;
    }
    // The answer to a later request shows that the messages are back, before the lock is given up.
    channel.nackAll();
    await within(MAX_MS, channel.checkQueue(PARKED_QUEUE));
    return unread;
  }

  private async send(queue: string, body: Buffer, options: Options.Publish): Promise<string | undefined> {
    const { delivered, refusal } = await this.publisher.send({ kind: 'queue', name: queue }, body, options);
    if (!delivered && !refusal) throw unavailable('RabbitMQ did not confirm a message');
    return refusal;
  }
}

async function lock(model: ChannelModel, startBy: number): Promise<void> {
  const options = { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } };
  for (; performance.now() < startBy; await sleep(LOCK_RETRY_MS)) {
    try {
      await onSpareChannel(model, (channel) => channel.assertQueue(LOCK_QUEUE, options));
      return;
    } catch (error) {
      const { code } = error as AmqpError;
      // Without the right to declare it, a pass may miss messages, but it loses none.
      if (code === ACCESS_REFUSED) return;
      if (code !== RESOURCE_LOCKED && code !== NOT_FOUND) throw error;
    }
  }
  throw unavailable('another request is still going through them');
}
