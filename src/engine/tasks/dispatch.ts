/** Runs an item's actions. */

import { Refusal } from '../../common/errors.ts';
import { MAX_NEW_TASKS } from '../../common/limits.ts';
import { resultNameOf } from '../../plan/compile.ts';
import type { Action } from '../../plan/schema.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import { emit } from '../emit.ts';
import { evaluateElements, guardHolds, type Locals } from '../evaluate.ts';
import type { TaskRole } from '../model.ts';
import { buildTask } from './create.ts';
import { startFanOut } from './fan-out.ts';
import { release } from './release.ts';

export function dispatch(draft: Draft, action: Action, usualRole: TaskRole, locals: Locals): void {
  if (!guardHolds(draft, action.when, locals)) return;
  if (action.emit !== undefined) {
    emit(draft, action.emit, action, locals);
    return;
  }
  const role = action.detached && usualRole !== 'hook' ? 'detached' : usualRole;

  if (action.forEach === undefined) {
    countNewTasks(draft, 1, role);
    release(draft, draft.putTask(buildTask(draft, action, role, locals)).id);
    return;
  }
  const elements = evaluateElements(draft, action.forEach, locals);
  countNewTasks(draft, elements.length, role);
  const tasks = elements.map((element) => buildTask(draft, action, role, element));
  if (tasks.length === 0) setResult(draft, resultNameOf(action), []);
  else startFanOut(draft, tasks, action.maxParallel);
}

function countNewTasks(draft: Draft, count: number, role: TaskRole): void {
  draft.allowance.newTasks += count;
  if (draft.allowance.newTasks > MAX_NEW_TASKS) {
    throw new Refusal('TOO_LARGE', `One step may start ${MAX_NEW_TASKS} tasks. Split the list among child plans.`);
  }
  if (role === 'awaited') draft.updateVisit({ awaited: (draft.pipeline.visit.awaited ?? 0) + count });
}
