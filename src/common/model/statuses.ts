export const PHASES = ['running', 'paused', 'compensating', 'stuck', 'completed', 'failed', 'cancelled'] as const;
export type Phase = (typeof PHASES)[number];

/** The phases in which a pipeline can still take items. The exception is one that got stuck while compensating. */
export const UNDER_WAY: readonly Phase[] = ['running', 'paused', 'stuck'];

export const TASK_STATUSES = ['held', 'open', 'done', 'dead', 'abandoned'] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];

export const BULK_STATUSES = ['running', 'done', 'stopped'] as const;

export function hasEnded(phase: Phase): boolean {
  return phase === 'completed' || phase === 'failed' || phase === 'cancelled';
}

/** What `?wait` waits for: nothing more will happen without a person. */
export function isAtRest(phase: Phase): boolean {
  return hasEnded(phase) || phase === 'stuck';
}

/** The phases to which each of an operator's acts may apply. */
export const PHASES_BY_OPERATION: Record<
  'cancel' | 'pause' | 'resume' | 'retry' | 'force' | 'migrate' | 'purge',
  readonly Phase[]
> = {
  cancel: UNDER_WAY,
  pause: ['running', 'stuck'],
  resume: ['paused'],
  retry: ['stuck', 'failed'],
  force: UNDER_WAY,
  migrate: UNDER_WAY,
  purge: PHASES.filter(hasEnded),
};

/**
 * What ran beside one run of a task's handler in its process: nothing, only handlers that had started earlier, or any.
 * An `ended` run can no longer count as a crash. A run's state changes only in this order.
 */
export const RUN_STATES = ['alone', 'newest', 'shared', 'ended'] as const;
export type RunState = (typeof RUN_STATES)[number];
