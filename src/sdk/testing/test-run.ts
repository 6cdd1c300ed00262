/** One pipeline in the kit: what a test reads of it, and does to it. */

import type { PipelineSummary, TaskAnswer, TransactionAnswer } from '../../api/answers.ts';
import { type JsonObject, parseJson } from '../../common/json/exact.ts';
import type { Failure } from '../../common/model/fields.ts';
import { publicId } from '../../common/model/ids.ts';
import type { Actor } from '../../common/model/permissions.ts';
import { isAtRest, type Phase, type TaskStatus } from '../../common/model/statuses.ts';
import { quote } from '../../common/text/suggest.ts';
import type { UserCommand } from '../../engine/commands.ts';
import { isForeignTask, type Task, type TaskWithOutcome } from '../../engine/model.ts';
import { Redactor, redactorOf } from '../../redaction/redactor.ts';
import { pipelineText, taskText, transactionText } from '../../views/pipelines.ts';
import type { Driver } from './driver.ts';
import { isSelected, type Selector } from './faults.ts';
import type { PipelineRecord } from './memory/store.ts';
import { asClient, request } from './requests.ts';
import { type Call, callOf } from './workers.ts';

export interface Caller {
  /** Default: all of them. */
  permissions?: string[];
}

export interface Sending extends Caller {
  /** How long the signal waits unused. */
  ttl?: string;
}

export type { Call };

export const actorOf = ({ permissions = ['*'] }: Caller): Actor => ({ name: 'anonymous', permissions });

const read = <View>(text: string) => parseJson(text, 'value') as View;

/** Its methods resolve once nothing more can happen without time passing. Refusals are the client's errors. */
export class TestRun<Output = unknown> {
  readonly id: string;
  private readonly record: PipelineRecord;

  constructor(
    private readonly driver: Driver,
    uuid: string,
  ) {
    this.id = publicId('pipeline', uuid);
    this.record = driver.service.record(uuid);
    // A run that a test logs or compares shows its id, and not all the kit's data with its sensitive values.
    Object.defineProperties(this, { driver: { enumerable: false }, record: { enumerable: false } });
  }

  /** As the API gives it. */
  get pipeline(): PipelineSummary {
    return read(pipelineText(this.record.pipeline));
  }

  get phase(): Phase {
    return this.record.pipeline.phase;
  }

  get state(): string {
    return this.record.pipeline.state;
  }

  get results(): JsonObject {
    return this.pipeline.results;
  }

  /** Null until it has completed. */
  get output(): Output | null {
    return this.pipeline.output as Output | null;
  }

  /** With its sensitive values, which `output` hides as the API does. */
  get revealedOutput(): Output | null {
    return read<PipelineSummary>(pipelineText(this.record.pipeline, Redactor.NONE)).output as Output | null;
  }

  get error(): Failure | null {
    return this.pipeline.error;
  }

  /** The states that it has entered since `INIT`. */
  get path(): string[] {
    return this.record.transactions.map(({ toState }) => toState);
  }

  get transactions(): TransactionAnswer[] {
    return this.record.transactions.map((transaction) =>
      read(transactionText(transaction, redactorOf(this.record.pipeline))),
    );
  }

  get tasks(): TaskAnswer[] {
    return [...this.record.tasks.values()].map((task) =>
      read(taskText(task as TaskWithOutcome, redactorOf(this.record.pipeline))),
    );
  }

  get children(): TestRun[] {
    return this.childrenOf(this.record).map(({ pipeline }) => new TestRun(this.driver, pipeline.id));
  }

  /** What its handlers were given, and those of its children, in order. */
  get calls(): Call[] {
    const family = new Set(this.family().map(({ pipeline }) => pipeline.id));
    const tasks = this.driver.workers.handled.filter((task) => family.has(task.pipelineId));
    return tasks.map(callOf);
  }

  async shift(
    toState: string,
    { params, result, ...caller }: { params?: object; result?: unknown } & Caller = {},
  ): Promise<this> {
    request(this.driver.service, { op: 'shift', pipelineId: this.id, toState, params, result }, actorOf(caller));
    return this.settled();
  }

