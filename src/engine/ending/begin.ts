/** The ways into an end. */

import { Refusal } from '../../common/errors.ts';
import type { Failure } from '../../common/fields.ts';
import { type Json, stringifyJson } from '../../common/json.ts';
import { tellParent } from '../children.ts';
import type { Draft } from '../draft.ts';
import { echoesOf, evaluate, evaluateForError, type Locals, marksOf } from '../evaluate.ts';
import type { Ending } from '../model.ts';
import { isUnderWay, setPhase } from '../phase.ts';
import { verbatim } from '../secrets/reports.ts';
import { addOrigins, mark } from '../secrets/taint.ts';
import { abandon, cancelChild } from '../tasks/outcomes.ts';
import { stopsWithPipeline } from '../tasks/revive.ts';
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
  setPhase(draft, 'completed');
  tellParent(draft);
}

function setOutput(draft: Draft, template: Json, locals: Locals): void {
  const output = evaluate(draft, template, locals);
  draft.update({ output });
  addOrigins(draft, 'output', { echoes: echoesOf(draft, template, output, locals) });
  mark(draft, 'output', marksOf(draft, template, locals));
}

function evaluateFailure(draft: Draft, { message, code, category, details }: Failure, locals: Locals): Failure {
  const text = (template: string) => {
    const value = evaluateForError(draft, template, locals);
    if (value === null) return undefined;
    return typeof value === 'string' ? value : stringifyJson(value);
  };
  return {
    message: text(message) ?? 'null',
    code: code && text(code),
    category: category && text(category),
    details: details && (evaluateForError(draft, details, locals) ?? undefined),
  };
}

export function cancel(draft: Draft, reason: string | undefined): void {
  const { pipeline } = draft;
  if (pipeline.ending?.phase === 'cancelled') return;
  if (!isUnderWay(pipeline)) {
    const condition = pipeline.ending && !pipeline.ending.reached ? 'is already failing' : `has ${pipeline.phase}`;
    throw new Refusal('WRONG_PHASE', `The pipeline ${condition}, so there is nothing to cancel.`);
  }
  draft.note('cancel', { reason: reason ?? null });
  beginEnding(
    draft,
    'cancelled',
    verbatim(draft, { message: reason ?? 'The pipeline was cancelled.', code: 'CANCELLED' }),
  );
}

/** A completed child is cancelled after all, when its parent undoes its own work. */
export function undoForParent(draft: Draft, taskId: string): void {
  if (draft.pipeline.phase !== 'completed') return;
  const error = { message: 'The pipeline completed, and was then undone with its parent.', code: 'CANCELLED' };
  beginEnding(draft, 'cancelled', error, taskId);
}

/** Stops what is under way. `continueEnding` does the rest. */
export function beginEnding(draft: Draft, phase: Ending['phase'], error: Failure, undoneForTaskId?: string): void {
  const { sequence, visit } = draft.pipeline;
  let openChildren = 0;
  let stoppedEarlierWork: true | undefined;
  for (const task of draft.tasksWhere((task) => stopsWithPipeline(task, phase))) {
    if (isLive(task) && task.sequence !== sequence) stoppedEarlierWork = true;
    if (isLive(task)) abandon(draft, task);
    else cancelChild(draft, task);
    if (!task.child?.running) continue;
    draft.updateTask(task.id, { child: { ...task.child, cancelling: true } });
    openChildren += 1;
  }
  draft.updateVisit({ timers: undefined, signalKeys: undefined, keptShift: undefined });
  const forRetry = { timers: visit.timers, stoppedEarlierWork };
  draft.update({ error, ending: { phase, openChildren, beganAt: draft.now, undoneForTaskId, ...forRetry } });
}
