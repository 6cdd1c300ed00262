/** What can be asked of the runtime, by whom, and what it answers. */

import type { Json } from '../common/json/exact.ts';
import type { Refusal } from '../common/model/errors.ts';
import type { Actor } from '../common/model/permissions.ts';
import type { TraceContext } from '../common/tracing/trace-context.ts';
import type { Start, SystemCommand, UserCommand } from '../engine/commands.ts';
import type { StartChild } from '../engine/effects.ts';
import type { Pipeline, StoredFailure, TaskWithOutcome } from '../engine/model.ts';

export interface Init extends Pick<Start, 'params' | 'toState' | 'correlationId' | 'refusal'> {
  op: 'init';
  plan: { id: string } | { name: string };
  /** If the plan refuses to start, store a failed pipeline instead of answering with the refusal. */
  keepsRefusal?: boolean;
}
export type SignalByKey = {
  op: 'signalByKey';
  key: string;
  name: string;
  payload?: Json;
  ttl?: string;
  /** For a trigger's signal: the plan whose pipelines alone may use it. */
  planName?: string;
};
/** A command that a caller may send. */
export type Request = Init | SignalByKey | UserCommand;
export type AnyCommand = Request | SystemCommand | StartChild;

export interface Origin {
  actor: Actor;
  idempotencyKey?: string;
  /** Names the cron tick, event or message behind a trigger's command, so that it takes effect once. */
  once?: string;
  /** The body of that message, if its id is to be refused with any other. */
  onceBody?: Json;
  /** The caller's span. Null means that the command is not to be traced. */
  trace?: TraceContext | null;
  /**
   * Called before each try of the command, with about the size of its answer, and the plan if the answer shows the
   * pipeline. A refusal becomes the command's outcome.
   */
  reserveAnswer?(bytes: number, planId?: string): Refusal | undefined;
  /** It is from a queue's message, and may overtake no earlier command, even if it is an init. */
  isInOrder?: boolean;
  /** It is stored work that a replica has taken before, and has not finished. */
  isRetaken?: boolean;
}

export interface Submission {
  command: AnyCommand;
  origin: Origin;
  /** For a shift: since when it has waited behind its pipeline's signals. */
  waitsSince?: number;
  /** The outbox message that carried the command. The same commit deletes it. */
  outboxMessage?: { id: string; afterId?: string };
  /** For a start: why its pipeline is to be stored as stuck, without making a move. */
  setAsideFor?: StoredFailure;
}

/** The pipeline as the command left it (absent for a signal by key), and the task that the command named. */
export interface Answer {
  pipeline?: Pipeline;
  /** For a claim, its `payload` has been read too. */
  task?: TaskWithOutcome;
}

export interface CommandSink {
  /** Resolves after the commit. Commands for one pipeline apply in the order of the calls. */
  submit(command: AnyCommand, origin: Origin, outboxMessage?: Submission['outboxMessage']): Promise<Answer>;
}

export function taskIdOf(command: AnyCommand): string | undefined {
  // In a command from a parent to its child, `taskId` is the parent's task.
  return 'taskId' in command && !('parentId' in command) ? command.taskId : undefined;
}

/** These are safe to repeat, and must get a current answer each time, so their idempotency key is ignored. */
export function isHeartbeatOrClaim({ op }: AnyCommand): boolean {
  return op === 'heartbeat' || op === 'claim';
}
