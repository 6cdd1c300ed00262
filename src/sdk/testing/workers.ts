/** The kit's consumers: they run released tasks through the same dispatcher as real ones do. */
import { setImmediate } from 'node:timers/promises';
import type { Message } from '../../api/answers.ts';
import { parseJson } from '../../common/json/exact.ts';
import { fullMessage } from '../../delivery/encode.ts';
import type { Task } from '../../engine/model.ts';
import { isOpenAttempt } from '../../engine/tasks/reports.ts';
import { ShiftlineError } from '../client/error.ts';
import type { Dispatcher } from '../consumer/dispatcher.ts';
import { TaskFailure } from '../consumer/handler.ts';
import { failureReport, type Report, refusalReport } from '../consumer/report.ts';
import { Faults } from './faults.ts';
import type { MemoryService } from './memory-service.ts';
import { request } from './requests.ts';

export class Workers {
  readonly faults = new Faults();
  /** The attempts that reached a handler, in order. */
  readonly handled: Task[] = [];
  private readonly running = new Map<string, { attempt: number; abort(): void }>();

  constructor(
    private readonly service: MemoryService,
    private readonly dispatcher: Dispatcher,
  ) {}

  serves({ queueName }: Task): boolean {
    return this.dispatcher.queues.includes(queueName ?? '');
  }

  hasHandler({ queueName, addressName }: Task): boolean {
    return this.dispatcher.has(queueName ?? '', addressName ?? '');
  }

  /** Aborts the handler of an attempt that nobody waits for any more. */
  noticeChange(task: Task): void {
    // The kit's handlers never change, so offering the task again would only keep the clock running for ever.
    if (task.heldBy === 'handler' && !this.hasHandler(task)) this.service.store.agenda.remove(task.id);
    const running = this.running.get(task.id);
    if (running && !isOpenAttempt(task, running.attempt)) running.abort();
  }

  /**
   * Resolves once the attempt is reported, or soon after it is aborted: a handler may ignore its signal.
   * `afterLateReport` is called if such a handler reports after all.
   */
  async work(task: Task, afterLateReport: () => void): Promise<void> {
    const fault = this.faults.take(task);
    if (!fault && !this.serves(task)) return;
    if ((fault || this.hasHandler(task)) && !this.begin(task)) return;
    if (fault?.kind === 'fail') return this.report(failureReport(messageOf(task), fault.error));
    if (fault?.kind === 'stall' && !fault.afterRunning) return;

    const controller = new AbortController();
    const handle = () => {
      if (this.hasHandler(task)) this.handled.push(task);
      return this.dispatcher.run(task.queueName ?? '', messageOf(task), controller);
    };
    return new Promise((resolve, reject) => {
      const abort = () => {
        this.running.delete(task.id);
        // Abort after the commit that caused it has finished, since the signal's listeners may call the kit.
        queueMicrotask(() =>
          controller.abort(new TaskFailure('The task is no longer wanted.', { code: 'STALE_TASK' })),
        );
        setImmediate().then(resolve, reject);
      };
      const running = { attempt: task.attempt, abort };
      this.running.set(task.id, running);
      const deliver = async () => {
        const reports = [await handle()];
        // A task that must be claimed never reaches its handler twice.
        if (fault?.kind === 'duplicate' && !task.policy?.mustClaim) reports.push(await handle());
        const isLate = this.running.get(task.id) !== running;
        if (!isLate) this.running.delete(task.id);
        // As in a real consumer, work that was cut short reports no failure: it may still need undoing.
        const sent = fault?.kind === 'stall' ? [] : reports.filter(({ op }) => !isLate || op !== 'fail');
        for (const report of sent) this.report(report);
        if (isLate) afterLateReport();
      };
      deliver().then(resolve, reject);
    });
  }

  /** Claims the task, or gives the first sign of life that starts its `runTimeout`. */
  private begin({ id: taskId, attempt, policy }: Task): boolean {
    if (policy?.mustClaim) return !this.service.submit({ op: 'claim', taskId, attempt, claimId: 'test-kit' });
    return policy?.runTimeoutMs === undefined || !this.service.submit({ op: 'heartbeat', taskId, attempt });
  }

  private report(report: Report, mayFailInstead = true): void {
    try {
      request(this.service, report);
    } catch (error) {
      if (!(error instanceof ShiftlineError)) throw error;
      if (error.code !== 'STALE_TASK' && mayFailInstead) this.report(refusalReport(report, error), false);
    }
  }
}

export function messageOf(task: Task): Message {
  return parseJson(fullMessage(task), 'value') as Message;
}
