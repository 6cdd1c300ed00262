/** How a pipeline completes, or begins to fail or to be cancelled. */

import { type Json, stringifyJson } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import type { Failure } from '../../common/model/fields.ts';
import { hasEnded } from '../../common/model/statuses.ts';
import { notifyParent } from '../children.ts';
import type { Draft } from '../draft.ts';
import { evaluateRedacted, evaluateTracked, type Locals } from '../evaluate.ts';
import type { Ending, Outline, Task } from '../model.ts';
import type { ActOf } from '../operator/act.ts';
import { resumeTasks } from '../operator/pause.ts';
import { stopsWithPipeline } from '../operator/retry.ts';
import { isUnderWay, setPhase } from '../phase.ts';
import { addSensitivity, verbatim } from '../secrets/taint.ts';
import { abandon, cancelChild } from '../tasks/outcomes.ts';
import { leaveAllKeys } from '../transitions/keys.ts';
import { isLive } from '../working-set.ts';

/** The pipeline has just entered a state that no item leaves. */
export function endInState(draft: Draft, locals: Locals): void {
  const { name, end, error, output = draft.plan.definition.output } = draft.state;
  if (end === 'failed') {
    const fallback = locals.error ?? { message: `The pipeline ended in state "${name}".`, code: name };
    if (draft.state.output !== undefined) setOutput(draft, draft.state.output, locals);
    beginEnding(draft, 'failed', error ? verbatim(draft, evaluateFailure(draft, error, locals)) : fallback);
    return;
  }
  if (output !== undefined) setOutput(draft, output, locals);
  leaveAllKeys(draft);
  setPhase(draft, 'completed');
  notifyParent(draft);
}

function setOutput(draft: Draft, template: Json, locals: Locals): void {
  const { value, sensitivity } = evaluateTracked(draft, template, locals);
  draft.update({ output: value });
  addSensitivity(draft, 'output', sensitivity);
}

function evaluateFailure(draft: Draft, { message, code, category, details }: Failure, locals: Locals): Failure {
  const text = (template: string) => {
    const value = evaluateRedacted(draft, template, 'error', locals);
    if (value === null) return undefined;
    return typeof value === 'string' ? value : stringifyJson(value);
  };
  return {
    message: text(message) ?? 'null',
    code: code && text(code),
    category: category && text(category),
    details: details && (evaluateRedacted(draft, details, 'error', locals) ?? undefined),
  };
}

/** Compensating, or stuck while it does. */
export const isUndoing = ({ ending, phase }: Outline) => ending !== undefined && !hasEnded(phase);

export function cancel(draft: Draft, { reason, undo = true }: ActOf<'cancel'>): void {
  const { pipeline } = draft;
  const detail = { reason: reason ?? null, ...(undo ? {} : { undo }) };
  if (!undo && pipeline.ending && isUndoing(pipeline)) {
    if (pipeline.ending.skipsUndo) return;
    draft.journal('cancel', detail);
    stopUndoing(draft, pipeline.ending);
    return;
  }
  if (pipeline.ending?.phase === 'cancelled') return;
  if (!isUnderWay(pipeline)) {
    const condition = pipeline.ending && !pipeline.ending.reached ? 'is already failing' : `has ${pipeline.phase}`;
    throw new Refusal('WRONG_PHASE', `The pipeline ${condition}, so there is nothing to cancel.`);
  }
  draft.journal('cancel', detail);
  const error = verbatim(draft, { message: reason ?? 'The pipeline was cancelled.', code: 'CANCELLED' });
  beginEnding(draft, 'cancelled', error, { skipsUndo: undo ? undefined : true });
}

function stopUndoing(draft: Draft, ending: Ending): void {
  draft.update({ ending: { ...ending, skipsUndo: true, undoTaskId: undefined } });
  const cancelling = ending.openChildren > 0 ? draft.searchTasks('cancelling', ({ child }) => child?.cancelling) : [];
  draft.map(cancelling, (task) => cancelChild(draft, task));
  for (const task of draft.tasksOfVisit((task) => task.id === ending.undoTaskId && isLive(task))) abandon(draft, task);
}

/** A completed child is cancelled after all, when its parent undoes its own work. */
export function undoForParent(draft: Draft, { taskId }: { taskId: string }): void {
  if (draft.pipeline.phase !== 'completed') return;
  const error = { message: 'The pipeline completed, and was then undone with its parent.', code: 'CANCELLED' };
  beginEnding(draft, 'cancelled', error, { undoneForTaskId: taskId });
}

/** Stops what is under way. `continueEnding` does the rest. */
export function beginEnding(
  draft: Draft,
  phase: Ending['phase'],
  error: Failure,
  how: Pick<Ending, 'undoneForTaskId' | 'skipsUndo'> = {},
): void {
  const { sequence, visit } = draft.pipeline;
  const ending: Ending = { phase, openChildren: 0, beganAt: draft.now, timers: visit.timers, ...how };
  draft.update({ error, ending });
  stopTasks(draft, ending, sequence + 1);
  leaveAllKeys(draft);
  draft.updateVisit({ timers: undefined, keptShift: undefined });
}

/** For a wake-up. */
export function stopMoreTasks(draft: Draft): void {
  const { ending } = draft.pipeline;
  if (!ending?.stopsBefore) return;
  const isInPage = stopTasks(draft, ending, ending.stopsBefore);
  // The pipeline may have been paused. A task with a due time has not been held up by that.
  resumeTasks(
    draft,
    draft.tasksAtHand((task) => isInPage(task) && task.dueAt === undefined),
  );
}

/**
 * Stops the tasks of the visits before `endSequence`: all of them, unless a long loop has left very many. Returns the
 * test for the tasks that it got to.
 */
function stopTasks(draft: Draft, ending: Ending, endSequence: number): (task: Task) => boolean {
  const { id, sequence, parent } = draft.pipeline;
  const from = draft.world.lazyStore?.requireLiveTasks(id, endSequence) ?? 0;
  const isInPage = (task: Task) => task.sequence >= from && task.sequence < endSequence;
  const isEarlierWork = (task: Task) => isLive(task) && task.sequence !== sequence;
  const tasks = draft.tasksAtHand((task) => isInPage(task) && stopsWithPipeline(task, ending.phase));
  draft.map(tasks, (task) => {
    if (isLive(task)) abandon(draft, task);
    else cancelChild(draft, task);
    // A parent that fails cancels its children, and its retry must find all the tasks that they abandoned.
    if (parent && isEarlierWork(task)) draft.updateTask(task.id, { interrupted: true });
    if (task.child?.running) draft.updateTask(task.id, { child: { ...task.child, cancelling: true } });
  });
  const openChildren = ending.openChildren + tasks.filter(({ child }) => child?.running).length;
  const stoppedEarlierWork = ending.stoppedEarlierWork || (!parent && tasks.some(isEarlierWork)) || undefined;
  draft.update({ ending: { ...ending, openChildren, stoppedEarlierWork, stopsBefore: from || undefined } });
  return isInPage;
}
