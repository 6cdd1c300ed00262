import type { SystemCommand } from '../../engine/commands.ts';
import type { StartChild } from '../../engine/effects.ts';
import type { Answer, Origin, Request } from '../types.ts';

export type AnyCommand = Request | SystemCommand | StartChild;

/** A command that waits for its batch. */
export interface Job {
  command: AnyCommand;
  origin: Origin;
  /** The outbox message that brought it, which the same commit deletes. */
  outboxMessage?: { id: string; afterId?: string };
  /**
   * Its pipeline, or the plan that it starts, must be read from the database: what was in memory proved stale, or might
   * be.
   */
  mustRead: boolean;
  /** Races that it has lost. */
  losses: number;
  /** It was in a batch that the database rejected, and may be the cause. */
  isSuspect: boolean;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

export function taskIdOf(command: AnyCommand): string | undefined {
  // A parent names its own task, for the child to answer.
  return 'taskId' in command && !('parentId' in command) ? command.taskId : undefined;
}

/** Both are safe to repeat as they are, and their answer must be today's, so an idempotency key adds nothing. */
export function isSignOfLife({ op }: AnyCommand): boolean {
  return op === 'heartbeat' || op === 'claim';
}
