export interface Outgoing {
  queue: string;
  body: string;
  messageId: string;
  type: string | undefined;
  headers: Record<string, string | number | boolean>;
  /** For an exchange that is not Shiftline's. `queue` then only names the messages that share a channel. */
  via?: { exchange: string; routingKey: string };
  /** For a service that knows nothing of Shiftline. `answeredIn` is the format of its answer, if it is asked for one. */
  foreign?: { correlationId: string; answeredIn: string | undefined };
  contentType?: string;
  contentEncoding?: string;
}

/** A queue or an exchange that Shiftline declares if it is missing. On an exchange, a message's `type` is its routing key. */
export interface Destination {
  kind: 'queue' | 'fanout' | 'topic';
  name: string;
}

/** A queue or an exchange that is someone else's to declare, since only they know its arguments. */
export interface ForeignDestination {
  kind: 'foreign';
  name: string;
  /** Empty for the queue `name`. */
  exchange: string;
  /** Declared before any message goes out: an answer to a missing queue would vanish. */
  answerQueue: string | undefined;
}

export interface Delivery {
  body: Buffer;
  messageId: string | undefined;
  correlationId: string | undefined;
  /** As it was first published, even if this is a copy. */
  routingKey: string;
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
  /** The refusal is for its routing key, so messages with other keys may pass. */
  isForItsKey?: boolean;
  /** Its queue was missing, and was declared for it. */
  wasQueueMissing?: boolean;
}
