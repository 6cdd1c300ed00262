/**
 * While a pipeline is paused, reports close their tasks as always, so repeats are recognised, places under limits are
 * freed and a fan-out costs no more. What waits is each move that follows from them. Ids sort by time, so the id of a
 * signal, of a kept shift and of the visit's outcome tell the order to make those moves in.
 */
import type { Draft } from '../draft.ts';
import { setPhase } from '../phase.ts';
import { advance } from '../settle.ts';
import { attemptDueAt } from '../tasks/policy.ts';
import { release } from '../tasks/release.ts';
import { offerSignals } from '../transitions/keys.ts';
import { type Move, visitOutcome } from '../transitions/moves.ts';
import { assertUnderWay } from './wrong-phase.ts';

export function pause(draft: Draft, reason: string | undefined): void {
  if (draft.pipeline.pausedAt !== undefined) return;
  assertUnderWay(draft, 'paused');
  draft.note('pause', { reason: reason ?? null });
  draft.update({ pausedAt: draft.now });
}

/** In place of settling. */
export function stayPaused(draft: Draft): void {
  const hasOutcome = visitOutcome(draft) !== undefined;
  if (hasOutcome !== (draft.pipeline.visit.outcomeId !== undefined)) {
    draft.updateVisit({ outcomeId: hasOutcome ? draft.world.newId() : undefined });
  }
  setPhase(draft, 'paused');
}

export function resume(draft: Draft, reason: string | undefined): void {
  assertUnderWay(draft, 'resumed');
  if (draft.pipeline.pausedAt === undefined) return;
  draft.note('resume', { reason: reason ?? null });
  makeKeptMoves(draft);
  draft.updateVisit({ outcomeId: undefined });
  liftPause(draft);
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
  // Signals at keys are not among the arrivals, as there may be any number. They come in between, and last.
  for (const arrival of arrivals) {
    if (draft.pipeline.visit.signalKeys) makeMoves((id) => id < arrival);
    makeMoves((id) => id <= arrival);
    previous = arrival;
  }
  if (draft.pipeline.visit.signalKeys) makeMoves(() => true);
}

/** Also for a paused pipeline that is cancelled, or forced to its end. */
export function liftPause(draft: Draft): void {
  draft.update({ pausedAt: undefined });
  offerSignals(draft);
  for (const { id, policy, startedAt, dueAt = 0 } of draft.tasksWhere((task) => task.status === 'open')) {
    if (dueAt > draft.now) continue;
    // Consumers are often stopped along with their pipelines, so an attempt that ran out gets its time again.
    const restartedAt = startedAt === undefined ? undefined : draft.now;
    const newDueAt = attemptDueAt(policy, draft.now, restartedAt);
    if (newDueAt !== undefined) draft.updateTask(id, { startedAt: restartedAt, dueAt: newDueAt });
  }
  const held = draft.tasksWhere((task) => task.heldBy === 'pause').map(({ id }) => id);
  for (const id of held.sort()) release(draft, id);
}
