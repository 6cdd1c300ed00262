/** Hands tasks to consumers that poll. A queue's pollers take turns, so many idle ones cost what one does. */

import { LRUCache } from 'lru-cache';
import { MINUTE_MS } from '../common/units.ts';
import type { Task } from '../engine/model.ts';
import type { Database } from '../store/database/index.ts';
import { setSendAt, takeUnsent } from '../store/outboxes/tasks.ts';
import { polledMessage } from './encode.ts';
import { type SendTracer, unsampledTrace } from './tracing.ts';

/** For leases that run out, and news from other replicas that was missed. */
const RECHECK_MS = 250;
const LATELY_MS = MINUTE_MS;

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

interface Line {
  pollers: Set<Poller>;
  isServing: boolean;
  /** Something may have arrived since the last look began. */
  mustLook: boolean;
}

export class Pollers {
  private readonly lines = new Map<string, Line>();
  private readonly recheck = setInterval(() => this.wakeAll(), RECHECK_MS);
  private readonly latelyPolled = new LRUCache<string, true>({ max: 10_000, ttl: LATELY_MS });
  private isStopping = false;

  constructor(
    private readonly database: Database,
    private readonly tracing: SendTracer | undefined,
  ) {}

  poll({ queueName, max, waitMs, leaseMs }: PollOptions, signal?: AbortSignal): Promise<string[]> {
    const line = this.lines.get(queueName) ?? { pollers: new Set(), isServing: false, mustLook: false };
    this.lines.set(queueName, line);
    let timer: NodeJS.Timeout | undefined;
    return new Promise<string[]>((resolve, reject) => {
      const poller = { max, leaseMs, isTimeUp: waitMs === 0, signal, resolve, reject };
      line.pollers.add(poller);
      timer = setTimeout(() => {
        poller.isTimeUp = true;
        this.wake(queueName);
      }, waitMs);
      this.wake(queueName);
    }).finally(() => clearTimeout(timer));
  }

  isPolled(queueName: string): boolean {
    return this.lines.has(queueName) || this.latelyPolled.has(queueName);
  }

  wake(queueName: string): void {
    const line = this.lines.get(queueName);
    if (!line) return;
    line.mustLook = true;
    if (!line.isServing) void this.serve(queueName, line);
  }

  stop(): void {
    this.isStopping = true;
    clearInterval(this.recheck);
    this.wakeAll();
  }

  private wakeAll(): void {
    for (const queueName of this.lines.keys()) this.wake(queueName);
  }

  private async serve(queueName: string, line: Line): Promise<void> {
    line.isServing = true;
    try {
      while (line.mustLook) {
        line.mustLook = false;
        await this.handOut(queueName, line.pollers);
      }
    } catch (error) {
      for (const poller of line.pollers) poller.reject(error);
      line.pollers.clear();
    }
    line.isServing = false;
    this.latelyPolled.set(queueName, true);
    if (line.pollers.size === 0) this.lines.delete(queueName);
  }

  private async handOut(queueName: string, pollers: Set<Poller>): Promise<void> {
    let isEmpty = false;
    for (const poller of [...pollers]) {
      const { max, leaseMs, signal } = poller;
      const request = { queueName, max, leaseMs, now: this.database.now() };
      const tasks: Task[] = isEmpty || signal?.aborted ? [] : await takeUnsent(this.database, request);
      // Nobody would get them, so they need not wait out a lease.
      if (signal?.aborted) await setSendAt(this.database, tasks, request.now);
      else isEmpty ||= tasks.length === 0;
      if (tasks.length === 0 && !poller.isTimeUp && !signal?.aborted && !this.isStopping) continue;
      pollers.delete(poller);
      poller.resolve(tasks.map((task) => this.messageOf(task)));
    }
  }

  private messageOf(task: Task): string {
    const span = this.tracing?.send(task, 'shiftline');
    span?.end(true);
    const trace = span?.trace ?? task.trace ?? (this.tracing && unsampledTrace(task));
    return polledMessage(task, trace);
  }
}
