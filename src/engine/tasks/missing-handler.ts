/** A consumer that lacks a task's handler has tried nothing. The task waits, and is offered again until one has it. */
import type { Failure } from '../../common/fields.ts';
import type { Draft } from '../draft.ts';
import type { Task } from '../model.ts';
import { moveTask } from './move.ts';
import { noteFailedAttempt } from './outcomes.ts';
import { withJitter } from './policy.ts';

/** Offers come quickly during a rolling deploy, and seldom where the handler has long been missing. */
const OFFER_DELAY = { shareOfWait: 0.1, minMs: 250, maxMs: 30_000 };

export function waitForHandler(draft: Draft, task: Task, error: Failure): void {
  const { unhandledSince = draft.now, forgivenAttempts = 0 } = task;
  // Only the first is recorded, or a long wait would fill the history.
  if (task.unhandledSince === undefined) noteFailedAttempt(draft, task, error);
  const { shareOfWait, minMs, maxMs } = OFFER_DELAY;
  const delayMs = Math.min(Math.max((draft.now - unhandledSince) * shareOfWait, minMs), maxMs);
  moveTask(draft, task.id, 'held', {
    heldBy: 'handler',
    dueAt: draft.now + withJitter(delayMs, draft.world.random()),
    forgivenAttempts: forgivenAttempts + 1,
    unhandledSince,
    error,
  });
}
