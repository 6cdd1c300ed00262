import { Refusal } from '../../common/errors.ts';
import { didYouMean, quote, quoteAll } from '../../common/suggest.ts';
import { attachedTo, resultNameOf } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import { forgetLastRound } from '../rounds.ts';
import { beginVisit, changeState } from '../take-item.ts';
import { assertUnderWay } from './wrong-phase.ts';

/** Enters a state by no item. A paused pipeline stays paused, unless the state ends it. */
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
  const skipped = workPassedOver(draft, toState);
  if (skipped.length > 0 && !skip) {
    const message =
      `Force runs no actions, so ${quote(toState)} would skip ${quoteAll(skipped)} and move on as if that were done. ` +
      'To have it run, force the pipeline to the state before. To go on without it, send "skip": true.';
    throw new Refusal('INVALID_TRANSITION', message, { currentStatus: draft.pipeline.state, skipped });
  }
  draft.note('force', {
    fromState: draft.pipeline.state,
    toState,
    reason: reason ?? null,
    ...(skipped.length > 0 && { skipped }),
  });
  changeState(draft, toState, { cause: 'force' }, {});
  for (const name of skipped) forgetLastRound(draft, name);
  beginVisit(draft);
}

/** The steps that the state would wait for. Entered without them, it is done at once. */
function workPassedOver({ plan }: Draft, state: string): string[] {
  if (plan.states.get(state)?.done.length === 0) return [];
  const entering = plan.definition.items.filter(({ stateName }) => stateName === state);
  return [...new Set(entering.flatMap(attachedTo).map(resultNameOf))];
}
