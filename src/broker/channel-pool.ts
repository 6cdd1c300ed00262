import type { Channel } from 'amqplib';
import { Semaphore } from '../common/semaphore.ts';
import { whenNumberIsFree } from './connection.ts';

interface Slot<C> {
  channel?: C;
  /** Settles once that channel has closed, and another may take its place. */
  vacated?: Promise<unknown>;
}

/** A fixed number of channels, each opened when first needed, used by one caller at a time, and replaced if it closes. */
export class ChannelPool<C extends Channel> {
  private readonly turns: Semaphore;
  /** The last is used first, so that a light load opens few channels. */
  private readonly free: Slot<C>[];
  private readonly unusable = new WeakSet<C>();

  constructor(
    size: number,
    private readonly open: () => Promise<C>,
  ) {
    this.turns = new Semaphore(size);
    this.free = Array.from({ length: size }, () => ({}));
  }

  /** The callers that have no channel yet. */
  get waiting(): number {
    return this.turns.waiting;
  }

  use<T>(work: (channel: C) => Promise<T>): Promise<T> {
    return this.turns.run(async () => {
      const slot = this.free.pop() as Slot<C>;
      try {
        return await work(this.usableIn(slot) ?? (await this.refill(slot)));
      } finally {
        this.putBack(slot);
      }
    });
  }

  /** Closes a channel as soon as nobody is using it. */
  retire(channel: C): void {
    this.unusable.add(channel);
    const index = this.free.findIndex((slot) => slot.channel === channel);
    if (index >= 0) this.putBack(this.free.splice(index, 1)[0] as Slot<C>);
  }

  private usableIn({ channel }: Slot<C>): C | undefined {
    return channel && !this.unusable.has(channel) ? channel : undefined;
  }

  private async refill(slot: Slot<C>): Promise<C> {
    await slot.vacated;
    const channel = await this.open();
    channel.on('error', () => {}); // Whoever is using it hears of that too.
    channel.on('close', () => this.unusable.add(channel));
    slot.channel = channel;
    slot.vacated = whenNumberIsFree(channel);
    return channel;
  }

  private putBack(slot: Slot<C>): void {
    if (this.usableIn(slot)) {
      this.free.push(slot);
    } else {
      slot.channel?.close().catch(() => {});
      this.free.unshift(slot);
    }
  }
}
