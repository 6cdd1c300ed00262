export interface Outgoing {
  queue: string;
  body: string;
  messageId: string;
  type: string;
  headers: Record<string, string>;
}

export interface Delivery {
  body: Buffer;
  messageId: string | undefined;
  headers: Record<string, unknown> | undefined;
  /** A consumer has had it before, and may have done its work. */
  redelivered: boolean;
  /** Puts it back on its queue, for another consumer. */
  giveBack(): void;
  /** Does nothing if the channel was lost meanwhile: the message then comes again. */
  ack(): void;
  /**
   * Moves the message to the parked queue, and acknowledges it once that is confirmed. Never rejects: it keeps
   * trying until the channel is lost or the consumer stopped, which leaves the message on its own queue.
   */
  park(reason: string): Promise<void>;
}

export type QueueState = { messages: number; consumers: number } | 'missing' | 'unreachable';

export type Settled = (delivered: boolean) => void;

export interface Broker {
  /** Where the broker is, without a password. */
  description: string;
  /** Connected, and not blocked by an alarm. */
  readonly canPublish: boolean;
  /** Calls `listener` each time `canPublish` turns true. */
  onReady(listener: () => void): void;
  /**
   * Never throws, and calls `settled` once, later: with true when the queue has the message, and with false when
   * it may not have it.
   */
  publish(message: Outgoing, settled: Settled): void;
  /** Like `publish`, to the events exchange, with `type` as the routing key. No queue need be bound. */
  announce(message: Omit<Outgoing, 'queue'>, settled: Settled): void;
  /** Outlives lost connections and a deleted queue. After `stop`, deliveries in hand can still be acknowledged. */
  consume(queue: string, prefetch: number, handler: (delivery: Delivery) => void): { stop(): Promise<void> };
  /** Best effort, on a fanout exchange. */
  broadcast(exchange: string, body: string): void;
  inspect(queue: string): Promise<QueueState>;
  close(): Promise<void>;
}
