/**
 * A child's side of its parent's retry. It resumes where it stopped. One that cannot is replaced by a new pipeline,
 * which needs `rerun` unless the old one has left no work behind.
 */
import { Refusal } from '../../common/errors.ts';
import { publicId } from '../../common/ids.ts';
import { retryRefused, tellParent } from '../children.ts';
import type { CancelChild, RetryChild } from '../commands.ts';
import type { Draft } from '../draft.ts';
import { cancel, isUndoing } from '../ending/begin.ts';
import { isReversible } from '../ending/reversible.ts';
import type { Ending } from '../model.ts';
import { isUnderWay } from '../phase.ts';
import { rerunReasonOf } from '../tasks/revive.ts';
import { obstacleToReopening, pickUp, reopen, unfinishedTasks } from './retry.ts';

/** Why retrying this ended child could do some work twice. */
export function rerunReasonOfChild(draft: Draft, ending: Ending): string | undefined {
  const child = `its child pipeline ${publicId('pipeline', draft.pipeline.id)}`;
  const obstacle = obstacleToReopening(draft, ending);
  if (obstacle) {
    if (isReversible(draft)) return undefined;
    return `${child} cannot resume, since ${obstacle}, and a new one would repeat work that has not been undone`;
  }
  const risky = unfinishedTasks(draft).find(rerunReasonOf);
  return risky && (risky.child?.rerunReason ?? `${child} has a task that was claimed, and may have run`);
}

export function retryForParent(draft: Draft, request: RetryChild): void {
  const { parent, ending } = draft.pipeline;
  if (!parent || !ending || request.retries <= (parent.retries ?? 0)) return;
  draft.update({ parent: { ...parent, retries: request.retries } });

  const { rerun } = request;
  const rerunReason = rerunReasonOfChild(draft, ending);
  if (rerunReason && !rerun) draft.post(retryRefused(request, rerunReason));
  else if (obstacleToReopening(draft, ending)) tellParent(draft, { restart: true });
  else {
    const refusal = draft.attempt(() => {
      draft.note('retry', { reason: 'Its parent was retried.', error: draft.pipeline.error ?? null });
      reopen(draft, ending);
      pickUp(draft, rerun);
    });
    if (refusal instanceof Refusal) tellParent(draft);
  }
}

export function cancelForParent(draft: Draft, { retries = 0, undo }: CancelChild): void {
  const { parent } = draft.pipeline;
  if (!parent || retries < (parent.retries ?? 0)) return;
  if (retries > (parent.retries ?? 0)) {
    // The cancel has overtaken the retry that it cancels, so the child is still at its earlier end.
    draft.update({ parent: { ...parent, retries } });
    tellParent(draft);
  }
  if (isUnderWay(draft.pipeline) || (undo === false && isUndoing(draft.pipeline))) {
    cancel(draft, { reason: 'Its parent no longer waits for it.', undo });
  }
}
