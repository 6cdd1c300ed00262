/** Everything that can change a pipeline. */

import type { Json, JsonObject } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import type { RunState } from '../common/model/statuses.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { SensitivePaths } from '../plan/sensitive-paths.ts';
import type { Parent, Secrets, StoredFailure } from './model.ts';
import type { ActCommand } from './operator/act.ts';

export interface Start {
  params?: JsonObject;
  toState?: string;
  correlationId?: string | null;
  idempotencyKey?: string;
  parent?: Parent;
  originId?: string;
  /** What a parent asks it to hide, beyond what the plan says. */
  secrets?: Secrets;
  /** The time in the pipeline's id, where ids hold one: lists find a span of time by its ids. */
  createdAt?: number;
  trace?: TraceContext;
  /** Why it is to be set aside before its first move. */
  setAsideFor?: StoredFailure;
  /** Why it is only to be stored as failed: a trigger could not use its event. */
  refusal?: Failure;
}

export interface Shift {
  op: 'shift';
  pipelineId: string;
  toState: string;
  params?: JsonObject;
  result?: Json;
  taskId?: string;
  attempt?: number;
  expectedSequence?: number;
}
export type Complete = { op: 'complete'; taskId: string; attempt?: number; result?: Json };
export type Fail = {
  op: 'fail';
  taskId: string;
  attempt: number;
  error: Failure;
  retryable?: boolean;
};
export type Heartbeat = {
  op: 'heartbeat';
  taskId: string;
  attempt?: number;
  run?: { id: string; state: RunState | 'waiting'; deliveries?: number };
};
export type Claim = { op: 'claim'; taskId: string; attempt?: number; claimId: string };
/** `rerun` allows a claimed task, which may already have run, to run again. */
export type RetryTask = { op: 'retryTask'; taskId: string; rerun?: boolean; reason?: string };
export type SendSignal = {
  op: 'signal';
  pipelineId: string;
  name: string;
  payload?: Json;
  ttl?: string;
  expectedSequence?: number;
};

/** What users ask of an existing pipeline. */
export type UserCommand = Shift | Complete | Fail | Heartbeat | Claim | RetryTask | SendSignal | ActCommand;

export interface ChildEnded {
  op: 'childEnded';
  pipelineId: string;
  taskId: string;
  childId: string;
  output?: Json;
  /** What is sensitive in the output. */
  secrets?: Secrets;
  error?: StoredFailure;
  undoable?: true;
  /** All its work has been undone, or can be. */
  reversible?: true;
  retries?: number;
  rerunReason?: string;
  neverStarted?: true;
  /** It cannot resume, and the parent is to start a new one in its place. */
  restart?: true;
}

/** Paths that have become sensitive in the pipeline's parent, or in the child of its task `taskId`. */
export interface Hide {
  op: 'hide';
  pipelineId: string;
  taskId?: string;
  /** On the child's `params` and `output`. */
  marks?: SensitivePaths;
  /** What version 0.1.0 sent in place of marks. */
  texts?: string[];
}

export type CancelChild = { op: 'cancelChild'; pipelineId: string; retries?: number; undo?: false };

/** `taskId` is the parent's task, which waits for the child's end. */
type AskedOfChild = { pipelineId: string; parentId: string; taskId: string };
export type UndoChild = AskedOfChild & { op: 'undoChild'; retries?: number };
export type RetryChild = AskedOfChild & { op: 'retryChild'; retries: number; rerun?: true };

/** What a service that knows nothing of Shiftline has answered to the request with this attempt's correlation id. */
export interface ServiceAnswer {
  op: 'answer';
  taskId: string;
  attempt: number;
  /** Without it, the latest partial answer's result stands. */
  result?: Json;
  error?: Failure;
  /** More is to come. */
  isPartial?: true;
}

/** What the service itself asks. Each is harmless to repeat. */
export type SystemCommand =
  | { op: 'wake'; pipelineId: string }
  | { op: 'taskDue'; pipelineId: string; taskId: string }
  | { op: 'admit'; pipelineId: string; taskId: string; permitId: string }
  /** Fails a task whose report was refused on the reply queue. Only with `retryable` may it get another attempt. */
  | { op: 'kill'; taskId: string; attempt?: number; error: Failure; retryable?: boolean }
  | ServiceAnswer
  | Hide
  | CancelChild
  | UndoChild
  | RetryChild
  | ChildEnded;

export type Command = UserCommand | SystemCommand;
