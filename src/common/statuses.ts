export const PHASES = ['running', 'paused', 'compensating', 'stuck', 'completed', 'failed', 'cancelled'] as const;
export type Phase = (typeof PHASES)[number];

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
