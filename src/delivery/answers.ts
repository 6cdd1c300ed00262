/**
 * Finishes the tasks of services that know nothing of Shiftline, by their answers. Each format has an answer queue of
 * its own, which is neither declared nor consumed until the installation first sends that format.
 */

import { readJson } from '../api/read-json.ts';
import { type Context, Loop, logFailure } from '../background/loop.ts';
import type { Broker, Delivery } from '../broker/index.ts';
import { ANSWER_QUEUES } from '../broker/names.ts';
import { INDETERMINATE, Refusal, UNREADABLE_REPLY } from '../common/model/errors.ts';
import { SECOND_MS } from '../common/time/units.ts';
import { readTraceContext } from '../common/tracing/trace-context.ts';
import type { ServiceAnswer } from '../engine/commands.ts';
import { failureOf } from '../engine/phase.ts';
import { FOREIGN_FORMATS, type ForeignFormat } from '../plan/amqp.ts';
import type { CommandSink, Origin } from '../rules/commands.ts';
import { findQueues, readQueue } from '../store/outboxes/queues.ts';
import type { Attempt } from '../store/outboxes/tasks.ts';
import { attemptIn } from './encode.ts';
import { type Outcome, PROTOCOLS } from './formats.ts';
import { isRefusedForGood, ReportSender } from './report-sender.ts';

const LOOK_MS = 2 * SECOND_MS;

/** A row of this name among the queues tells every replica, now and after a restart, that the format is in use. */
const markerOf = (format: ForeignFormat) => `${ANSWER_QUEUES}${format}`;

export class Answers {
  private readonly consumers = new Map<ForeignFormat, ReturnType<Broker['consumeAnswers']>>();
  private readonly expected = new Set<ForeignFormat>();
  /** By task, the latest partial answer that is being applied. */
  private readonly partials = new Map<string, Promise<void>>();
  private readonly reports: ReportSender;
  private readonly loop: Loop;

  constructor(
    private readonly context: Context,
    private readonly broker: Broker,
    queue: CommandSink,
  ) {
    this.reports = new ReportSender(queue);
    this.loop = new Loop(context, 'looking for answer queues', LOOK_MS, () => this.consumeThoseInUse());
  }

  /** A message in this format is about to ask for an answer. */
  expect(format: ForeignFormat): void {
    if (this.expected.has(format)) return;
    this.expected.add(format);
    this.loop.runSoon();
  }

  /** For a message that wants no answer, and that the broker has confirmed. Resolves to false if it must go again. */
  async finish({ id, attempt }: Attempt): Promise<boolean> {
    try {
      await this.apply({ op: 'answer', taskId: id, attempt, result: null }, {});
      return true;
    } catch (error) {
      logFailure(this.context.logger, 'finishing a task by its confirm', error);
      return false;
    }
  }

  async stop(): Promise<void> {
    this.reports.stop();
    await this.loop.stop();
    await Promise.all([...this.consumers.values()].map((consumer) => consumer.stop()));
  }

  private async consumeThoseInUse(): Promise<void> {
    const { database } = this.context;
    const unused = FOREIGN_FORMATS.filter((format) => !this.consumers.has(format));
    for (const format of unused) if (this.expected.has(format)) await readQueue(database, markerOf(format));
    const markers = await findQueues(database, unused.map(markerOf));
    for (const format of unused.filter((each) => markers.includes(markerOf(each)))) {
      const consumer = this.broker.consumeAnswers(format, (delivery) => void this.handle(format, delivery));
      this.consumers.set(format, consumer);
    }
  }

  private async handle(format: ForeignFormat, delivery: Delivery): Promise<void> {
    const { correlationId = '', headers, redelivered: isRetaken } = delivery;
    const { logger } = this.context;
    const named = attemptIn(correlationId);
    if (!named) {
      logger.warn('Parked an answer that names no task', { format });
      return delivery.park('BAD_REQUEST: An answer needs the `correlationId` of its request.');
    }
    try {
      const answer: ServiceAnswer = { op: 'answer', ...named, ...outcomeOf(format, delivery) };
      await this.applyInTurn(answer, { trace: readTraceContext(headers), isRetaken });
      delivery.ack();
    } catch (error) {
      // Left unacknowledged by a service that is stopping, it goes to the next one.
      if (error instanceof Refusal && error.code === 'UNAVAILABLE') return;
      logFailure(logger, 'an answer', error);
      await delivery.park('INTERNAL');
    }
  }

  /** Otherwise, in an outage of the database, a task's last answer could overtake the one that holds its result. */
  private applyInTurn(answer: ServiceAnswer, origin: Omit<Origin, 'actor'>): Promise<void> {
    const { taskId, isPartial } = answer;
    const applied = this.partials.get(taskId)?.then(() => this.apply(answer, origin)) ?? this.apply(answer, origin);
    if (!isPartial) return applied;
    this.partials.set(taskId, applied);
    return applied.finally(() => this.partials.get(taskId) === applied && this.partials.delete(taskId));
  }

  /** Nobody can be told that an answer was refused, so the refusal fails its attempt. The work may have been done. */
  private async apply(answer: ServiceAnswer, origin: Omit<Origin, 'actor'>, mayFailInstead = true): Promise<void> {
    try {
      await this.reports.submit(answer, origin);
    } catch (refusal) {
      if (!isRefusedForGood(refusal)) throw refusal;
      if (refusal.code === 'STALE_TASK' || refusal.code === 'NOT_FOUND') return;
      if (!mayFailInstead) throw refusal;
      const { op, taskId, attempt } = answer;
      await this.apply(
        { op, taskId, attempt, error: { ...failureOf(refusal), category: INDETERMINATE } },
        origin,
        false,
      );
    }
  }
}

function outcomeOf(format: ForeignFormat, { body }: Delivery): Outcome {
  try {
    return PROTOCOLS[format].decode(readJson(body));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const code = error.code === 'TOO_LARGE' ? error.code : UNREADABLE_REPLY;
    return { error: { message: `The answer cannot be used. ${error.message}`, code, category: INDETERMINATE } };
  }
}
