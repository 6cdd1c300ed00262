import type { Client, ClientOptions } from '../client/index.ts';
import type { Handlers, Logger, Middleware } from './handler.ts';

export interface ConsumerOptions extends Pick<ClientOptions, 'url' | 'apiKey'> {
  handlers: Handlers;
  /** Reports through this client, in place of one made from `url` and `apiKey`. */
  client?: Client | undefined;
  /** The broker, or its nodes with commas between. Default: `AMQP_URL`. With neither, or `null`, the consumer polls. */
  amqpUrl?: string | null | undefined;
  /** How to declare a missing queue. Default: `AMQP_QUEUE_TYPE`. */
  queueType?: 'quorum' | undefined;
  /** The most handlers that run at once, over all queues. Default: 256. */
  concurrency?: number | undefined;
  /**
   * The most unacknowledged messages that RabbitMQ hands over from each queue. Default: twice `concurrency`, but under
   * 1,000 for all queues together.
   */
  prefetch?: number | undefined;
  /** When polling: how soon the tasks of a consumer that has died go to another. Default: `"15s"`. */
  lease?: string | undefined;
  /** Around every handler; the first is outermost. */
  middleware?: readonly Middleware[] | undefined;
  /** Default: JSON lines on stderr. */
  logger?: Logger | undefined;
  /** Answers any GET on `port` with 200 or 503. Rewrites `file` each second while healthy, and removes it otherwise. */
  health?: { port?: number; host?: string; file?: string } | undefined;
  /** How long `stop` lets running handlers finish before it aborts them. Default: `"25s"`. */
  drainTimeout?: string | undefined;
  /** Whether SIGINT and SIGTERM call `stop`, and then exit unless the program listens for them too. Default: true. */
  handleSignals?: boolean | undefined;
}

export interface Health {
  healthy: boolean;
  /** What is wrong, in words. */
  problems: string[];
  /** Tasks taken and not yet acknowledged. */
  inHand: number;
}

export interface Consumer {
  health(): Health;
  /** Where the health check listens, if `health.port` was given. */
  readonly healthUrl: string | undefined;
  /** Takes no more tasks, finishes and reports those that are running, and disconnects. */
  stop(): Promise<void>;
}
