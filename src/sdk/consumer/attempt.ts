/** One attempt at a task, from its arrival to its acknowledgement: its abort signal and its heartbeats. */
import type { Message } from '../../api/answers.ts';
import type { Delivery } from '../../broker/types.ts';
import { TaskFailure } from './handler.ts';
import type { Worker } from './worker.ts';

/** Without cancellation notices from RabbitMQ, heartbeats must find a cancelled task, and well within a second. */
const FAST_HEARTBEAT_MS = 500;
/** With notices, an occasional heartbeat is still needed, because a notice can be missed. */
const SLOW_HEARTBEAT_MS = 10_000;
/** The first heartbeat restarts `timeout` and starts `runTimeout`. A task that is done sooner needs neither. */
const FIRST_HEARTBEAT_MS = 10;
const HEARTBEATS_PER_TIMEOUT = 3;

/** Settles one delivery of a message. A polled message has no headers, and cannot be given back. */
export type AckHandle = Pick<Delivery, 'redelivered' | 'ack' | 'park'> & Partial<Delivery>;

export class Attempt {
  /** There are several if the message was delivered again, as it is after a lost connection. */
  readonly ackHandles: AckHandle[] = [];
  abortCode: 'STALE_TASK' | 'SHUTDOWN' | undefined;
  private controller: AbortController | undefined;
  /** Set while heartbeats are being sent. */
  private timer: NodeJS.Timeout | undefined;
  private runEndsAt = Infinity;

  constructor(
    readonly queue: string,
    readonly message: Message,
    private readonly worker: Pick<Worker, 'reporter' | 'receivesCancellations'>,
  ) {}

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  abort(code: NonNullable<Attempt['abortCode']>): void {
    this.stopHeartbeats();
    this.abortCode ??= code;
    this.controller ??= new AbortController();
    const reason = code === 'SHUTDOWN' ? 'The consumer is shutting down.' : 'The task is no longer wanted.';
    this.controller.abort(new TaskFailure(reason, { code }));
  }

  /** Renews a polled task's lease while it waits for a free slot, unless a heartbeat would start its `runTimeout`. */
  keepLease(): void {
    if (this.message.runTimeoutMs === undefined) this.scheduleHeartbeat(FAST_HEARTBEAT_MS);
  }

  startHeartbeats(): void {
    const { timeoutMs, runTimeoutMs } = this.message;
    if (runTimeoutMs !== undefined) this.runEndsAt = performance.now() + runTimeoutMs;
    // Even with no timeout the first one comes early, in case the task was cancelled while its message was queued.
    this.scheduleHeartbeat((timeoutMs ?? runTimeoutMs) === undefined ? FAST_HEARTBEAT_MS : FIRST_HEARTBEAT_MS);
  }

  stopHeartbeats(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  /** Asks the service at once whether the task is still wanted. */
  heartbeatNow(): void {
    if (this.timer) this.scheduleHeartbeat(0);
  }

  private scheduleHeartbeat(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.heartbeat(), ms);
  }

  private async heartbeat(): Promise<void> {
    const { timer } = this;
    const sentAt = performance.now();
    const isStale = await this.worker.reporter.isStale(this.message);
    if (isStale && this.timer) return this.abort('STALE_TASK');
    // Heartbeats were stopped or rescheduled meanwhile.
    if (this.timer !== timer) return;
    const intervalMs = Math.min(
      this.worker.receivesCancellations ? SLOW_HEARTBEAT_MS : FAST_HEARTBEAT_MS,
      (this.message.timeoutMs ?? Infinity) / HEARTBEATS_PER_TIMEOUT,
      Math.max(this.runEndsAt - sentAt, FAST_HEARTBEAT_MS),
    );
    this.scheduleHeartbeat(Math.max(FIRST_HEARTBEAT_MS, Math.round(sentAt + intervalMs - performance.now())));
  }
}
