/** Runs the tasks that have arrived, at most `concurrency` at a time: claim, run, report, acknowledge. */
import { type Span, SpanStatusCode } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import type { Message } from '../../api/answers.ts';
import { type AckHandle, Attempt } from './attempt.ts';
import { yieldIfBusy } from './dispatcher.ts';
import { isolation } from './isolation.ts';
import type { Report } from './report.ts';
import type { Reporter } from './reporter.ts';
import type { ConsumerSettings } from './settings.ts';
import { inSpan } from './tracing.ts';

const MAX_CANCELLED_IDS = 50_000;
/** The service took the first message for lost, but a consumer may have had it. */
const RESENT_HEADER = 'x-shiftline-resent';

/** Feeds a worker with tasks, from RabbitMQ or by polling. */
export interface Source {
  /** Why no tasks can arrive, if that is so. */
  problems(): string[];
  /** Takes no more messages. Those already taken can still be acknowledged. */
  stop(): Promise<unknown>;
  close?(): Promise<void>;
}

const keyOf = ({ taskId, attempt }: Message) => `${taskId}:${attempt}`;

export class Worker {
  /** Whether cancellation notices from RabbitMQ can arrive just now. */
  receivesCancellations = false;
  /** Every attempt that has been taken and not yet acknowledged. */
  readonly attempts = new Map<string, Attempt>();
  /** In order of arrival. */
  private readonly waiting = new Set<Attempt>();
  private readonly running = new Set<Attempt>();
  /** From cancellation notices. A cancelled task can be retried, so the service is asked before one is dropped. */
  private readonly cancelledIds = new LRUCache<string, true>({ max: MAX_CANCELLED_IDS });
  private readonly slotWaiters: (() => void)[] = [];
  private onIdle: (() => void) | undefined;
  private isStopping = false;

  constructor(
    private readonly settings: ConsumerSettings,
    readonly reporter: Reporter,
  ) {}

  take(queue: string, message: Message, ackHandle: AckHandle): void {
    const known = this.attempts.get(keyOf(message));
    const attempt = known ?? new Attempt(queue, message, this);
    attempt.ackHandles.push(ackHandle);
    if (known) return;
    this.attempts.set(keyOf(message), attempt);
    const isRepeat = ackHandle.redelivered || message.attempt > 1;
    if (isRepeat && this.settings.dispatcher.has(queue, message.addressName)) {
      attempt.checked = attempt.checkEarlierRuns();
      if (ackHandle.redelivered) isolation.holdUntil(attempt.checked);
    }
    if (this.running.size < this.settings.concurrency) this.start(attempt);
    else {
      this.waiting.add(attempt);
      if (!ackHandle.requeue) attempt.keepAlive();
    }
  }

  /** Asks the service whether these tasks are still wanted. With no ids, it asks about all that are running. */
  checkCancelled(taskIds?: string[]): void {
    for (const taskId of taskIds ?? []) this.cancelledIds.set(taskId, true);
    const named = taskIds && new Set(taskIds);
    for (const attempt of this.running) if (named?.has(attempt.message.taskId) ?? true) attempt.heartbeatNow();
  }

  /** Resolves to how many more handlers may run, once one may or the consumer is stopping. */
  async freeSlots(): Promise<number> {
    const free = () => this.settings.concurrency - this.running.size;
    while (free() === 0 && !this.isStopping) await new Promise<void>((resolve) => this.slotWaiters.push(resolve));
    return free();
  }

  /** Gives RabbitMQ back the messages whose handlers have not started. Call it as the source stops. */
  stopTaking(): void {
    this.isStopping = true;
    this.wakeSlotWaiters();
    for (const attempt of this.waiting) {
      if (!attempt.ackHandles[0]?.requeue) continue;
      this.waiting.delete(attempt);
      for (const ackHandle of attempt.ackHandles) ackHandle.requeue?.();
      this.forget(attempt);
    }
    for (const attempt of this.running) {
      if (isolation.isWaiting(attempt)) {
        attempt.abort('SHUTDOWN');
        for (const ackHandle of attempt.ackHandles) ackHandle.requeue?.();
      } else if (!attempt.isUnannounced) {
        // If the process is killed while it drains, that is no fault of the task's.
        void attempt.announce('ended');
      }
    }
  }