  async signal(name: string, payload?: unknown, { ttl, ...caller }: Sending = {}): Promise<this> {
    request(this.driver.service, { op: 'signal', pipelineId: this.id, name, payload, ttl }, actorOf(caller));
    return this.settled();
  }

  /** With `undo: false`, nothing is compensated. */
  async cancel(reason?: string, { undo }: { undo?: boolean } = {}): Promise<this> {
    return this.act({ op: 'cancel', pipelineId: this.record.pipeline.id, reason, undo });
  }

  /** Reports an open task by hand: one that has no handler in the kit, or has stalled. */
  async complete(step: Selector, result?: unknown): Promise<this> {
    request(this.driver.service, { op: 'complete', taskId: publicId('task', this.task(step, 'open').id), result });
    return this.settled();
  }

  /** Revives a step's dead task or, without a step, retries the stuck or failed pipeline, as an operator would. */
  async retry(step?: Selector, { rerun }: { rerun?: boolean } = {}): Promise<this> {
    if (step === undefined) return this.act({ op: 'retry', pipelineId: this.record.pipeline.id, rerun });
    return this.act({ op: 'retryTask', taskId: this.task(step, 'dead').id, rerun });
  }

  /** Skips ahead until it has ended or is stuck. Throws, saying what it waits for, if time alone cannot do that. */
  async finish(): Promise<this> {
    await this.driver.skipAhead(() => isAtRest(this.phase));
    if (isAtRest(this.phase)) return this;
    const waits = this.family().flatMap((record) => this.waitsOf(record));
    throw new Error(`The pipeline cannot finish by itself. In ${this.state}, it waits for ${waits.join(', or ')}.`);
  }

  private act(command: UserCommand): Promise<this> {
    asClient(() => this.driver.service.run({ command, origin: { actor: actorOf({}) } }));
    return this.settled();
  }

  private async settled(): Promise<this> {
    await this.driver.settle();
    return this;
  }

  private childrenOf({ tasks }: PipelineRecord): PipelineRecord[] {
    const ids = new Set([...tasks.values()].map(({ child }) => child?.pipelineId ?? ''));
    return [...ids].flatMap((id) => this.driver.service.store.pipelines.get(id) ?? []);
  }

  private family(): PipelineRecord[] {
    const family = [this.record];
    for (const record of family) for (const child of this.childrenOf(record)) family.push(child);
    return family;
  }

  private task(step: Selector, status: TaskStatus): Task {
    const tasks = this.family().flatMap((record) => [...record.tasks.values()]);
    const task = tasks.find((task) => task.status === status && isSelected(task, step));
    if (task) return task;
    const name = typeof step === 'string' ? step : step.address;
    throw new Error(`The pipeline is in ${this.state}, and has no ${status} task ${quote(name)}.`);
  }

  private waitsOf({ plan, pipeline, workingSet }: PipelineRecord): string[] {
    if (pipeline.problem) return [`a person, since ${quote(plan.name)} is stuck: ${pipeline.problem.message}`];
    const state = pipeline.ending ? undefined : plan.states.get(pipeline.state);
    const open = [...workingSet.values()].filter(
      ({ status, heldBy, child }) => (status === 'open' && !child) || heldBy === 'handler',
    );
    const describe = (task: Task) => {
      const { workers } = this.driver;
      if (isForeignTask(task) && !workers.hasHandler(task))
        return `an answer to ${quote(task.name)} (give one with kit.answer())`;
      const lacking = workers.serves(task) ? `address "${task.addressName}"` : `queue "${task.queueName}"`;
      return `task ${quote(task.name)}${workers.hasHandler(task) ? '' : ` (no handler has ${lacking})`}`;
    };
    return [
      ...new Set(open.map(describe)),
      ...[...(state?.manual.keys() ?? [])].map((toState) => `a shift to ${toState}`),
      ...[...(state?.signals.values() ?? [])].map(({ on }) => `the signal ${quote(on.signal)}`),
    ];
  }
}
