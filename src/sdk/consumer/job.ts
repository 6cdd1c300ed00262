/** One attempt at a task, from its arrival to its acknowledgement. */
import type { Message } from '../../api/answers.ts';
import { TaskFailure } from './handler.ts';
import type { AckHandle } from './source.ts';

/** Where nothing announces a cancellation, a heartbeat has to find it, and well within a second. */
const QUICK_BEAT_MS = 500;
/** Announcements can be missed. */
const SLOW_BEAT_MS = 10_000;
/** The first beat restarts `timeout` and starts `runTimeout`. A task that is done sooner needs neither. */
const PROMPT_BEAT_MS = 10;
const BEATS_PER_TIMEOUT = 3;

export interface Pulse {
  isStale(message: Message): Promise<boolean>;
  hearsCancellations(): boolean;
}

export class Job {
  /** More than one where the message came again, as it does after a lost connection. */
  readonly ackHandles: AckHandle[];
  /** Set once it has been aborted. */
  abortedAs: 'STALE_TASK' | 'SHUTDOWN' | undefined;
  #controller: AbortController | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isBeating = false;
  #runEndsAt = Infinity;

  constructor(
    readonly queue: string,
    readonly message: Message,
    ackHandle: AckHandle,
    private readonly pulse: Pulse,
  ) {
    this.ackHandles = [ackHandle];
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abort(code: NonNullable<Job['abortedAs']>): void {
    this.stopBeating();
    this.abortedAs ??= code;
    this.#controller ??= new AbortController();
    const reason = code === 'SHUTDOWN' ? 'The consumer is shutting down.' : 'The task is no longer wanted.';
    this.#controller.abort(new TaskFailure(reason, { code }));
  }

  /** Keeps a poll's lease while the job waits its turn, unless that would start the clock of its `runTimeout`. */
  holdLease(): void {
    if (this.message.runTimeoutMs === undefined) this.#beatIn(QUICK_BEAT_MS);
  }

  startBeating(): void {
    const { timeoutMs, runTimeoutMs } = this.message;
    if (runTimeoutMs !== undefined) this.#runEndsAt = performance.now() + runTimeoutMs;
    // An early beat also finds a task that was cancelled while its message lay on the queue.
    this.#beatIn((timeoutMs ?? runTimeoutMs) === undefined ? QUICK_BEAT_MS : PROMPT_BEAT_MS);
  }

  stopBeating(): void {
    this.#isBeating = false;
    clearTimeout(this.#timer);
  }

  /** Asks at once whether the task is still wanted. */
  beatNow(): void {
    if (this.#isBeating) this.#beatIn(0);
  }

  #beatIn(ms: number): void {
    clearTimeout(this.#timer);
    this.#isBeating = true;
    this.#timer = setTimeout(() => void this.#beat(), ms);
  }

  async #beat(): Promise<void> {
    const timer = this.#timer;
    const sentAt = performance.now();
    const isStale = await this.pulse.isStale(this.message);
    if (!this.#isBeating) return;
    if (isStale) return this.abort('STALE_TASK');
    if (this.#timer !== timer) return;
    const intervalMs = Math.min(
      this.pulse.hearsCancellations() ? SLOW_BEAT_MS : QUICK_BEAT_MS,
      (this.message.timeoutMs ?? Infinity) / BEATS_PER_TIMEOUT,
      Math.max(this.#runEndsAt - sentAt, QUICK_BEAT_MS),
    );
    this.#beatIn(Math.max(PROMPT_BEAT_MS, Math.round(sentAt + intervalMs - performance.now())));
  }
}
