import type { Channel, Message } from 'amqplib';

/** Gathers the acknowledgements that one channel gets in a tick into as few frames as is safe. */
export class Acknowledger {
  readonly #channel: Channel;
  /** In order of delivery. */
  readonly #unacknowledged = new Set<Message>();
  readonly #finished = new Set<Message>();
  #onEmpty: (() => void) | undefined;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  expect(message: Message): void {
    this.#unacknowledged.add(message);
  }

  /** A repeat is ignored: the broker would answer it by closing the channel. */
  ack(message: Message): void {
    if (!this.#unacknowledged.has(message)) return;
    if (this.#finished.size === 0) process.nextTick(() => this.flush());
    this.#finished.add(message);
  }

  giveBack(message: Message): void {
    if (this.#finished.has(message) || !this.#unacknowledged.delete(message)) return;
    try {
      this.#channel.nack(message, false, true);
    } catch {
      // The channel has closed, which gives it back too.
    }
    this.flush();
  }

  /** Calls `listener` when nothing is left to acknowledge. */
  whenEmpty(listener: () => void): void {
    this.#onEmpty = listener;
    this.flush();
  }

  flush(): void {
    // "All up to this one" must stop short of the first message that is still being worked on.
    let lastOfRun: Message | undefined;
    for (const message of this.#unacknowledged) {
      if (!this.#finished.delete(message)) break;
      this.#unacknowledged.delete(message);
      lastOfRun = message;
    }
    if (lastOfRun) this.#send(lastOfRun, true);
    for (const message of this.#finished) {
      this.#unacknowledged.delete(message);
      this.#send(message, false);
    }
    this.#finished.clear();
    if (this.#unacknowledged.size === 0) this.#onEmpty?.();
  }

  #send(message: Message, allUpTo: boolean): void {
    try {
      this.#channel.ack(message, allUpTo);
    } catch {
      // The channel has closed, and the broker delivers the message again.
    }
  }
}
