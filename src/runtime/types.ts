/** What the use cases and telemetry see of the runtime. Failures are `Refusal`s or database errors. */

import type { PollOptions } from '../delivery/pollers.ts';
import type { SendTracer } from '../delivery/tracing.ts';
import type { Draft } from '../engine/draft.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Answer, AnyCommand, Origin, Request } from '../rules/commands.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import type { LoadShedder } from './load-shedder.ts';
import type { Unbound } from './triggers/bindings.ts';
import type { Webhooks } from './triggers/webhooks.ts';

export interface CommitObserver {
  batchCommitted(commands: number, durationMs: number): void;
  /** `before` is undefined for a new pipeline. */
  committed(draft: Draft, before: Pipeline | undefined): void;
}

export type Submit = (origin: Origin) => Promise<Answer>;

export interface WorkTracer extends SendTracer {
  /** Calls `submit` at once, with the origin that the command is to have. */
  command(command: AnyCommand, origin: Origin, submit: Submit): Promise<Answer>;
  ended(pipeline: Pipeline): void;
}

/** Each is undefined while it is switched off. */
export interface Observers {
  metrics: CommitObserver | undefined;
  tracing: WorkTracer | undefined;
}

export interface Runtime {
  plans: PlanCatalog;
  /** Aborts when a shutdown begins. */
  stopping: AbortSignal;
  /** Resolves after the commit. Requests for one pipeline apply in the order of the calls. */
  submit(request: Request, origin: Origin): Promise<Answer>;
  /** Check it before `submit` and `waitForRest`: they count load, but never refuse it. */
  loadShedder: LoadShedder;
  /** The pipeline once it has ended or is stuck, or as it stands when the time is up or the signal aborts. */
  waitForRest(pipeline: Pipeline, waitMs: number, signal?: AbortSignal): Promise<Pipeline>;
  /** Messages as JSON text. Refused where a broker delivers them. */
  poll(options: PollOptions, signal?: AbortSignal): Promise<string[]>;
  webhooks: Webhooks;
  /** After a change of the plan's versions. Resolves once its triggers' bindings exist, or to why they do not. */
  bindExchanges(planName: string): Promise<Unbound[]>;
  /** A bulk job has been stored. */
  lookForJobs(): void;
  /** Whether a consumer has lately polled this replica for the queue. */
  isPolled(queueName: string): boolean;
  /** The first step of a shutdown: held requests are answered, and the loops take no new work. */
  drain(): Promise<void>;
  /** The second step: what is under way is committed and published. */
  close(): Promise<void>;
}
