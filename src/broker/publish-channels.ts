import { createHash } from 'node:crypto';
import type { ChannelModel, ConfirmChannel, Message, Options } from 'amqplib';
import { ChannelPool } from './channel-pool.ts';
import { channelMaxOf } from './connection.ts';
import { type AmqpError, sizeLimitIn } from './refusals.ts';
import { withSharedHeaders } from './shared-headers.ts';
import { spareChannelCount } from './spare-channels.ts';

const MAX_PUBLISH_CHANNELS = 32;

export interface Publication {
  exchange: string;
  routingKey: string;
  content: Buffer;
  options: Options.Publish;
}

export type Answer = 'ack' | 'nack' | 'returned' | 'closed';
/** `closed` comes with the broker's error, unless the channel was given up or the connection was lost. */
type Answered = (answer: Answer, error?: AmqpError) => void;

interface ChannelState {
  /** RabbitMQ confirms a message even after returning it, so returns are counted here until their confirms arrive. */
  returned: Map<string, number>;
  isClosed: boolean;
  error?: AmqpError;
}

/** The confirm channels of one connection. */
export class PublishChannels {
  readonly pool: ChannelPool<ConfirmChannel>;
  /** Learnt from the broker's error, so that no message closes another channel for its size. */
  maxBodyBytes = Number.POSITIVE_INFINITY;
  /** The connection has ended. */
  isClosed = false;
  private readonly states = new WeakMap<ConfirmChannel, ChannelState>();

  constructor(readonly model: ChannelModel) {
    const size = Math.min(MAX_PUBLISH_CHANNELS, channelMaxOf(model) - spareChannelCount(model));
    this.pool = new ChannelPool(Math.max(1, size), () => this.open());
    model.once('close', () => {
      this.isClosed = true;
    });
  }

  /** Throws if the message cannot be encoded. */
  publish(channel: ConfirmChannel, publication: Publication, answered: Answered): void {
    const { exchange, routingKey, content, options } = publication;
    const state = this.states.get(channel) as ChannelState;
    channel.publish(exchange, routingKey, content, withSharedHeaders(options), (nack) => {
      if (state.isClosed) answered('closed', state.error);
      else if (state.returned.size > 0 && takeReturn(state.returned, publication)) answered('returned');
      else answered(nack ? 'nack' : 'ack');
    });
  }

  private async open(): Promise<ConfirmChannel> {
    const channel = await this.model.createConfirmChannel();
    const state: ChannelState = { returned: new Map(), isClosed: false };
    this.states.set(channel, state);
    channel.on('error', (error: AmqpError) => {
      state.error = error;
      this.maxBodyBytes = sizeLimitIn(error) ?? this.maxBodyBytes;
    });
    // Runs before amqplib's own listener, which reports every unconfirmed message as if its queue had refused it.
    channel.prependListener('close', () => {
      state.isClosed = true;
    });
    channel.on('return', ({ fields, content, properties }: Message) => {
      const key = returnKey(fields.routingKey, properties.messageId, content);
      state.returned.set(key, (state.returned.get(key) ?? 0) + 1);
    });
    return channel;
  }
}

function takeReturn(returned: Map<string, number>, { routingKey, options, content }: Publication): boolean {
  const key = returnKey(routingKey, options.messageId, content);
  const count = returned.get(key) ?? 0;
  if (count > 1) returned.set(key, count - 1);
  else returned.delete(key);
  return count > 0;
}

/** Matches a return to its message. Returns have no delivery tag, and parked messages may share an id or lack one. */
function returnKey(routingKey: string, messageId: string | undefined, content: Buffer): string {
  return `${routingKey} ${messageId} ${createHash('sha1').update(content).digest('base64')}`;
}
