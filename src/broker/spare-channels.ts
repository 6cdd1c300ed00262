/** RabbitMQ refuses a request by closing its channel, so requests that may be refused have channels of their own. */

import type { Channel, ChannelModel } from 'amqplib';
import { within } from '../common/time/within.ts';
import { ChannelPool } from './channel-pool.ts';
import { channelMaxOf } from './connection.ts';

const MAX_SPARE_CHANNELS = 8;
/** Bounds memory while the broker answers nothing. */
const MAX_WAITING = 20_000;

export type Request<T> = (channel: Channel) => Promise<T>;

const pools = new WeakMap<ChannelModel, ChannelPool<Channel>>();

/** A quarter of what the connection allows, which leaves the rest for messages. */
export function spareChannelCount(model: ChannelModel): number {
  return Math.min(MAX_SPARE_CHANNELS, Math.ceil(channelMaxOf(model) / 4));
}

/** Waits for a channel, and for the answer, as long as the connection lasts. */
export async function onSpareChannel<T>(model: ChannelModel, request: Request<T>): Promise<T> {
  const pool = pools.get(model) ?? new ChannelPool(spareChannelCount(model), () => model.createChannel());
  pools.set(model, pool);
  if (pool.waiting >= MAX_WAITING) throw new Error('Too many requests are waiting for RabbitMQ.');
  return pool.use(request);
}

/** The same with a time limit. A request that is still waiting for a channel by then is never made. */
export async function askWithin<T>(ms: number, model: ChannelModel | undefined, request: Request<T>): Promise<T> {
  if (!model) throw new Error('RabbitMQ is unreachable.');
  let isLate = false;
  const answer = onSpareChannel(model, async (channel) => (isLate ? undefined : request(channel)));
  isLate = !(await within(ms, Promise.allSettled([answer])));
  if (isLate) throw new Error('RabbitMQ did not answer in time.');
  return answer as Promise<T>;
}
