/**
 * While a pipeline is paused, reports close their tasks as usual. So repeats are recognised, permits are returned, and
 * a fan-out costs no more. Only the moves that would follow wait for the resume. They are then made in the order of
 * their ids, which sort by time: the ids of the signals, of a kept shift, and of the visit's outcome.
 */

import type { Draft } from '../draft.ts';
import { assertUnderWay, setPhase } from '../phase.ts';
import { advance } from '../settle.ts';
import { attemptDueAt } from '../tasks/policy.ts';
import { readAheadForRelease, release } from '../tasks/release.ts';
import { offerSignals } from '../transitions/keys.ts';
import { type Move, visitOutcome } from '../transitions/moves.ts';
import type { ActOf } from './act.ts';

export function pause(draft: Draft, { reason }: ActOf<'pause'>): void {
  if (draft.pipeline.pausedAt !== undefined) return;
  assertUnderWay(draft, 'paused');
  draft.journal('pause', { reason: reason ?? null });
  draft.update({ pausedAt: draft.now });
}

/** What `settle` does for a paused pipeline: it only records when the awaited tasks reached their outcome. */
export function stayPaused(draft: Draft): void {
  const hasOutcome = visitOutcome(draft) !== undefined;
  if (hasOutcome !== (draft.pipeline.visit.outcomeId !== undefined)) {
    draft.updateVisit({ outcomeId: hasOutcome ? draft.world.newId() : undefined });
  }
  setPhase(draft, 'paused');
}

export function resume(draft: Draft, { reason }: ActOf<'resume'>): void {
  assertUnderWay(draft, 'resumed');
  if (draft.pipeline.pausedAt === undefined) return;
  draft.journal('resume', { reason: reason ?? null });
  makeKeptMoves(draft);
  draft.updateVisit({ outcomeId: undefined });
  endPause(draft);
}

function makeKeptMoves(draft: Draft): void {
  const { signals = [], visit } = draft.pipeline;
  const arrivals = [...signals.map(({ id }) => id), visit.keptShift?.id ?? [], visit.outcomeId ?? []].flat().sort();
  let previous = '';
  const makeMoves = (hasArrived: (id: string) => boolean) => {
    const effectCount = draft.effects.length;
    // What did not apply before is tried again only once something has changed.
    const isDue = (id: string) => hasArrived(id) && (id > previous || draft.effects.length > effectCount);
    advance(draft, ({ timer, arrivalId }: Move) => !timer && (arrivalId === undefined || isDue(arrivalId)));
  };
  // Signals sent to keys are not listed, as there may be any number. They are tried before each arrival, and at the
  // end.
  for (const arrival of arrivals) {
    if (draft.pipeline.visit.signalKeys) makeMoves((id) => id < arrival);
    makeMoves((id) => id <= arrival);
    previous = arrival;
  }
  if (draft.pipeline.visit.signalKeys) makeMoves(() => true);
}

/** Also for a paused pipeline that is cancelled, or forced to its end. */
export function endPause(draft: Draft): void {
  draft.update({ pausedAt: undefined });
  offerSignals(draft);
  for (const { id, policy, startedAt, dueAt = 0 } of draft.tasksWhere((task) => task.status === 'open')) {
    if (dueAt > draft.now) continue;
    // Consumers are often stopped along with their pipelines, so an attempt that ran out gets its time again.
    const restartedAt = startedAt === undefined ? undefined : draft.now;
    const newDueAt = attemptDueAt(policy, draft.now, restartedAt);
    if (newDueAt !== undefined) draft.updateTask(id, { startedAt: restartedAt, dueAt: newDueAt });
  }
  const held = draft.tasksWhere((task) => task.heldBy === 'pause');
  readAheadForRelease(draft, held);
  for (const id of held.map(({ id }) => id).sort()) release(draft, id);
}
