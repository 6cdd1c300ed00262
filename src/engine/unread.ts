/** The store leaves a task's large values, and tasks that are rarely needed, unread until a decision asks for them. */

import type { Task } from './model.ts';

/** Stands for a value that has not been read. `Draft.read` gives the value. Only the store understands `reference`. */
export class Unread<Value = unknown> {
  declare private readonly value: Value;

  constructor(
    readonly reference: string,
    /** About how much it takes to read, or its weight if that is more. */
    readonly bytes: number,
  ) {}
}

export type Lazy<Value> = Value | Unread<Value>;

/** A search is made once for each `name`, so that must say all that `matches` depends on besides the task. */
export interface TaskSearch {
  name: string;
  matches(task: Task): unknown;
}

/**
 * Each method throws if it must read first. The command is then undone, and is run again once the read is done.
 */
export interface LazyStore {
  /** Ensures that the draft's `storedTasks` hold all the tasks that still matter, from this visit on. */
  requireTasks(pipelineId: string, fromSequence: number): void;
  /**
   * The same for the tasks that are live or have a child running, of as many visits before `endSequence` as one command
   * can take on. Returns the earliest of those visits.
   */
  requireLiveTasks(pipelineId: string, endSequence: number): number;
  /** The same for those that match, of any visit. With `first`, only for one that was not among them. */
  requireMatches(pipelineId: string, search: TaskSearch, which: 'all' | 'first'): void;
  requireTask(pipelineId: string, taskId: string): void;
  valuesOf(pipelineId: string, unread: Unread[]): unknown[];
}
