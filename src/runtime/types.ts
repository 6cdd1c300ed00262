/** What the ways in (HTTP, the reply queue) see of the runtime. Failures are `Refusal`s or database errors. */

import type { Json } from '../common/json.ts';
import type { Actor } from '../common/permissions.ts';
import type { TraceContext } from '../common/trace-context.ts';
import type { PollOptions } from '../delivery/pollers.ts';
import type { Start, UserCommand } from '../engine/commands.ts';
import type { Pipeline, Task } from '../engine/model.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import type { LoadShedder } from './load-shedder.ts';

export interface Init extends Pick<Start, 'params' | 'toState' | 'correlationId'> {
  op: 'init';
  plan: { id: string } | { name: string };
  /** A refusal by the plan is stored as a failed pipeline. */
  keepsRefusal?: boolean;
}
export type SignalByKey = { op: 'signalByKey'; key: string; name: string; payload?: Json; ttl?: string };
export type Request = Init | SignalByKey | UserCommand;

export interface Origin {
  actor: Actor;
  idempotencyKey?: string;
  /** Names the tick, event or message behind an init. */
  once?: string;
  /** The span that asks. Null where it has been decided that there is no trace. */
  trace?: TraceContext | null;
}

/** The pipeline as the command left it (absent for a signal by key), and the task that the command named. */
export interface Answer {
  pipeline?: Pipeline;
  task?: Task;
}

export interface Runtime {
  plans: PlanCatalog;
  /** Aborts when a shutdown begins. */
  stopping: AbortSignal;
  /** Resolves after the commit. Requests for one pipeline apply in the order of the calls. */
  submit(request: Request, origin: Origin): Promise<Answer>;
  /** Ask it before `submit` and `waitForRest`, which refuse nothing themselves. */
  loadShedder: LoadShedder;
  /** The pipeline once it has ended or is stuck, or as it stands when the time is up or the signal aborts. */
  waitForRest(pipeline: Pipeline, waitMs: number, signal?: AbortSignal): Promise<Pipeline>;
  /** Messages as JSON text. Refused where a broker delivers them. */
  poll(options: PollOptions, signal?: AbortSignal): Promise<string[]>;
  /** A bulk job has been stored. */
  lookForJobs(): void;
  /** Whether a consumer has lately polled this replica for the queue. */
  isPolled(queueName: string): boolean;
  /** The first step of a shutdown: held requests are answered, and the loops take no new work. */
  drain(): Promise<void>;
  /** The second: what is under way is committed and published. */
  close(): Promise<void>;
}
