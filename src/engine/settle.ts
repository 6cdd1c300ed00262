/** After every command: take automatic items until the pipeline has to wait, then work out its phase. */

import { Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { MAX_AUTOMATIC_ITEMS } from '../common/model/limits.ts';
import { quote } from '../common/text/suggest.ts';
import { type CompiledItem, isSignalItem } from '../plan/compile.ts';
import type { Draft } from './draft.ts';
import { beginEnding } from './ending/begin.ts';
import { continueEnding } from './ending/continue.ts';
import { endPause, staysPaused } from './operator/pause.ts';
import { failureOf, isUnderWay, setPhase } from './phase.ts';
import { rememberTexts, verbatim } from './secrets/taint.ts';
import {
  countMove,
  hasDoneItsShare,
  hasStopped,
  noticeDueTimers,
  saveProgress,
  signalWork,
} from './transitions/catch-up.ts';
import { errorOfDeadTask, type Move, possibleMoves, visitOutcome } from './transitions/moves.ts';

export const DEADLINE_PASSED: Failure = { message: 'The pipeline did not end before its deadline.', code: 'DEADLINE' };

export function settle(draft: Draft): void {
  if (!draft.pipeline.setAside) {
    noticeDueTimers(draft);
    runUntilWaiting(draft);
    saveProgress(draft);
  }
  rememberTexts(draft, draft.allowance.computedSecrets);
}

function runUntilWaiting(draft: Draft): void {
  if (draft.pipeline.pausedAt !== undefined) {
    if (isUnderWay(draft.pipeline) && staysPaused(draft)) return;
    endPause(draft);
  }
  const { deadlineAt = Infinity } = draft.pipeline;
  if (deadlineAt <= draft.now) passDeadline(draft, deadlineAt);
  const refused = advance(draft);
  if (draft.pipeline.ending) continueEnding(draft, draft.pipeline.ending);
  else if (isUnderWay(draft.pipeline)) {
    // Whether it is stuck is worked out each time, so that any command that removes the cause also ends the phase.
    const problem = refused ?? (hasStopped(draft) ? undefined : findProblem(draft));
    setPhase(draft, problem ? 'stuck' : 'running', problem);
  }
}

function passDeadline(draft: Draft, deadlineAt: number): void {
  // After an outage, timers that fell due before the deadline still come before it, and later ones never do.
  const { sequence, visit } = draft.pipeline;
  const timers = visit.timers?.filter(({ dueAt }) => dueAt < deadlineAt);
  if (timers?.length) {
    draft.updateVisit({ timers });
    advance(draft);
    // A retry starts the later ones again.
    const all = [...(draft.pipeline.visit.timers ?? []), ...(visit.timers?.slice(timers.length) ?? [])];
    if (draft.pipeline.sequence === sequence && isUnderWay(draft.pipeline)) draft.updateVisit({ timers: all });
  }
  if (!isUnderWay(draft.pipeline) || hasStopped(draft)) return;
  beginEnding(draft, 'failed', DEADLINE_PASSED);
}

/**
 * Makes automatic moves until none applies, or the command has done its share of the signals. If a move was refused in
 * the state where it stops, returns that failure.
 */
export function advance(draft: Draft, isAllowed?: (move: Move) => boolean): Failure | undefined {
  const { sequence, catchUp } = draft.pipeline;
  let lastAllowed = sequence + MAX_AUTOMATIC_ITEMS - (catchUp?.sequence === sequence ? catchUp.automaticItems : 0);
  visits: while (isUnderWay(draft.pipeline) && !draft.pipeline.visit.halted && !hasStopped(draft)) {
    let refusal: Refusal | undefined;
    for (const move of possibleMoves(draft)) {
      if (isAllowed && !isAllowed(move)) continue;
      if (move.usesSignal && (move.yields || hasDoneItsShare(draft))) {
        const automaticItems = draft.pipeline.sequence + MAX_AUTOMATIC_ITEMS - lastAllowed;
        signalWork(draft).stop = { automaticItems, yields: move.yields || undefined };
        break;
      }
      if (draft.pipeline.sequence >= lastAllowed && !move.usesSignal) {
        draft.updateVisit({ halted: true });
        return undefined;
      }
      const made = draft.attempt(move.make);
      if (made instanceof Refusal) {
        refusal ??= made;
        move.onRefusal?.();
      } else if (made) {
        if (move.usesSignal) lastAllowed = draft.pipeline.sequence + MAX_AUTOMATIC_ITEMS;
        countMove(draft);
        continue visits;
      }
    }
    return refusal && verbatim(draft, failureOf(refusal));
  }
  return undefined;
}

function findProblem(draft: Draft): Failure | undefined {
  const { state, pipeline } = draft;
  if (pipeline.visit.halted) {
    const message = `It took ${MAX_AUTOMATIC_ITEMS} automatic items without waiting for anything, and was stopped in ${quote(state.name)}.`;
    return { message, code: 'ENDLESS_LOOP' };
  }
  if (!state.awaitsTasks) return errorOfDeadTask(draft) ?? deadEnd(draft);
  const outcome = visitOutcome(draft);
  if (outcome === 'failed' && !pipeline.visit.spent?.includes('failed')) return errorOfDeadTask(draft);
  return outcome && deadEnd(draft);
}

const leaves = (items: CompiledItem[] = []) => items.some((item) => item.stateName !== undefined);

/** The failure if nothing can end the visit any more. For a visit that awaits no tasks, or no longer does. */
function deadEnd(draft: Draft): Failure | undefined {
  const { state, pipeline } = draft;
  if (state.manual.size > 0) return undefined;
  const { awaited = 0, finished = 0, dead = 0, spent } = pipeline.visit;
  const waitsOnGuards = leaves(state.done) && visitOutcome(draft) === 'done' && !spent?.includes('done');
  // After a `join` is reached, the tasks that are still running may bring the result that a guard needs.
  if (waitsOnGuards && finished + dead < awaited) return undefined;
  // Even a signal or timer that stays in the state may change what the guards of `done` see.
  const canStillMove = (items?: CompiledItem[]) => leaves(items) || (waitsOnGuards && items?.some(changesData));
  if ([...state.signals.values()].some(({ items }) => canStillMove(items))) return undefined;
  if (pipeline.visit.timers?.some(({ trigger }) => canStillMove(state.timers.get(trigger)?.items))) return undefined;
  const guards = state.done.flatMap((item) => item.when ?? []);
  const cause = guards.length > 0 ? `None of these guards holds: ${guards.map(quote).join(', ')}. ` : '';
  return { message: `${cause}Nothing is left that could take it out of ${quote(state.name)}.`, code: 'NO_WAY_OUT' };
}

function changesData(item: CompiledItem): boolean {
  return item.set !== undefined || item.assign !== undefined || isSignalItem(item);
}
