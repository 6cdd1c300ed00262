/** One attempt at a task, from its arrival to its acknowledgement: its abort signal and its heartbeats. */
import type { Message } from '../../api/answers.ts';
import type { Delivery } from '../../broker/types.ts';
import type { RunState } from '../../common/model/statuses.ts';
import { randomToken } from '../../common/random.ts';
import { TaskFailure } from './handler.ts';
import type { Run } from './reporter.ts';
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

const waitingRun = (): Run => ({ id: randomToken(), state: 'waiting' });

export class Attempt {
  /** There are several if the message was delivered again, as it is after a lost connection. */
  readonly ackHandles: AckHandle[] = [];
  abortCode: 'STALE_TASK' | 'SHUTDOWN' | undefined;
  /** Set if the task may have run before. Resolves once the service has said what became of those runs. */
  checked: Promise<void> | undefined;
  unfinishedRuns: RunState[] = [];
  /** Its handler is over, and only its report is left. */
  isHandled = false;
  /** Set if this run is announced, so that the service learns of a crash in it. */
  private run: Run | undefined;
  private hasStarted = false;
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

  /** Asks the service about the task's earlier runs, and aborts if it must not run again. */
  async checkEarlierRuns(): Promise<void> {
    const count = this.ackHandles[0]?.headers?.['x-delivery-count'];
    const run = { ...waitingRun(), deliveries: typeof count === 'number' ? count : undefined };
    const { data, refusal } = (await this.worker.reporter.announce(this.message, run)) ?? {};
    if (refusal?.code === 'STALE_TASK') this.abort('STALE_TASK');
    // A task that must be claimed runs only once, so there is nothing to count.
    if (!data || this.message.mustClaim) return;
    this.unfinishedRuns = data.unfinishedRuns ?? [];
    this.run = waitingRun();
  }

  /** Whether the service must still be told of this run before it starts. */
  get isUnannounced(): boolean {
    return this.run?.state === 'waiting';
  }

  /** Tells the service what runs beside this handler. Never rejects. */
  async announce(state: RunState): Promise<void> {
    if (!this.run) return;
    this.run = { id: this.run.id, state };
    const outcome = await this.worker.reporter.announce(this.message, this.run);
    // Once the handler has started, its own report may be why the task is stale.
    if (outcome?.refusal?.code === 'STALE_TASK' && !this.hasStarted) this.abort('STALE_TASK');
  }

  /** Restarts the task's lease and its `timeout` while it waits to start. */
  keepAlive(): void {
    this.scheduleHeartbeat(Math.min(FAST_HEARTBEAT_MS, (this.message.timeoutMs ?? Infinity) / HEARTBEATS_PER_TIMEOUT));
  }

  startHeartbeats(): void {
    this.hasStarted = true;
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
    const isStale = await this.worker.reporter.isStale(
      this.message,
      this.run ?? (this.hasStarted ? undefined : waitingRun()),
    );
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
