/** What a scenario needs of a way to run plans. To add one, implement `Target`, and give it a test file that calls `behaviourOf`. */
import type { PipelineSummary, TaskAnswer } from '../../../src/api/answers.ts';
import type { Handlers } from '../../../src/sdk/consumer/handler.ts';

export interface Target {
  hasQueueTriggers: boolean;
  /** Makes plans and handlers ready for one test, with the clock at the start of an hour. */
  deploy(plans: { name: string; planDefinition: object }[], handlers: Handlers): Promise<Deployment>;
}

/** A refusal rejects with its `code` and `message`. */
export interface Deployment {
  /** Gives the pipeline's id. */
  start(planName: string, params?: object, options?: { correlationId?: string }): Promise<string>;
  signal(id: string, name: string, payload?: unknown, options?: { ttl?: string }): Promise<unknown>;
  signalKey(key: string, name: string, payload?: unknown, options?: { ttl?: string }): Promise<unknown>;
  cancel(id: string): Promise<unknown>;
  /** Retries a step's dead task or, without a step, the pipeline. */
  retry(id: string, step?: string): Promise<unknown>;
  /** Reports the step's oldest open task by hand. */
  complete(id: string, step: string, result?: unknown): Promise<unknown>;
  publish(queue: string, body: object, messageId?: string): Promise<unknown>;
  /** The kit stops at each due time on the way and a service does not, so a scenario goes one due time at a time. */
  advance(duration: string): Promise<void>;

  pipeline(id: string): Promise<PipelineSummary>;
  /** Both lists are oldest first. */
  pipelines(planName: string): Promise<PipelineSummary[]>;
  tasks(id: string): Promise<TaskAnswer[]>;
  /** Runs a block of `expect`s on what the target has come to, once it has done what is due. */
  settled(check: () => unknown): Promise<void>;
}
