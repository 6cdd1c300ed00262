/** Runs the tasks in hand, so many at a time: claim, run, report, acknowledge. */
import type { Span } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import type { Message } from '../../api/answers.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Logger } from './handler.ts';
import { Job, type Pulse } from './job.ts';
import type { Report } from './report.ts';
import type { Reporter } from './reporter.ts';
import type { AckHandle, Sink } from './source.ts';
import { inSpan, markFailed } from './tracing.ts';
import { spentTurn } from './turn.ts';

const MAX_DOUBTED = 50_000;

interface Parts {
  dispatcher: Dispatcher;
  reporter: Reporter;
  logger: Logger;
  concurrency: number;
  hearsCancellations(): boolean;
}

const keyOf = ({ taskId, attempt }: Message) => `${taskId}:${attempt}`;

export class Worker implements Sink {
  readonly #parts: Parts;
  readonly #pulse: Pulse;
  readonly #inHand = new Map<string, Job>();
  /** In order of arrival. */
  readonly #waiting = new Set<Job>();
  readonly #running = new Set<Job>();
  /** Tasks announced as cancelled. A task can be revived, so the service is asked before one is dropped. */
  readonly #doubted = new LRUCache<string, true>({ max: MAX_DOUBTED });
  readonly #onRoom: (() => void)[] = [];
  #onIdle: (() => void) | undefined;
  #isStopping = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    const { reporter, hearsCancellations } = parts;
    this.#pulse = { isStale: (message) => reporter.isStale(message), hearsCancellations };
  }

  get inHand(): number {
    return this.#inHand.size;
  }

  take(queue: string, message: Message, ackHandle: AckHandle): void {
    const known = this.#inHand.get(keyOf(message));
    if (known) {
      known.ackHandles.push(ackHandle);
      return;
    }
    const job = new Job(queue, message, ackHandle, this.#pulse);
    this.#inHand.set(keyOf(message), job);
    if (this.#running.size < this.#parts.concurrency) void this.#work(job);
    else {
      this.#waiting.add(job);
      if (!ackHandle.giveBack) job.holdLease();
    }
  }

  doubt(taskIds?: string[]): void {
    for (const taskId of taskIds ?? []) this.#doubted.set(taskId, true);
    const named = taskIds && new Set(taskIds);
    for (const job of this.#running) if (named?.has(job.message.taskId) ?? true) job.beatNow();
  }

  async room(): Promise<number> {
    const idle = () => this.#parts.concurrency - this.#running.size;
    while (idle() === 0 && !this.#isStopping) await new Promise<void>((resolve) => this.#onRoom.push(resolve));
    return idle();
  }

  /** Returns what has not started and can be returned. Call it as the source stops. */
  stopTaking(): void {
    this.#isStopping = true;
    this.#announceRoom();
    for (const job of this.#waiting) {
      if (!job.ackHandles[0]?.giveBack) continue;
      this.#waiting.delete(job);
      for (const ackHandle of job.ackHandles) ackHandle.giveBack?.();
      this.#forget(job);
    }
  }

  /** Resolves when nothing is in hand. */
  idle(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      if (this.#inHand.size === 0) resolve();
    });
  }

  /** Their messages stay unacknowledged, and so go to another consumer. */
  abortAll(): void {
    for (const job of this.#inHand.values()) job.abort('SHUTDOWN');
  }

  #work(job: Job): Promise<void> {
    return inSpan(job, (span) => this.#seeThrough(job, span));
  }

  async #seeThrough(job: Job, span: Span): Promise<void> {
    this.#running.add(job);
    try {
      const { reporter, logger } = this.#parts;
      const outcome = await this.#perform(job);
      if (typeof outcome === 'object' && outcome.op === 'fail') markFailed(span);
      // The next handler need not wait for this one's report.
      this.#leave(job);
      if (!outcome && job.abortedAs === 'SHUTDOWN') return;
      const reason = typeof outcome === 'object' ? await reporter.report(outcome) : outcome;
      if (reason) logger.error('A message is set aside', { taskId: job.message.taskId, queueName: job.queue, reason });
      for (const ackHandle of job.ackHandles) reason ? ackHandle.park(reason) : ackHandle.ack();
    } catch {
      // The consumer stopped while the service was out of reach. Unacknowledged, the message comes again.
    } finally {
      span.end();
      this.#leave(job);
      this.#forget(job);
    }
  }

  /** Gives the report to send, or the reason to set the message aside, or nothing where nothing is left to say. */
  async #perform(job: Job): Promise<Report | string | undefined> {
    const { dispatcher, reporter } = this.#parts;
    let { message } = job;
    if (job.abortedAs) return undefined;
    if (message.mustClaim && dispatcher.has(job.queue, message.addressName)) {
      const { data, refusal } = await reporter.claim(message);
      if (refusal) return reporter.refused(message, refusal);
      message = data;
    } else if (job.ackHandles[0]?.redelivered || this.#doubted.has(message.taskId)) {
      if (await reporter.isStale(message)) return undefined;
    }
    // The dispatcher checks again. Waiting here is better where it suffices, as no `runTimeout` has started yet.
    for (let end = spentTurn(); end; end = spentTurn()) await end;
    if (job.abortedAs) return undefined;

    job.startBeating();
    const report = await dispatcher.run(job.queue, message, job);
    // A failure would tell the service that there is nothing to undo, which nobody knows of work that was cut short.
    return job.abortedAs && report.op === 'fail' ? undefined : report;
  }

  #leave(job: Job): void {
    job.stopBeating();
    if (!this.#running.delete(job)) return;
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) void this.#work(next);
    else this.#announceRoom();
  }

  #forget(job: Job): void {
    this.#inHand.delete(keyOf(job.message));
    if (this.#inHand.size === 0) this.#onIdle?.();
  }

  #announceRoom(): void {
    for (const wake of this.#onRoom.splice(0)) wake();
  }
}
