/**
 * Results in a loop. A step has no result until this round gives it one, and an undo reads the results of its own
 * round. A round ends when the pipeline returns to a state that it has passed.
 */
import { type Json, type JsonObject, own } from '../common/json/exact.ts';
import { expressionsIn, inspect } from '../plan/expressions/index.ts';
import type { Compensation } from '../plan/schema.ts';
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
  const route = earlier.map(({ state, results }) => ({ state, results: without(results) }));
  route.push({ state: pipeline.state, results: written });
  const start = route.findIndex(({ state }) => state === toState);
  const over = start < 0 ? [] : route.splice(start);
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

const readsByUndo = new WeakMap<Compensation, string[] | 'all'>();

function resultsReadBy(action: Compensation): string[] | 'all' {
  // Without an `input`, its message holds them all.
  if (action.input === undefined) return 'all';
  const known = readsByUndo.get(action);
  if (known) return known;
  const paths = expressionsIn(action as unknown as Json)
    .flatMap(({ source }) => inspect(source).reads)
    .filter(({ path }) => path[0] === 'results');
  const names = paths.flatMap(({ path }) => path[1] ?? []);
  const reads = names.length < paths.length ? 'all' : [...new Set(names)];
  readsByUndo.set(action, reads);
  return reads;
}

/** Keeps on a new task the results that its undo reads, as later rounds will replace them. */
export function keepResultsForUndo(draft: Draft, taskId: string): void {
  const { undo } = draft.task(taskId);
  if (!undo?.action || !draft.state.isInLoop) return;
  const { results } = draft.pipeline;
  const reads = resultsReadBy(undo.action);
  const kept = (reads === 'all' ? Object.keys(results) : reads)
    .filter((name) => own(results, name) !== undefined && !isFromEarlierRound(draft, name))
    .map((name) => [name, results[name]]);
  if (kept.length > 0) draft.updateTask(taskId, { undo: { ...undo, results: Object.fromEntries(kept) } });
}

/** The first task of a fan-out keeps them for all. */
export function resultsForUndo(draft: Draft, task: Task): JsonObject {
  const keeper = task.element ? draft.lookUpTask(task.element.fanOutId) : task;
  return { ...draft.pipeline.results, ...draft.read(keeper?.undo?.results) };
}
