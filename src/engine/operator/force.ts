import { Refusal } from '../../common/errors.ts';
import { didYouMean, quote, quoteAll } from '../../common/suggest.ts';
import { itemsEntering, stepsOf } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import { commitWork } from '../ending/undo-stack.ts';
import { assertUnderWay } from '../phase.ts';
import { forgetLastRound } from '../rounds.ts';
import { beginVisit, changeState } from '../take-item.ts';

/** Enters a state without taking an item. A paused pipeline stays paused, unless the state ends it. */
export function force(
  draft: Draft,
  { toState, skip, reason }: { toState: string; skip?: boolean; reason?: string },
): void {
  assertUnderWay(draft, 'forced');
  const { states } = draft.plan;
  if (!states.has(toState)) {
    const message = `The pipeline's plan has no state ${quote(toState)}.${didYouMean(toState, states.keys())}`;
    throw new Refusal('INVALID_TRANSITION', message, { currentStatus: draft.pipeline.state });
  }
  const entering = itemsEntering(draft.plan, toState);
  // Entered without the tasks that it would wait for, the state is done at once.
  const skipped = states.get(toState)?.done.length ? stepsOf(entering) : [];
  if (skipped.length > 0 && !skip) {
    const message =
      `Force runs no actions, so ${quote(toState)} would skip ${quoteAll(skipped)} and move on as if that were done. ` +
      'To have it run, force the pipeline to the state before. To go on without it, send "skip": true.';
    throw new Refusal('INVALID_TRANSITION', message, { currentStatus: draft.pipeline.state, skipped });
  }
  draft.journal('force', {
    fromState: draft.pipeline.state,
    toState,
    reason: reason ?? null,
    ...(skipped.length > 0 && { skipped }),
  });
  changeState(draft, toState, { cause: 'force' }, {});
  if (entering.length > 0 && entering.every(({ commit }) => commit)) commitWork(draft);
  for (const name of skipped) forgetLastRound(draft, name);
  beginVisit(draft);
}
