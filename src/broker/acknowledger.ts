import type { Channel, Message } from 'amqplib';

/** Collects one channel's acknowledgements until the end of the tick, and sends them in as few frames as is safe. */
export class Acknowledger {
  /** In order of delivery. */
  private readonly unacknowledged = new Set<Message>();
  /** Those of them that the next flush acknowledges. */
  private readonly finished = new Set<Message>();
  private onEmpty: (() => void) | undefined;

  constructor(readonly channel: Channel) {}

  get isEmpty(): boolean {
    return this.unacknowledged.size === 0;
  }

  track(message: Message): void {
    this.unacknowledged.add(message);
  }

  /** A second call for a message is ignored, since the broker would answer it by closing the channel. */
  ack(message: Message): void {
    if (!this.unacknowledged.has(message)) return;
    if (this.finished.size === 0) process.nextTick(() => this.flush());
    this.finished.add(message);
  }

  requeue(message: Message): void {
    if (this.finished.has(message) || !this.unacknowledged.delete(message)) return;
    this.send('nack', message);
    this.flush();
  }

  /** Calls `listener` when nothing is left to acknowledge. */
  whenEmpty(listener: () => void): void {
    this.onEmpty = listener;
    this.flush();
  }

  flush(): void {
    // One frame can acknowledge a message and all before it, so it must stop before the first unfinished one.
    let lastInOrder: Message | undefined;
    for (const message of this.unacknowledged) {
      if (!this.finished.delete(message)) break;
      this.unacknowledged.delete(message);
      lastInOrder = message;
    }
    if (lastInOrder) this.send('ack', lastInOrder, true);
    for (const message of this.finished) {
      this.unacknowledged.delete(message);
      this.send('ack', message);
    }
    this.finished.clear();
    if (this.isEmpty) this.onEmpty?.();
  }

  private send(method: 'ack' | 'nack', message: Message, allUpTo = false): void {
    try {
      this.channel[method](message, allUpTo);
    } catch {
      // The channel has closed, so the broker has put the message back on its queue.
    }
  }
}
