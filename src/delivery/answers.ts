/**
 * Finishes the tasks of services that know nothing of Shiftline, by their answers. Each format has an answer queue of
 * its own, which is neither declared nor consumed until the installation first sends that format.
 */

import { readJson } from '../api/read-json.ts';
import { type Context, Loop, logFailure } from '../background/loop.ts';
import type { Broker, Delivery } from '../broker/index.ts';
import { ANSWER_QUEUES } from '../broker/names.ts';
import { INDETERMINATE, Refusal, UNREADABLE_REPLY } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { SECOND_MS } from '../common/time/units.ts';
import { readTraceContext } from '../common/tracing/trace-context.ts';
import type { ServiceAnswer } from '../engine/commands.ts';
import { catchRefusal } from '../engine/draft.ts';
import { FOREIGN_FORMATS, type ForeignFormat } from '../plan/amqp.ts';
import type { CommandSink, Origin } from '../rules/commands.ts';
import { findQueues, readQueue } from '../store/outboxes/queues.ts';
import type { Attempt } from '../store/outboxes/tasks.ts';
import { type Decoded, withDecoded } from './content-encoding.ts';
import { attemptIn } from './encode.ts';
import { type Outcome, PROTOCOLS } from './formats.ts';
import { isRefusedForGood, ReportSender } from './report-sender.ts';

const LOOK_MS = 2 * SECOND_MS;

/** A row of this name among the queues tells every replica, now and after a restart, that the format is in use. */
const markerOf = (format: ForeignFormat) => `${ANSWER_QUEUES}${format}`;

type Named = Pick<ServiceAnswer, 'taskId' | 'attempt'>;
type From = Omit<Origin, 'actor'>;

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
      await this.apply({ taskId: id, attempt }, { result: null }, {});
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

  /** An answer that cannot be used is parked, so that a person can read it. */
  private async handle(format: ForeignFormat, delivery: Delivery): Promise<void> {
    const { correlationId = '', headers, redelivered: isRetaken } = delivery;
    const { logger } = this.context;
    const origin = { trace: readTraceContext(headers), isRetaken };
    try {
      const named = attemptIn(correlationId);
      if (!named) throw new Refusal('BAD_REQUEST', 'An answer needs the `correlationId` of its request.');
      await withDecoded(delivery, (decoded) => this.applyInTurn(named, outcomeOf(format, decoded), origin));
      delivery.ack();
    } catch (error) {
      // Left unacknowledged by a service that is stopping, it goes to the next one.
      if (error instanceof Refusal && error.code === 'UNAVAILABLE') return;
      if (!(error instanceof Refusal)) logFailure(logger, 'an answer', error);
      const code = error instanceof Refusal ? error.code : 'INTERNAL';
      logger.warn('Parked an answer', { format, code });
      await delivery.park(error instanceof Refusal ? `${code}: ${error.message}` : code);
    }
  }

  /** Otherwise, in an outage of the database, a task's last answer could overtake the one that holds its result. */
  private applyInTurn(named: Named, outcome: Outcome | Refusal, origin: From): Promise<void> {
    const { taskId } = named;
    const apply = () => this.apply(named, outcome, origin);
    const applied = this.partials.get(taskId)?.then(apply, apply) ?? apply();
    if (!('isPartial' in outcome)) return applied;
    this.partials.set(taskId, applied);
    return applied.finally(() => this.partials.get(taskId) === applied && this.partials.delete(taskId));
  }

  /** Throws for an answer that cannot be used, once that has failed its attempt. Its work may have been done. */
  private async apply(named: Named, outcome: Outcome | Refusal, origin: From): Promise<void> {
    const { taskId, attempt } = named;
    try {
      if (outcome instanceof Refusal) throw outcome;
      await this.reports.submit({ op: 'answer', taskId, attempt, ...outcome }, origin);
    } catch (refusal) {
      if (!isRefusedForGood(refusal)) throw refusal;
      if (refusal.code === 'STALE_TASK' || refusal.code === 'NOT_FOUND') return;
      await this.reports.submit({ op: 'answer', taskId, attempt, error: failureFor(refusal) }, origin);
      throw refusal;
    }
  }
}

function outcomeOf(format: ForeignFormat, { body, problem }: Decoded): Outcome | Refusal {
  return problem ?? catchRefusal(() => PROTOCOLS[format].decode(readJson(body)));
}

function failureFor({ code, message, details }: Refusal): Failure {
  return {
    message: `The answer cannot be used. ${message}`,
    code: code === 'BAD_REQUEST' ? UNREADABLE_REPLY : code,
    category: INDETERMINATE,
    details: details ?? undefined,
  };
}
