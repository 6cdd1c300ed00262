/** RabbitMQ refuses a request by closing its channel, so requests that may be refused have channels of their own. */

import type { Channel, ChannelModel } from 'amqplib';
import { within } from '../common/time/within.ts';
import { ChannelPool } from './channel-pool.ts';
import { channelMaxOf } from './connection.ts';

const MAX_SPARE_CHANNELS = 8;
/** Bounds memory while the broker answers nothing. */
const MAX_UNANSWERED = 20_000;

export type Request<T> = (channel: Channel) => Promise<T>;

const byModel = new WeakMap<ChannelModel, SpareChannels>();

class SpareChannels {
  private readonly pool: ChannelPool<Channel>;
  /** The latest request about each queue. */
  private readonly latest = new Map<string, Promise<unknown>>();
  private unanswered = 0;

  constructor(model: ChannelModel) {
    this.pool = new ChannelPool(spareChannelCount(model), () => model.createChannel());
  }

  async run<T>(request: Request<T>, queue: string | undefined): Promise<T> {
    if (this.unanswered >= MAX_UNANSWERED) throw new Error('Too many requests are waiting for RabbitMQ.');
    const use = () => this.pool.use(request);
    const answer = (queue === undefined ? undefined : this.latest.get(queue))?.then(use, use) ?? use();
    if (queue !== undefined) this.latest.set(queue, answer);
    this.unanswered += 1;
    try {
      return await answer;
    } finally {
      this.unanswered -= 1;
      if (queue !== undefined && this.latest.get(queue) === answer) this.latest.delete(queue);
    }
  }
}

/** A quarter of what the connection allows, which leaves the rest for messages. */
export function spareChannelCount(model: ChannelModel): number {
  return Math.min(MAX_SPARE_CHANNELS, Math.ceil(channelMaxOf(model) / 4));
}

/**
 * Waits for a channel, and for the answer, as long as the connection lasts. Requests that name the same `queue` run one
 * after another, so that a queue which does not answer keeps only one channel.
 */
export function onSpareChannel<T>(model: ChannelModel, request: Request<T>, queue?: string): Promise<T> {
  const channels = byModel.get(model) ?? new SpareChannels(model);
  byModel.set(model, channels);
  return channels.run(request, queue);
}

/** The same with a time limit. A request that is still waiting for a channel by then is never made. */
export async function askWithin<T>(
  ms: number,
  model: ChannelModel | undefined,
  request: Request<T>,
  queue?: string,
): Promise<T> {
  if (!model) throw new Error('RabbitMQ is unreachable.');
  let isLate = false;
  const answer = onSpareChannel(model, async (channel) => (isLate ? undefined : request(channel)), queue);
  isLate = !(await within(ms, Promise.allSettled([answer])));
  if (isLate) throw new Error('RabbitMQ did not answer in time.');
  return answer as Promise<T>;
}
