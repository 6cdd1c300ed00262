/** Hands tasks to consumers that poll. A queue's pollers are served in turn, so all its idle ones share one query. */

import { LRUCache } from 'lru-cache';
import { Semaphore } from '../common/semaphore.ts';
import { MINUTE_MS } from '../common/time/units.ts';
import type { Sendable, Task } from '../engine/model.ts';
import type { Database } from '../store/database/index.ts';
import { MAX_BYTES_AT_ONCE, setSendAt, takeUnsent } from '../store/outboxes/tasks.ts';
import { polledMessage } from './encode.ts';
import { type SendTracer, unsampledTrace } from './tracing.ts';

/** How often waiting pollers look for tasks whose lease has run out, or whose notification was lost. */
const RECHECK_MS = 250;
const RECENTLY_MS = MINUTE_MS;
/** Across all queues. */
const MAX_READS_AT_ONCE = 3;

export type PollOptions = { queueName: string; max: number; waitMs: number; leaseMs: number };

interface Poller {
  max: number;
  leaseMs: number;
  /** Its wait is over: the next look is its last. */
  isTimeUp: boolean;
  signal: AbortSignal | undefined;
  resolve(messages: string[]): void;
  reject(error: unknown): void;
}

interface QueuePollers {
  pollers: Set<Poller>;
  isServing: boolean;
  /** Something may have arrived since the last look began. */
  mustLook: boolean;
}

export class Pollers {
  private readonly byQueue = new Map<string, QueuePollers>();
  private readonly recheck = setInterval(() => this.wakeAll(), RECHECK_MS);
  private readonly recentlyPolled = new LRUCache<string, true>({ max: 10_000, ttl: RECENTLY_MS });
  private readonly reading = new Semaphore(MAX_READS_AT_ONCE);
  private isStopping = false;

  constructor(
    private readonly database: Database,
    private readonly tracing: SendTracer | undefined,
    /** The size of the largest answer that the replica can hold now. */
    private readonly maxAnswerBytes: () => number,
  ) {}

  /** If `signal` aborts, also after the messages were given, their tasks go to the next poller. */
  poll({ queueName, max, waitMs, leaseMs }: PollOptions, signal?: AbortSignal): Promise<string[]> {
    const queue = this.byQueue.get(queueName) ?? { pollers: new Set(), isServing: false, mustLook: false };
    this.byQueue.set(queueName, queue);
    let timer: NodeJS.Timeout | undefined;
    return new Promise<string[]>((resolve, reject) => {
      const poller = { max, leaseMs, isTimeUp: waitMs === 0, signal, resolve, reject };
      queue.pollers.add(poller);
      timer = setTimeout(() => {
        poller.isTimeUp = true;
        this.wake(queueName);
      }, waitMs);
      this.wake(queueName);
    }).finally(() => clearTimeout(timer));
  }

  isPolled(queueName: string): boolean {
    return this.byQueue.has(queueName) || this.recentlyPolled.has(queueName);
  }

  wake(queueName: string): void {
    const queue = this.byQueue.get(queueName);
    if (!queue) return;
    queue.mustLook = true;
    if (!queue.isServing) void this.serve(queueName, queue);
  }

  stop(): void {
    this.isStopping = true;
    clearInterval(this.recheck);
    this.wakeAll();
  }

  private wakeAll(): void {
    for (const queueName of this.byQueue.keys()) this.wake(queueName);
  }

  private async serve(queueName: string, queue: QueuePollers): Promise<void> {
    queue.isServing = true;
    try {
      while (queue.mustLook) {
        queue.mustLook = false;
        await this.handOut(queueName, queue.pollers);
      }
    } catch (error) {
      for (const poller of queue.pollers) poller.reject(error);
      queue.pollers.clear();
    }
    queue.isServing = false;
    this.recentlyPolled.set(queueName, true);
    if (queue.pollers.size === 0) this.byQueue.delete(queueName);
  }

  private async handOut(queueName: string, pollers: Set<Poller>): Promise<void> {
    let isEmpty = false;
    for (const poller of [...pollers]) {
      const { signal } = poller;
      const messages: string[] =
        isEmpty || signal?.aborted ? [] : await this.reading.run(() => this.take(queueName, poller));
      if (!signal?.aborted) isEmpty ||= messages.length === 0;
      if (messages.length === 0 && !poller.isTimeUp && !signal?.aborted && !this.isStopping) continue;
      pollers.delete(poller);
      poller.resolve(messages);
    }
  }

  private async take(queueName: string, { max, leaseMs, signal }: Poller): Promise<string[]> {
    const [now, room] = [this.database.now(), this.maxAnswerBytes()];
    // A read ends with the message that passes `maxBytes`, so each gets half of the room.
    const size =
      room === Infinity ? { maxBytes: MAX_BYTES_AT_ONCE } : { maxBytes: room / 2, maxMessageBytes: room / 2 };
    const tasks = await takeUnsent(this.database, { queueName, max, leaseMs, isPoll: true, now, ...size });
    if (tasks.length === 0) return [];
    const attempts = tasks.map(({ id, attempt }) => ({ id, attempt }));
    if (!signal?.aborted) {
      signal?.addEventListener('abort', this.leaseEnder(queueName, attempts, now + leaseMs), { once: true });
      return tasks.map((task) => this.messageOf(task));
    }
    await this.leaseEnder(queueName, attempts, now + leaseMs)();
    return [];
  }

  /** Returns the function that gives tasks back. If that fails, their leases run out by themselves. */
  private leaseEnder(queueName: string, attempts: Pick<Task, 'id' | 'attempt'>[], leasedUntil: number) {
    return async () => {
      const now = this.database.now();
      // After that time, another poller may have them.
      if (now < leasedUntil) await setSendAt(this.database, attempts, now).catch(() => {});
      this.wake(queueName);
    };
  }

  private messageOf(task: Sendable): string {
    const span = this.tracing?.send(task, 'shiftline');
    span?.end(true);
    const trace = span?.trace ?? task.trace ?? (this.tracing && unsampledTrace(task));
    return polledMessage(task, trace);
  }
}