  /** Resolves when no attempt is left. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.onIdle = resolve;
      if (this.attempts.size === 0) resolve();
    });
  }

  private start(attempt: Attempt): void {
    void inSpan(attempt, (span) => this.process(attempt, span));
  }

  private async process(attempt: Attempt, span: Span): Promise<void> {
    const { queue: queueName, message } = attempt;
    this.running.add(attempt);
    try {
      const outcome = await this.runHandler(attempt);
      attempt.isHandled = true;
      // The span gets no error text, since only the service knows what in it is sensitive. The service's span has it.
      if (typeof outcome === 'object' && outcome.op === 'fail') span.setStatus({ code: SpanStatusCode.ERROR });
      // The next handler need not wait for this one's report.
      this.releaseSlot(attempt);
      if (!outcome && attempt.abortCode === 'SHUTDOWN') return;
      const reason = typeof outcome === 'object' ? await this.reporter.report(outcome) : outcome;
      if (reason) this.settings.logger.error('A message is set aside', { taskId: message.taskId, queueName, reason });
      for (const ackHandle of attempt.ackHandles) reason ? void ackHandle.park(reason) : ackHandle.ack();
    } catch {
      // The consumer stopped while the service was unreachable. The message is unacknowledged, so it comes again.
    } finally {
      span.end();
      isolation.leave(attempt);
      this.releaseSlot(attempt);
      this.forget(attempt);
    }
  }

  /** Resolves to the report to send, or a reason to park the message, or undefined if there is nothing to report. */
  private async runHandler(attempt: Attempt): Promise<Report | string | undefined> {
    const { dispatcher } = this.settings;
    let { message } = attempt;
    if (attempt.checked) await attempt.checked;
    if (attempt.abortCode) return undefined;
    const admitted = isolation.enter(attempt);
    if (admitted) {
      attempt.keepAlive();
      await admitted;
    }
    if (attempt.abortCode) return undefined;
    if (attempt.isUnannounced) await attempt.announce(this.isStopping ? 'ended' : 'shared');
    else if (message.mustClaim && dispatcher.has(attempt.queue, message.addressName)) {
      await isolation.beforeClaim();
      if (attempt.abortCode) return undefined;
      // The service refuses a waiting consumer's heartbeat once the task is claimed.
      attempt.stopHeartbeats();
      const { data, refusal } = await this.reporter.claim(message);
      if (refusal) return this.reporter.failRefused(message, refusal);
      message = data;
    } else if (
      !attempt.checked &&
      (attempt.ackHandles[0]?.headers?.[RESENT_HEADER] || this.cancelledIds.has(message.taskId))
    ) {
      if (await this.reporter.isStale(message)) return undefined;
    }
    // The dispatcher yields too, but time spent waiting here does not yet count against the task's `runTimeout`.
    for (let yielded = yieldIfBusy(); yielded; yielded = yieldIfBusy()) await yielded;
    if (attempt.abortCode) return undefined;

    attempt.startHeartbeats();
    const report = await dispatcher.run(attempt.queue, message, attempt);
    // A failure would tell the service that there is nothing to undo, but an aborted handler may have done some work.
    return attempt.abortCode && report.op === 'fail' ? undefined : report;
  }

  private releaseSlot(attempt: Attempt): void {
    attempt.stopHeartbeats();
    if (!this.running.delete(attempt)) return;
    const [next] = this.waiting;
    if (next && this.waiting.delete(next)) this.start(next);
    else this.wakeSlotWaiters();
  }

  private forget(attempt: Attempt): void {
    this.attempts.delete(keyOf(attempt.message));
    if (this.attempts.size === 0) this.onIdle?.();
  }

  private wakeSlotWaiters(): void {
    for (const wake of this.slotWaiters.splice(0)) wake();
  }
}
