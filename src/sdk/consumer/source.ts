/** What a consumer needs of RabbitMQ, or of polling. */
import type { Message } from '../../api/answers.ts';

/** One delivery of a message. */
export interface AckHandle {
  redelivered: boolean;
  /** Absent where messages are polled. */
  headers?: Record<string, unknown> | undefined;
  ack(): void;
  /** Absent where a message cannot be returned early. */
  giveBack?(): void;
  /** Sets aside a message that no report can answer. */
  park(reason: string): unknown;
}

export interface Source {
  /** Whether word of cancelled tasks arrives by itself just now. */
  readonly hearsCancellations: boolean;
  /** Why no tasks can arrive, if that is so. */
  problems(): string[];
  /** Takes no more messages. Those in hand can still be acknowledged. */
  stop(): Promise<void>;
  close(): Promise<void>;
}

/** Where a source puts what it gets. */
export interface Sink {
  take(queue: string, message: Message, ackHandle: AckHandle): void;
  /** These tasks, or any that are running, may no longer be wanted. */
  doubt(taskIds?: string[]): void;
  /** Resolves to the number of idle handlers, once there is one or the consumer is stopping. */
  room(): Promise<number>;
}
