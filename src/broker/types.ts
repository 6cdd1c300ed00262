export interface Outgoing {
  queue: string;
  body: string;
  messageId: string;
  type: string;
  headers: Record<string, string | boolean>;
}

/** A queue, or an exchange. On an exchange, each message's `type` is its routing key. */
export interface Destination {
  kind: 'queue' | 'fanout' | 'topic';
  name: string;
}

export interface Delivery {
  body: Buffer;
  messageId: string | undefined;
  headers: Record<string, unknown> | undefined;
  contentEncoding: string | undefined;
  /** A consumer has had it before, and may have done its work. */
  redelivered: boolean;
  /** Puts it back on its queue, for another consumer. */
  requeue(): void;
  /** Does nothing if the channel was lost meanwhile: the message then comes again. */
  ack(): void;
  /**
   * Moves the message to the parked queue, and acknowledges it once that is confirmed. Never rejects: it keeps
   * trying until the channel is lost or the consumer stopped, which leaves the message on its own queue.
   */
  park(reason: string, addedHeaders?: Record<string, unknown>): Promise<void>;
  /**
   * Publishes a copy with further headers. While the broker cannot be reached, it tries again as `park` does, but at
   * most `maxTries` times in all.
   */
  copyTo(
    to: Destination,
    headers: Record<string, unknown>,
    maxTries?: number,
  ): Promise<'copied' | 'refused' | 'failed'>;
}

/** A message from the reply queue. */
export interface Reply extends Delivery {
  /** For a report of an unknown task. False if no other installation is left to try, so that it must be parked. */
  passOn(): Promise<boolean>;
}

/** Called once, and never synchronously: with true when the broker has the message, and false when it may not. */
export type Settled = (delivered: boolean, outcome?: PublishOutcome) => void;

export interface PublishOutcome {
  /** Why the broker will not take it, as a clause for people. Absent where only the connection was lost. */
  refusal?: string;
  /** The refusal is for its size, so other messages to its queue may pass. */
  isTooLarge?: boolean;
  /** Its queue was missing, and was declared for it. */
  wasQueueMissing?: boolean;
}
