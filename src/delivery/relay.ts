/**
 * Gets each released task's message to the broker at least once. It publishes from memory straight after the commit,
 * and reads the outbox only for what a crash, an outage or a refusal has left there.
 */

import { type Context, Loop, logFailure } from '../background/loop.ts';
import type { Broker } from '../broker/index.ts';
import type { PublishOutcome, Settled } from '../broker/types.ts';
import { Semaphore } from '../common/semaphore.ts';
import { MIB } from '../common/time/units.ts';
import { within } from '../common/time/within.ts';
import { answerFormatOf, type Sendable, type Task } from '../engine/model.ts';
import { Unread } from '../engine/unread.ts';
import { isTemplated } from '../plan/expressions/template.ts';
import {
  type Attempt,
  findQueuesWithUnsent,
  LEASE_MS,
  MAX_BYTES_AT_ONCE,
  setSendAt,
  takeUnsent,
} from '../store/outboxes/tasks.ts';
import { recordRefused, recordSent } from '../store/outboxes/watch.ts';
import type { Answers } from './answers.ts';
import { amqpMessage } from './encode.ts';
import { type Generations, NO_GENERATION, type Stamp } from './generations.ts';
import { type SendTracer, unsampledTrace } from './tracing.ts';
import { Unconfirmed } from './unconfirmed.ts';

const RECOVERY_MS = 1000;
const RECOVERY_PAGE = 500;
const MIN_PAGE = 10;
const RECORD_EVERY_MS = 250;
/** A task that is reported this soon is never marked as sent, which saves a write. A crash in this time repeats it. */
const MARK_SENT_AFTER_MS = 250;
/** By then, every replica has marked a confirmed message as sent. */
export const MARKED_WITHIN_MS = MARK_SENT_AFTER_MS + 2 * RECORD_EVERY_MS;
/** The queues that are being recovered share this, each taking a page of its part at a time. */
const RECOVERY_BYTES = 16 * MIB;
const MAX_READS_AT_ONCE = 2;
const MESSAGE_OVERHEAD_BYTES = 512;
const CONFIRM_TIMEOUT_MS = 3000;
/** A message that was refused for a fault of its own stands aside for this long, so that those behind it pass. */
const STAND_ASIDE_MS = LEASE_MS;
const NEVER_LOST: Stamp = { generation: NO_GENERATION };

interface Refused extends Attempt, Pick<PublishOutcome, 'refusal'> {
  standsAside?: boolean;
}

interface Sending extends Attempt {
  publishedAt: number;
  /** When its lease last began. */
  since: number;
  isConfirmed: boolean;
  stamp: Stamp;
}

const endsByConfirm = ({ policy }: Sendable) => policy?.amqp?.reply === false;

export class Relay {
  private readonly sending = new Map<string, Sending>();
  /** Messages that the broker refused or that found no memory, and that this replica still holds the lease on. */
  private readonly refused: Refused[] = [];
  /** Messages that want no answer, from their publishing until the commit that their confirm causes. */
  private readonly finishing = new Set<Promise<void>>();
  private readonly recovering = new Set<string>();
  private readonly recovery: Loop;
  private readonly recording: Loop;
  private readonly unconfirmed = new Unconfirmed();
  private readonly reading = new Semaphore(MAX_READS_AT_ONCE);
  private isStopping = false;

  constructor(
    private readonly context: Context,
    private readonly broker: Broker,
    private readonly generations: Generations,
    private readonly answers: Answers,
    private readonly tracing: SendTracer | undefined,
  ) {
    this.recovery = new Loop(context, 'reading the outbox', RECOVERY_MS, () => this.recover());
    this.recording = new Loop(context, 'clearing the outbox', RECORD_EVERY_MS, () =>
      this.recordSent(MARK_SENT_AFTER_MS),
    );
    broker.onReady(() => this.recovery.runSoon());
  }

  /** A message that cannot go out now is left for whichever replica can send it first. */
  sendAt(): number {
    return this.context.clock.now() + (this.canSend ? LEASE_MS : 0);
  }

  send(task: Task): void {
    if (!this.broker.canPublish) return;
    if (task.payload instanceof Unread) this.recovery.runSoon();
    else if (this.isStopping && endsByConfirm(task)) this.refused.push({ id: task.id, attempt: task.attempt });
    else if (this.canSend && this.unconfirmed.isWithinShare(task.queueName ?? '')) this.publish(task);
    else this.refused.push({ id: task.id, attempt: task.attempt });
  }

  /** Tasks have been put back in the outbox. */
  recoverSoon(): void {
    this.recovery.runSoon();
  }

  /** The task's attempt is over, and the commit that ended it has cleared its outbox entry. */
  forget(taskId: string): void {
    this.sending.delete(taskId);
  }

  /** Call it while commands are still taken: a confirm that cannot finish its task means a repeated message. */
  async stop(): Promise<void> {
    this.isStopping = true;
    await this.recovery.stop();
    await within(CONFIRM_TIMEOUT_MS, Promise.all(this.finishing));
  }

  /** Records what the broker confirms soon. The rest stays in the outbox. */
  async close(): Promise<void> {
    await within(CONFIRM_TIMEOUT_MS, this.unconfirmed.untilEmpty());
    await this.recording.stop();
    await this.recordSent(0).catch((error) => logFailure(this.context.logger, 'clearing the outbox', error));
  }

  private get canSend(): boolean {
    return this.broker.canPublish && !this.unconfirmed.isFull;
  }

