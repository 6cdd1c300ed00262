/** What an operator can do to a pipeline. Each act is journalled, with who and why. */
import { Refusal } from '../../common/model/errors.ts';
import { didYouMean, quote, quoteAll } from '../../common/text/suggest.ts';
import { hasForm, itemsEntering, stepsOf } from '../../plan/compile.ts';
import type { Draft } from '../draft.ts';
import { commitWork } from '../ending/undo-stack.ts';
import { assertUnderWay } from '../phase.ts';
import { forgetLastRound } from '../rounds.ts';
import { beginVisit, changeState } from '../take-item.ts';
import { type Expected, refusalIfChanged } from './expected.ts';
import type { StateMap } from './migrate.ts';

export type Act = { reason?: string } & (
  | { op: 'cancel'; undo?: boolean }
  | { op: 'pause' }
  | { op: 'resume' }
  | { op: 'retry'; rerun?: boolean }
  | { op: 'force'; toState: string; skip?: boolean }
  | { op: 'migrate'; planId: string; stateMap?: StateMap }
);

export type ActOf<Op extends Act['op']> = Omit<Extract<Act, { op: Op }>, 'op'>;
export type ActCommand = Act & { pipelineId: string; expected?: Expected };

/** Makes a handler that first checks that the pipeline is still as the operator expects. */
export function asAct<Handled>(handle: (draft: Draft, command: Handled) => void) {
  return (draft: Draft, command: Handled & ActCommand): void => {
    assertAsExpected(draft, command);
    handle(draft, command);
  };
}

export function assertAsExpected(draft: Draft, { expected = {} }: ActCommand): void {
  const changed = refusalIfChanged(draft.pipeline, expected, hasForm(draft.state));
  if (changed) throw changed;
}

/** Enters a state without taking an item. A paused pipeline stays paused, unless the state ends it. */
export function force(draft: Draft, { toState, skip, reason }: ActOf<'force'>): void {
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
