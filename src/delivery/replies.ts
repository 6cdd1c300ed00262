/** Reports that consumers publish to the reply queue. The sender gets no answer, so a refusal kills its task. */

import type { Logger } from 'winston';
import { parseCommand } from '../api/commands.ts';
import { readJson } from '../api/read-json.ts';
import { logFailure } from '../background/loop.ts';
import type { Broker, Reply } from '../broker/index.ts';
import { isJsonObject, type Json, type JsonObject } from '../common/json/exact.ts';
import { INDETERMINATE, Refusal } from '../common/model/errors.ts';
import { publicId, uuidOf } from '../common/model/ids.ts';
import { readTraceContext, type TraceContext } from '../common/tracing/trace-context.ts';
import { failureOf } from '../engine/phase.ts';
import type { CommandSink } from '../rules/commands.ts';
import { type Decoded, withDecoded } from './content-encoding.ts';
import { findReportHead } from './report-head.ts';
import { isRefusedForGood, ReportSender } from './report-sender.ts';

const REPORTS: Json[] = ['shift', 'complete', 'fail', 'heartbeat'];

export class Replies {
  private readonly consumer: ReturnType<Broker['consumeReplies']>;
  private readonly reports: ReportSender;

  constructor(
    broker: Broker,
    queue: CommandSink,
    private readonly logger: Logger,
  ) {
    this.reports = new ReportSender(queue);
    this.consumer = broker.consumeReplies((delivery) => void this.handle(delivery));
  }

  async stop(): Promise<void> {
    this.reports.stop();
    await this.consumer.stop();
  }

  private async handle(delivery: Reply): Promise<void> {
    try {
      await withDecoded(delivery, async (decoded) =>
        this.report(await this.read(decoded), readTraceContext(delivery.headers), delivery.redelivered),
      );
      delivery.ack();
    } catch (error) {
      // Left unacknowledged by a service that is stopping, it goes to the next one.
      if (error instanceof Refusal && error.code === 'UNAVAILABLE') return;
      if (!(error instanceof Refusal)) logFailure(this.logger, 'a report from the reply queue', error);
      const code = error instanceof Refusal ? error.code : 'INTERNAL';
      const reason = error instanceof Refusal ? `${code}: ${error.message}` : code;
      if (code === 'NOT_FOUND' && (await delivery.passOn())) return;
      this.logger.warn('Parked a message from the reply queue', { code });
      await delivery.park(reason);
    }
  }

  /** An unreadable report is parked, and its attempt fails: no other report will come for it. */
  private async read({ body, problem }: Decoded): Promise<Json> {
    try {
      if (problem) throw problem;
      return readJson(body);
    } catch (error) {
      if (error instanceof Refusal) await this.failUnreadable(findReportHead(body), error);
      throw error;
    }
  }

  /** Throws for an unknown task, as `kill` does. */
  private async failUnreadable(head: JsonObject, cause: Refusal): Promise<void> {
    const { op, taskId, attempt } = headOf(head);
    // After a heartbeat its consumer is still at work, and another attempt would run beside it.
    if (taskId === undefined || op === 'heartbeat') return;
    const message = `The consumer's report could not be read. ${cause.message}`;
    const error = { ...failureOf(cause), message, category: INDETERMINATE };
    // A report that names no attempt may be an old one's. It can only fail the first, and so must leave no second.
    const isNamed = typeof attempt === 'number';
    const retryable = isNamed && head.retryable !== false && cause.code !== 'TOO_LARGE';
    await this.reports
      .submit({ op: 'kill', taskId, attempt: isNamed ? attempt : 1, error, retryable })
      .catch((refusal) => {
        throw refusal.code === 'NOT_FOUND' ? new Refusal('NOT_FOUND', `${refusal.message} ${cause.message}`) : refusal;
      });
  }

  private async report(json: Json, sender: TraceContext | undefined, isRetaken: boolean): Promise<void> {
    const { op, taskId } = headOf(json);
    if (taskId === undefined) throw new Refusal('BAD_REQUEST', 'A report needs the `taskId` of its message.');
    try {
      if (!REPORTS.includes(op)) throw new Refusal('BAD_REQUEST', `\`op\` must be one of ${REPORTS.join(', ')}.`);
      const { request, idempotencyKey, trace = sender } = parseCommand(json);
      await this.reports.submit(request, { idempotencyKey, trace, isRetaken });
    } catch (error) {
      if (!isRefusedForGood(error)) throw error;
      if (error.code === 'STALE_TASK') return;
      await this.kill(json, error);
    }
  }

  /** Throws for an unknown task, so that its message is parked. */
  private async kill(report: Json, refusal: Refusal): Promise<void> {
    const { op, taskId, attempt } = headOf(report);
    if (taskId === undefined) return;
    // A consumer whose success report is refused has still done its work, which may need undoing.
    const error = { ...failureOf(refusal), category: op === 'fail' || op === 'heartbeat' ? undefined : INDETERMINATE };
    await this.reports.submit({ op: 'kill', taskId, attempt: attemptToKill(attempt, refusal), error });
    this.logger.warn('Refused a report from the reply queue', { taskId: publicId('task', taskId), code: refusal.code });
  }
}

function headOf(report: Json) {
  const { op = null, taskId, attempt } = isJsonObject(report) ? report : {};
  return { op, attempt, taskId: typeof taskId === 'string' ? uuidOf('task', taskId) : undefined };
}

/** A refused report of an old attempt must not kill a newer one. A malformed report's `attempt` proves nothing. */
function attemptToKill(attempt: Json | undefined, refusal: Refusal): number | undefined {
  return typeof attempt === 'number' && refusal.code !== 'BAD_REQUEST' ? attempt : undefined;
}