  /** `settled` is told whether the queue may take more. */
  private publish(task: Sendable, settled?: (takesMore: boolean) => void): void {
    const span = this.tracing?.send(task, 'rabbitmq');
    const message = amqpMessage(task, span?.trace ?? task.trace ?? unsampledTrace(task));
    const { queue } = message;
    const size = Buffer.byteLength(message.body) + MESSAGE_OVERHEAD_BYTES;
    const now = this.context.clock.now();
    const stamp = message.via || message.foreign ? NEVER_LOST : this.generations.stampFor(queue);
    const [format, routingKey = ''] = [answerFormatOf(task), task.policy?.amqp?.routingKey];
    if (format) this.answers.expect(format);
    const entry = { id: task.id, attempt: task.attempt, publishedAt: now, since: now, isConfirmed: false, stamp };
    this.sending.set(entry.id, entry);
    this.unconfirmed.count(queue, size);
    const settle: Settled = (delivered, outcome) => {
      const standsAside = outcome?.isTooLarge || (outcome?.isForItsKey && isTemplated(routingKey));
      span?.end(delivered);
      entry.isConfirmed = delivered;
      if (outcome?.wasQueueMissing) entry.stamp = this.generations.stampAfterLoss(queue);
      if (!delivered && this.sending.get(entry.id) === entry) {
        this.sending.delete(entry.id);
        this.refused.push({ id: entry.id, attempt: entry.attempt, refusal: outcome?.refusal, standsAside });
      }
      this.unconfirmed.count(queue, -size);
      settled?.(delivered || standsAside === true);
    };
    this.broker.publish(message, endsByConfirm(task) ? this.finishingBefore(settle, entry) : settle);
  }

  /** Such a message counts as delivered only once its task is done, so that after a crash it goes out again. */
  private finishingBefore(settle: Settled, attempt: Attempt): Settled {
    let done = () => {};
    const finished = new Promise<void>((resolve) => {
      done = resolve;
    });
    this.finishing.add(finished);
    return async (delivered, outcome) => {
      settle(delivered && (await this.answers.finish(attempt)), outcome);
      this.finishing.delete(finished);
      done();
    };
  }

  private async recordSent(sentForMs: number): Promise<void> {
    const now = this.context.clock.now();
    const entries = [...this.sending.values()];
    const isComplete = ({ isConfirmed, stamp }: Sending) => isConfirmed && (!stamp.isPending || this.isStopping);
    const sent = entries.filter((entry) => isComplete(entry) && now - entry.since >= sentForMs);
    const marked = await recordSent(
      this.context.database,
      sent.map(({ id, attempt, publishedAt, stamp }) => ({ id, attempt, time: publishedAt, value: stamp.generation })),
    );
    for (const entry of sent) {
      // A task that could not be marked has ended on another replica, or its row was locked. It is tried once more.
      const isSettled = marked.has(entry.id) || now - entry.since > sentForMs + 2 * RECORD_EVERY_MS;
      if (isSettled && this.sending.get(entry.id) === entry) this.sending.delete(entry.id);
    }
    const slow = entries.filter((entry) => !isComplete(entry) && now - entry.since > LEASE_MS / 2);
    await setSendAt(this.context.database, slow, now + LEASE_MS);
    for (const entry of slow) entry.since = now;
    await this.releaseRefused();
  }

  /** Ends their leases, so that any replica may send them again. If this fails, the leases run out by themselves. */
  private async releaseRefused(): Promise<void> {
    const { database, clock } = this.context;
    const [refused, now] = [this.refused.splice(0), clock.now()];
    const withReasons = refused.flatMap(({ id, attempt, refusal, standsAside }) =>
      refusal === undefined ? [] : { id, attempt, time: now + (standsAside ? STAND_ASIDE_MS : 0), value: refusal },
    );
    await setSendAt(
      database,
      refused.filter(({ refusal }) => refusal === undefined),
      now,
    );
    await recordRefused(database, withReasons);
  }

  /** Each queue is recovered by itself, so that one that is slow or refuses holds up no other. */
  private async recover(): Promise<void> {
    if (!this.broker.canPublish) return;
    for (const queueName of await findQueuesWithUnsent(this.context.database, this.context.clock.now())) {
      if (this.recovering.has(queueName)) continue;
      this.recovering.add(queueName);
      void this.recoverQueue(queueName)
        .catch((error) => logFailure(this.context.logger, 'reading the outbox', error))
        .finally(() => this.recovering.delete(queueName));
    }
  }

  private async recoverQueue(queueName: string): Promise<void> {
    for (let max = RECOVERY_PAGE; ; ) {
      const { taken, confirms } = await this.reading.run(() => this.publishPage(queueName, max));
      const refusals = (await Promise.all(confirms)).filter((takesMore) => !takesMore).length;
      await this.releaseRefused();
      if (refusals === taken) return;
      // A full queue accepts only as many as its consumers have taken, so offer at most twice what it last accepted.
      max = Math.min(RECOVERY_PAGE, Math.max(MIN_PAGE, 2 * (taken - refusals)));
    }
  }

  /** Does not wait for the confirms, so that the next queue can have its turn to read. */
  private async publishPage(queueName: string, max: number) {
    await this.unconfirmed.untilNotFull();
    const mayRead = this.broker.canPublish && !this.isStopping && this.unconfirmed.isWithinShare(queueName);
    const maxBytes = Math.min(MAX_BYTES_AT_ONCE, Math.ceil(RECOVERY_BYTES / this.recovering.size));
    const request = { queueName, max, maxBytes, leaseMs: LEASE_MS, isPoll: false, now: this.context.clock.now() };
    const tasks = mayRead ? await takeUnsent(this.context.database, request) : [];
    const unsent = tasks.filter(({ id, attempt }) => this.sending.get(id)?.attempt !== attempt);
    const confirms = unsent.map((task) => new Promise<boolean>((settled) => this.publish(task, settled)));
    return { taken: tasks.length, confirms };
  }
}
