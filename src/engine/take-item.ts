/** Taking an item: the one way from a state to the next. */

import type { JsonObject } from '../common/json/exact.ts';
import { holdsPermission } from '../common/model/permissions.ts';
import type { CompiledAction, CompiledItem } from '../plan/compile.ts';
import { addParams, expectLateResult, removeResult, setResult } from './data.ts';
import type { Draft } from './draft.ts';
import { beginEnding, endInState } from './ending/begin.ts';
import { commitWork } from './ending/undo-stack.ts';
import { evaluateTracked, type Locals } from './evaluate.ts';
import type { Transaction } from './history.ts';
import type { TaskRole } from './model.ts';
import { forgetLastRound, keepResultsForUndo, trackRound } from './rounds.ts';
import { sensitivityAt } from './secrets/paths.ts';
import { addSensitivity, assertSecretsFit, originsOfNewResults, setResultOrigins } from './secrets/taint.ts';
import { resultNameFor } from './tasks/create.ts';
import { dispatch } from './tasks/dispatch.ts';
import { forgetIdleFanOuts } from './tasks/fan-out.ts';
import { abandon } from './tasks/outcomes.ts';
import { leaveKeys, listenToKeys } from './transitions/keys.ts';
import { startTimers } from './transitions/timers.ts';
import { withVisit } from './visits.ts';
import { isLive } from './working-set.ts';

/** Why the item is taken. `params` are those that a shift request has already added. */
type ItemCause = Pick<Transaction, 'cause' | 'trigger' | 'error' | 'alsoGiven' | 'arrival' | 'keptAt'> & {
  params?: JsonObject;
};

export function takeItem(draft: Draft, item: CompiledItem, why: ItemCause): void {
  // A shift and a signal have a caller, who has been checked.
  if (
    item.requires &&
    why.cause !== 'shift' &&
    why.cause !== 'signal' &&
    !holdsPermission(draft.pipeline.initiator, item.requires)
  ) {
    const message = `The next step needs the permission "${item.requires}", which the pipeline's initiator lacks.`;
    beginEnding(draft, 'failed', { message, code: 'FORBIDDEN', category: 'forbidden' });
    return;
  }
  assertSecretsFit(draft);
  const locals: Locals = why.error ? { error: why.error } : {};
  const set = item.set && evaluateTracked(draft, item.set, locals);
  const assign = item.assign && evaluateTracked(draft, item.assign, locals);
  addSensitivity(draft, 'params', set?.sensitivity);
  addSensitivity(draft, 'results', { marks: assign?.sensitivity?.marks });
  const params = set ? { ...why.params, ...addParams(draft, set.value) } : (why.params ?? {});

  if (item.stateName === undefined) draft.journal('reminder', { trigger: why.trigger ?? why.cause, params });
  else changeState(draft, item.stateName, why, params);
  if (item.commit) commitWork(draft);
  for (const name of item.clear ?? []) removeResult(draft, name);
  if (assign)
    for (const [name, value] of Object.entries(assign.value)) {
      setResult(draft, name, value);
      setResultOrigins(draft, name, assign.sensitivity && sensitivityAt(assign.sensitivity, name));
    }

  if (item.actions.length > 0)
    runActions(draft, item.actions, item.stateName === undefined ? 'detached' : roleOnEntering(draft), locals);
  if (item.stateName !== undefined) beginVisit(draft, locals);
}

function runActions(draft: Draft, actions: CompiledAction[], usualRole: TaskRole, locals: Locals): void {
  const firstTasks = actions.map((action) => dispatch(draft, action, usualRole, locals));
  if (!draft.state.isInLoop) return;
  // This comes after the dispatch, so that the actions' guards and messages can read the last round's results.
  for (const [index, action] of actions.entries()) {
    if (action.kind !== 'emit') forgetLastRound(draft, firstTasks[index]?.name ?? resultNameFor(draft, action, locals));
  }
  for (const task of firstTasks) if (task) keepResultsForUndo(draft, task.id);
}

export function roleOnEntering({ state }: Draft): 'awaited' | 'unawaited' {
  return state.awaitsTasks && !state.isFinal ? 'awaited' : 'unawaited';
}

export function beginVisit(draft: Draft, locals: Locals = {}): void {
  if (draft.state.isFinal) {
    endInState(draft, locals);
    return;
  }
  startTimers(draft);
  listenToKeys(draft);
}

export function changeState(
  draft: Draft,
  toState: string,
  { cause, trigger, error, alsoGiven, arrival, keptAt }: ItemCause,
  params: JsonObject,
): void {
  const { id: pipelineId, state: fromState, visit, results, revision } = draft.pipeline;
  leaveTasks(draft);
  leaveKeys(draft);
  trackRound(draft, toState);
  const sequence = draft.pipeline.sequence + 1;
  draft.effects.push({
    kind: 'transaction',
    transaction: {
      id: draft.world.newId(),
      pipelineId,
      sequence,
      fromState,
      toState,
      params,
      alsoGiven,
      revision,
      arrival,
      keptAt,
      cause,
      actor: cause === 'timer' ? 'system' : draft.actor.name,
      createdAt: draft.now,
      trigger,
      error,
      results: visit.newResults && Object.fromEntries(visit.newResults.map((name) => [name, results[name] ?? null])),
      origins: originsOfNewResults(draft.pipeline),
    },
  });
  const entered = { state: toState, sequence, enteredAt: draft.now, visit: { fromState } };
  draft.update(Object.assign(entered, withVisit(draft.pipeline, toState)));
  if (draft.pipeline.fanOuts) forgetIdleFanOuts(draft);
}

/** Abandons the tasks that the visit still awaited. Its other tasks keep running, or may be retried if dead. */
function leaveTasks(draft: Draft): void {
  const unfinished = draft.tasksOfVisit((task) => task.status !== 'done');
  draft.map(unfinished, (task) => {
    if (task.role !== 'awaited') expectLateResult(draft, task.name);
    else if (isLive(task)) abandon(draft, task);
  });
}
