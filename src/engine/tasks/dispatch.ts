/** Runs an item's actions. */

import { Refusal } from '../../common/errors.ts';
import { MAX_NEW_TASKS } from '../../common/limits.ts';
import type { CompiledAction } from '../../plan/compile.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import { emit } from '../emit.ts';
import { evaluateElements, guardHolds, type Locals } from '../evaluate.ts';
import type { Task, TaskRole } from '../model.ts';
import { buildTask, resultNameFor } from './create.ts';
import { startFanOut } from './fan-out.ts';
import { release } from './release.ts';

/** Returns its task, or the first of its list, if it makes any. */
export function dispatch(draft: Draft, action: CompiledAction, usualRole: TaskRole, locals: Locals): Task | undefined {
  if (!guardHolds(draft, action.when, locals)) return undefined;
  if (action.kind === 'emit') {
    emit(draft, action, locals);
    return undefined;
  }
  const role = action.detached && usualRole !== 'hook' ? 'detached' : usualRole;
  if (action.forEach === undefined) {
    countNewTasks(draft, 1, role);
    const task = draft.putTask(buildTask(draft, action, role, locals));
    release(draft, task.id);
    return task;
  }
  const elements = evaluateElements(draft, action.forEach, locals);
  countNewTasks(draft, elements.length, role);
  const named = { ...action, name: resultNameFor(draft, action, locals) };
  const tasks = elements.map((element) => buildTask(draft, named, role, element));
  if (tasks.length === 0) setResult(draft, named.name, []);
  else startFanOut(draft, tasks, action.maxParallel);
  return tasks[0];
}

function countNewTasks(draft: Draft, count: number, role: TaskRole): void {
  draft.allowance.newTasks += count;
  if (draft.allowance.newTasks > MAX_NEW_TASKS) {
    throw new Refusal('TOO_LARGE', `One step may start ${MAX_NEW_TASKS} tasks. Split the list among child plans.`);
  }
  if (role === 'awaited') draft.updateVisit({ awaited: (draft.pipeline.visit.awaited ?? 0) + count });
}
