/** What a pipeline's records hold so that its commands can be replayed exactly, in the order of their arrival. */

import type { JournalEntry, Pipeline, TaskWithOutcome, Transaction } from './model.ts';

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
