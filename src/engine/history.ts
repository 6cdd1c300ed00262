/** What is on record of a pipeline. It is enough to replay its commands exactly, in the order of their arrival. */

import type { Json, JsonObject } from '../common/json/exact.ts';
import type { Failure } from '../common/model/fields.ts';
import type { Origins, Pipeline, TaskWithOutcome } from './model.ts';

export type Cause = 'shift' | 'done' | 'failed' | 'timer' | 'signal' | 'force';

export interface Transaction extends ShiftArrival {
  id: string;
  pipelineId: string;
  sequence: number;
  fromState: string;
  toState: string;
  /** The keys that this shift added. */
  params: JsonObject;
  /** Those of them that the request brought although the item sets them too. */
  alsoGiven?: string[];
  /** The pipeline's `revision` as it left `fromState`. Version 0.1.0 recorded none. */
  revision?: number;
  cause: Cause;
  actor: string;
  createdAt: number;
  /** What the item's guards saw beyond params, so that history can be replayed. */
  trigger?: string;
  results?: JsonObject;
  /** Of its `results`, where the pipeline had secrets. */
  origins?: Origins;
  error?: Failure;
}

/** One change to a pipeline's data: params that were added, or a result that was set, or removed if it has no value. */
export type DataChange = { revision: number; sequence: number; createdAt: number } & (
  | { scope: 'params'; value: JsonObject }
  | { scope: 'results'; name: string; value?: Json }
);

/** What happened to a pipeline between its transactions. */
export interface JournalEntry extends Arrival, ReplayFacts {
  id: string;
  pipelineId: string;
  sequence: number;
  kind:
    | 'attemptFailed'
    | 'signal'
    | 'reminder'
    | 'cancel'
    | 'retry'
    | 'pause'
    | 'resume'
    | 'force'
    | 'migrate'
    | 'resend';
  actor: string;
  createdAt: number;
  detail: JsonObject;
}

export interface Arrival {
  /**
   * Numbers the commands that left a record in one visit, since times can be equal or come from different clocks. The
   * first is 0, which is left out: most visits have no other. Version 0.1.0 numbered none.
   */
  arrival?: number;
}

/** Of the request, where the cause is a shift. */
export interface ShiftArrival extends Arrival {
  /** When it came, if that was during a pause. */
  keptAt?: number;
}

/** Of the success that made the task done. Its time is the task's `updatedAt`. */
export interface TaskArrival extends Arrival {
  /** The visit in which it came, unless that is the task's own. */
  doneInSequence?: number;
  /** Whether it changed `results`. If this is absent, it did so if the task has a `result`. */
  setsResult?: boolean;
}

/** What a journal entry holds beyond the `detail` that people are shown. */
export interface ReplayFacts {
  /** The failed attempt was its task's last. */
  dead?: { awaitsPerson?: true; needsPerson?: true };
  /** Of a signal sent to the pipeline's id: its expiry, and the permissions that its items require and its sender lacks. */
  expiresAt?: number;
  lacks?: string[];
  /** The signal had been waiting at its key, behind more than one command could examine. */
  wasInBacklog?: true;
  /** Of a signal sent to a key, and taken in a resume: how many of the `keptArrivals` were older. */
  olderArrivals?: number;
}

/** A pipeline with all that is on record of it. The lists may hold rows written after the pipeline was read. */
export interface History {
  pipeline: Pipeline;
  /** Each list is oldest first. */
  transactions: Transaction[];
  journal: JournalEntry[];
  tasks: TaskWithOutcome[];
  /** When the pipeline was read. */
  readAt: number;
}
