/**
 * While a pipeline is paused, reports close their tasks as usual. So repeats are recognised, permits are returned, and
 * a fan-out costs no more. Only the moves that would follow wait for the resume. They are then made in the order of
 * their ids, which sort by time: the ids of the signals, of a kept shift, and of the visit's outcome.
 */

import type { Draft } from '../draft.ts';
import type { Outline, Task } from '../model.ts';
import { assertUnderWay, setPhase } from '../phase.ts';
import { advance } from '../settle.ts';
import { attemptDueAt } from '../tasks/policy.ts';
import { readAheadForRelease, release } from '../tasks/release.ts';
import { endCatchUp, hasStopped, isResuming, signalWork } from '../transitions/catch-up.ts';
import { offerSignals } from '../transitions/keys.ts';
import { type Move, visitOutcome } from '../transitions/moves.ts';
import type { ActOf } from './act.ts';

/** These sort before and after every id. */
const [FIRST_ID, LAST_ID] = ['-', '~'];

export function pause(draft: Draft, { reason }: ActOf<'pause'>): void {
  const { pausedAt = draft.now } = draft.pipeline;
  if (draft.pipeline.pausedAt !== undefined && !isResuming(draft.pipeline)) return;
  assertUnderWay(draft, 'paused');
  draft.journal('pause', { reason: reason ?? null });
  endCatchUp(draft);
  draft.update({ pausedAt });
}

/** `settle` then makes the kept moves. The pipeline stays paused until it has, which may take several commands. */
export function resume(draft: Draft, { reason }: ActOf<'resume'>): void {
  assertUnderWay(draft, 'resumed');
  const { pipeline, now } = draft;
  if (pipeline.pausedAt === undefined || isResuming(pipeline)) return;
  draft.journal('resume', { reason: reason ?? null });
  extendSignals(draft, pipeline.pausedAt);
  draft.update({
    catchUp: { resumesBefore: '', automaticItems: 0, sequence: pipeline.sequence, since: now, wakeAt: now },
  });
}

/** For the signals that expired during the pause: a loop takes only the first at the resume, and the rest later. */
function extendSignals(draft: Draft, pausedAt: number): void {
  const { signals, visit } = draft.pipeline;
  const ms = draft.now - pausedAt;
  for (const { name, key } of visit.signalKeys ?? [])
    draft.effects.push({ kind: 'signalsExtended', name, key, pausedAt, ms });
  const extended = signals?.map((signal) => {
    const { expiresAt = Infinity } = signal;
    return expiresAt > pausedAt && expiresAt <= draft.now ? { ...signal, expiresAt: expiresAt + ms } : signal;
  });
  draft.update({ signals: extended });
}

/** What `settle` does for a paused pipeline. Returns false once a resume has made all the kept moves. */
export function staysPaused(draft: Draft): boolean {
  noteOutcome(draft, () => draft.world.newId());
  const resumesBefore = draft.pipeline.catchUp?.resumesBefore;
  if (resumesBefore !== undefined) {
    makeKeptMoves(draft, resumesBefore);
    if (!hasStopped(draft)) {
      draft.updateVisit({ outcomeId: undefined });
      return false;
    }
    // An outcome that the kept moves brought about waits for no later arrival.
    noteOutcome(draft, () => FIRST_ID);
  }
  setPhase(draft, 'paused');
  return true;
}

/** Records when the awaited tasks reached their outcome. */
function noteOutcome(draft: Draft, newId: () => string): void {
  const hasOutcome = visitOutcome(draft) !== undefined;
  if (hasOutcome !== (draft.pipeline.visit.outcomeId !== undefined))
    draft.updateVisit({ outcomeId: hasOutcome ? newId() : undefined });
}

/** The ids of what waits for a resume, oldest first. */
export function keptArrivals({ signals = [], visit }: Outline): string[] {
  return [...signals.map(({ id }) => id), visit.keptShift?.id ?? [], visit.outcomeId ?? []].flat().sort();
}

/** Makes the moves that arrived before each of a rising series of bounds, from the bound `first` on. */
function makeKeptMoves(draft: Draft, first: string): void {
  // Signals sent to keys are not listed, as there may be any number. They are tried before each arrival, and at the end.
  const bounds = [...keptArrivals(draft.pipeline).flatMap((id) => [id, id + LAST_ID]), LAST_ID].filter(
    (bound) => bound > first,
  );
  let previous = '';
  for (const bound of first === '' ? bounds : [first, ...bounds]) {
    if (!bound.endsWith(LAST_ID) && !draft.pipeline.visit.signalKeys) continue;
    const effectCount = draft.effects.length;
    // What did not apply before is tried again only once something has changed. The scans see to that for signals.
    const isDue = (id: string, { usesSignal }: Move) =>
      id < bound && (usesSignal || id >= previous || draft.effects.length > effectCount);
    advance(draft, (move) => !move.timer && (move.arrivalId === undefined || isDue(move.arrivalId, move)));
    const { stop } = signalWork(draft);
    if (stop) {
      stop.resumesBefore = bound;
      return;
    }
    previous = bound;
  }
}

/** Also for a paused pipeline that is cancelled, or forced to its end. */
export function endPause(draft: Draft): void {
  draft.update({ pausedAt: undefined });
  offerSignals(draft);
  // An ending that has not got to all the tasks yet resumes the rest as it goes.
  const from = draft.pipeline.ending?.stopsBefore;
  resumeTasks(draft, from ? draft.tasksWhere(mayBeHeldUp, from) : draft.searchTasks('held up', mayBeHeldUp));
}

const isTimed = ({ status, policy }: Task) =>
  status === 'open' && (policy?.timeoutMs ?? policy?.runTimeoutMs) !== undefined;
const mayBeHeldUp = (task: Task) => task.heldBy === 'pause' || isTimed(task);

export function resumeTasks(draft: Draft, tasks: Task[]): void {
  const timed = tasks.filter((task) => isTimed(task) && (task.dueAt ?? 0) <= draft.now);
  draft.map(timed, ({ id, policy, startedAt }) => {
    // Consumers are often stopped along with their pipelines, so an attempt that ran out gets its time again.
    const restartedAt = startedAt === undefined ? undefined : draft.now;
    const newDueAt = attemptDueAt(policy, draft.now, restartedAt);
    if (newDueAt !== undefined) draft.updateTask(id, { startedAt: restartedAt, dueAt: newDueAt });
  });
  const held = tasks.filter((task) => task.heldBy === 'pause');
  readAheadForRelease(draft, held);
  draft.map(held.map(({ id }) => id).sort(), (id) => release(draft, id));
}
