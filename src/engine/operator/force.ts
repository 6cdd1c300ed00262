import { Refusal } from '../../common/errors.ts';
import { didYouMean, quote } from '../../common/suggest.ts';
import type { Draft } from '../draft.ts';
import { beginVisit, changeState } from '../take-item.ts';
import { assertUnderWay } from './wrong-phase.ts';

/** Enters a state by no item. A paused pipeline stays paused, unless the state ends it. */
export function force(draft: Draft, toState: string, reason: string | undefined): void {
  assertUnderWay(draft, 'forced');
  const { states } = draft.plan;
  if (!states.has(toState)) {
    const message = `The pipeline's plan has no state ${quote(toState)}.${didYouMean(toState, states.keys())}`;
    throw new Refusal('INVALID_TRANSITION', message, { currentStatus: draft.pipeline.state });
  }
  draft.note('force', { fromState: draft.pipeline.state, toState, reason: reason ?? null });
  changeState(draft, toState, { cause: 'force' }, {});
  beginVisit(draft);
}
