/** The kit's consumers: they run released tasks through the same dispatcher as real ones do. */
import { setImmediate } from 'node:timers/promises';
import type { Message } from '../../api/answers.ts';
import { type JsonObject, parseJson, stringifyJson } from '../../common/json/exact.ts';
import { fullMessage, messageIn } from '../../delivery/encode.ts';
import { isForeignTask, type Task } from '../../engine/model.ts';
import { isOpenAttempt } from '../../engine/tasks/reports.ts';
import { ShiftlineError } from '../client/error.ts';
import type { Dispatcher } from '../consumer/dispatcher.ts';
import { TaskFailure } from '../consumer/handler.ts';
import { failureReport, type Report, refusalReport, successReport } from '../consumer/report.ts';
import { Faults, isSelected, type Selector } from './faults.ts';
import type { MemoryService } from './memory-service.ts';
import { request } from './requests.ts';

/** A message that reached a handler, with the name of its step, and what its action computed for AMQP. */
export type Call = Message & { name: string; routingKey?: string; contentType?: string; headers?: JsonObject };

/** Stands in for a service. It returns the answer, or throws the service's error. */
// biome-ignore lint/suspicious/noExplicitAny: a step's name does not tell the type of its input.
export type StandIn = (input: any, call: Call) => unknown;

export class Workers {
  readonly faults = new Faults();
  /** The attempts that reached a handler, in order. */
  readonly handled: Task[] = [];
  private readonly standIns: { selector: Selector; answer: StandIn }[] = [];
  private readonly running = new Map<string, { attempt: number; abort(): void }>();

  constructor(
    private readonly service: MemoryService,
    private readonly dispatcher: Dispatcher,
  ) {}

  /** It goes before the task's handler, and before earlier stand-ins. */
  standIn(selector: Selector, answer: StandIn): void {
    this.faults.assertKnown(selector);
    this.standIns.unshift({ selector, answer });
  }

  serves(task: Task): boolean {
    return this.hasHandler(task) || (!isForeignTask(task) && this.dispatcher.queues.includes(this.queueOf(task)));
  }

  hasHandler(task: Task): boolean {
    const hasStandIn = !wantsAnswer(task) || this.standInFor(task) !== undefined;
    return hasStandIn || this.dispatcher.has(this.queueOf(task), task.addressName ?? '');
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
      return this.run(task, controller);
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

  private standInFor(task: Task): StandIn | undefined {
    return this.standIns.find(({ selector }) => isSelected(task, selector))?.answer;
  }

  /** The kit knows no bindings, so an exchange leads to the queue that has a handler for the task's address. */
  private queueOf({ queueName, addressName, policy }: Task): string {
    const queue = queueName ?? '';
    if (!policy?.amqp?.exchange || !addressName || this.dispatcher.has(queue, addressName)) return queue;
    return this.dispatcher.queues.find((each) => this.dispatcher.has(each, addressName)) ?? queue;
  }

  private async run(task: Task, controller: AbortController): Promise<Report> {
    const [standIn, message] = [this.standInFor(task), messageOf(task)];
    const report = standIn
      ? await reportOf(standIn, callOf(task))
      : await this.dispatcher.run(this.queueOf(task), message, controller);
    // The broker's confirm finishes such a task, whatever its service then makes of it.
    if (!wantsAnswer(task)) return successReport(message, null);
    // A service cannot answer with nothing, and `failWhen` judges only a report that has a result.
    return isForeignTask(task) && report.op === 'complete' ? { ...report, result: report.result ?? null } : report;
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

const wantsAnswer = ({ policy }: Task) => policy?.amqp?.reply !== false;

async function reportOf(standIn: StandIn, call: Call): Promise<Report> {
  try {
    return successReport(call, await standIn(call.input === undefined ? call.params : call.input, call));
  } catch (error) {
    return failureReport(call, error);
  }
}

export function callOf(task: Task): Call {
  const { routingKey, contentType, headers } = messageIn(task).amqp ?? {};
  const amqp = parseJson(stringifyJson({ routingKey, contentType, headers }), 'value') as JsonObject;
  return { name: task.name, ...messageOf(task), ...amqp };
}

function messageOf(task: Task): Message {
  return parseJson(fullMessage(task), 'value') as Message;
}
