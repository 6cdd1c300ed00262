/** Sends claims, heartbeats and reports. A message is acknowledged only once the service has answered its report. */
import type { Message, TaskAnswer } from '../../api/answers.ts';
import type { CommandBody } from '../../api/bodies.ts';
import { randomToken } from '../../common/random.ts';
import { BRIEF } from '../client/create-client.ts';
import type { ShiftlineError } from '../client/error.ts';
import { backoffMs, pause } from '../client/retry.ts';
import { type Report, refusalReport } from './report.ts';
import type { ConsumerSettings } from './settings.ts';

export type Run = NonNullable<Extract<CommandBody, { op: 'heartbeat' }>['run']>;
type Outcome<Data> = { data: Data; refusal?: undefined } | { data?: undefined; refusal: ShiftlineError };

/** The client must not retry. Retries are made here, where they have no time limit and show in the health check. */
const ONCE = { retryFor: 0 } as const;
const ONCE_BRIEFLY = { ...ONCE, [BRIEF]: true };
const METHODS = { complete: 'completeTask', shift: 'shiftPipeline', fail: 'failTask' } as const;

export class Reporter {
  /** Why the latest call did not get through, while any is being retried. */
  problem: string | undefined;
  /** Once set, the calls that are waiting to retry reject. */
  isClosed = false;
  private retrying = 0;

  constructor(private readonly settings: ConsumerSettings) {}

  /** Resolves to undefined if the message may be acknowledged, or else to the reason for parking it. */
  async report(report: Report): Promise<string | undefined> {
    const { refusal } = await this.sendUntilAnswered(() => this.send(report), report.op === 'shift');
    return refusal && this.failRefused(report, refusal);
  }

  /** Fails a task whose report or claim was refused, unless the task is only stale. Resolves as `report` does. */
  async failRefused(about: Pick<Message, 'taskId' | 'attempt'>, cause: ShiftlineError): Promise<string | undefined> {
    const { code, message: reason } = cause;
    if (code === 'STALE_TASK') return undefined;
    this.settings.logger.warn('A report was refused', { taskId: about.taskId, code, reason });
    const { refusal } = await this.sendUntilAnswered(() => this.send(refusalReport(about, cause)));
    return refusal?.code === 'STALE_TASK' ? undefined : refusal?.message;
  }

  claim({ taskId, attempt }: Message): Promise<Outcome<Message>> {
    const claim = { taskId, attempt, claimId: randomToken() };
    return this.sendUntilAnswered(() => this.settings.client.claimTask(claim, ONCE));
  }

  /** Sends one heartbeat. With no answer, the task counts as still wanted. */
  isStale({ taskId, attempt }: Message, run?: Run): Promise<boolean> {
    return this.settings.client.heartbeatTask({ taskId, attempt, run }, ONCE_BRIEFLY).then(
      () => false,
      (error) => error.code === 'STALE_TASK',
    );
  }

  /** A heartbeat that must get through. Resolves to undefined if the consumer stops first. */
  announce({ taskId, attempt }: Message, run: Run): Promise<Outcome<TaskAnswer> | undefined> {
    const send = () => this.settings.client.heartbeatTask({ taskId, attempt, run }, ONCE);
    return this.sendUntilAnswered(send).catch(() => undefined);
  }

  private send({ op, ...body }: Report): Promise<unknown> {
    return this.settings.client[METHODS[op]](body as never, ONCE_BRIEFLY);
  }

  /**
   * A wrong key or URL says nothing about the task, so it is retried like an outage, and no task is lost to it. The
   * exception is FORBIDDEN for a shift, which may come from the plan's own rules.
   */
  private async sendUntilAnswered<Data>(send: () => Promise<Data>, isShift = false): Promise<Outcome<Data>> {
    for (let failures = 1; !this.isClosed; failures += 1) {
      try {
        const data = await send();
        if (this.retrying === 0) this.problem = undefined;
        return { data };
      } catch (thrown) {
        const error = thrown as ShiftlineError;
        const isMisconfigured = ['UNREACHABLE', 'UNAUTHENTICATED', isShift ? '' : 'FORBIDDEN'].includes(error.code);
        if (!error.isTransient && !isMisconfigured) {
          if (this.retrying === 0) this.problem = undefined;
          return { refusal: error };
        }
        this.problem = `Reports do not get through: ${error.message}`;
        this.settings.warn('Reports do not get through, and are being repeated', { reason: error.message });
        this.retrying += 1;
        await pause(backoffMs(failures, error));
        this.retrying -= 1;
      }
    }
    throw new Error('The consumer has stopped.');
  }
}
