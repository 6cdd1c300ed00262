/**
 * Results in a loop. A step has no result until this round gives it one, and an undo reads the results of its own
 * round. A round ends when the pipeline returns to a state that it has passed.
 */

import { type Json, type JsonObject, own } from '../common/json/exact.ts';
import type { Compensation } from '../plan/schema.ts';
import { readsResults, resultsReadBy } from '../plan/undo-reads.ts';
import { removeResult } from './data.ts';
import type { Draft } from './draft.ts';
import type { Task } from './model.ts';

/** Call it as the pipeline leaves a visit. */
export function trackRound(draft: Draft, toState: string): void {
  const { plan, pipeline } = draft;
  if (!plan.tracksRounds) return;
  if (!draft.state.isInLoop || !plan.states.get(toState)?.isInLoop) {
    if (pipeline.round) draft.update({ round: undefined });
    return;
  }
  const written = (pipeline.visit.newResults ?? []).filter((name) => plan.stepResults.has(name));
  const without = (names: string[]) => names.filter((name) => !written.includes(name));
  const { route: earlier = [], stale = [] } = pipeline.round ?? {};
  const route = earlier.map((visit) => ({ ...visit, results: without(visit.results) }));
  route.push({ state: pipeline.state, sequence: pipeline.sequence, results: written });
  const start = route.findIndex(({ state }) => state === toState);
  const over = start < 0 ? [] : route.splice(start);
  if (over[0]) endRoundForUndos(draft, over[0].sequence ?? pipeline.sequence);
  draft.update({ round: { route, stale: [...without(stale), ...over.flatMap(({ results }) => results)] } });
}

const isFromThisVisit = ({ pipeline }: Draft, name: string) => pipeline.visit.newResults?.includes(name);
const isFromEarlierRound = (draft: Draft, name: string) =>
  !isFromThisVisit(draft, name) && draft.pipeline.round?.stale.includes(name);

/** Removes the old result of a step that runs again. It stays if something else has set that name in this round. */
export function forgetLastRound(draft: Draft, name: string): void {
  if (!draft.state.isInLoop || isFromThisVisit(draft, name)) return;
  const isShared = draft.plan.stepResults.get(name) === 'shared';
  if (!isShared || isFromEarlierRound(draft, name) || own(draft.pipeline.results, name) === undefined) {
    removeResult(draft, name);
  }
}

/** Those of this round's results that the action reads. */
function resultsOfRound(draft: Draft, action: Compensation): [string, Json][] {
  const { results } = draft.pipeline;
  const reads = resultsReadBy(action);
  return (reads === 'all' ? Object.keys(results) : reads)
    .filter((name) => own(results, name) !== undefined && !isFromEarlierRound(draft, name))
    .map((name) => [name, results[name] ?? null]);
}

/** Keeps on a new task the results that its undo reads, as later rounds will replace them. */
export function keepResultsForUndo(draft: Draft, taskId: string): void {
  const { undo } = draft.task(taskId);
  if (!undo?.action || !draft.state.isInLoop) return;
  const kept = resultsOfRound(draft, undo.action);
  if (kept.length > 0) draft.updateTask(taskId, { undo: { ...undo, results: Object.fromEntries(kept) } });
}

/** Adds what the round's later steps gave. `fromSequence` is its first visit. */
function endRoundForUndos(draft: Draft, fromSequence: number): void {
  if (!draft.plan.hasUndoThatReadsResults) return;
  const keepers = draft.tasksWhere(({ undo, element }) => readsResults(undo?.action) && !element?.index, fromSequence);
  draft.readAhead(keepers.map(({ undo }) => undo?.results));
  for (const { id, undo } of keepers) {
    if (!undo?.action) continue;
    const results = { ...Object.fromEntries(resultsOfRound(draft, undo.action)), ...draft.read(undo.results) };
    draft.updateTask(id, { undo: { ...undo, results, isRoundOver: true } });
  }
}

/** The first task of a fan-out keeps them for all. */
export function resultsForUndo(draft: Draft, task: Task): JsonObject {
  const { undo } = (task.element ? draft.lookUpTask(task.element.fanOutId) : task) ?? {};
  const isOfLaterRound = (name: string) => undo?.isRoundOver && draft.plan.loopResults.has(name);
  const current = Object.entries(draft.pipeline.results).filter(([name]) => !isOfLaterRound(name));
  return { ...Object.fromEntries(current), ...draft.read(undo?.results) };
}
