/** Runs an item's actions. */

import { type Json, stringifyJson } from '../../common/json/exact.ts';
import { Refusal } from '../../common/model/errors.ts';
import { MAX_NEW_TASKS } from '../../common/model/limits.ts';
import type { CompiledAction, EmitAction } from '../../plan/compile.ts';
import { setResult } from '../data.ts';
import type { Draft } from '../draft.ts';
import { markIrreversible } from '../ending/undo-stack.ts';
import { evaluateElements, evaluateRedacted, guardHolds, type Locals } from '../evaluate.ts';
import { chargeMessage } from '../message.ts';
import type { Task, TaskRole } from '../model.ts';
import { publicParams } from '../secrets/messages.ts';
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
  const tasks = draft.map(elements, (element) => buildTask(draft, named, role, element));
  if (tasks.length === 0) setResult(draft, named.name, []);
  else startFanOut(draft, tasks, action.maxParallel);
  return tasks[0];
}

/** Tasks and events count against the same limit. `what` words it for the refusal. */
function countAgainstLimit(draft: Draft, count: number, what: string): void {
  draft.allowance.newTasks += count;
  if (draft.allowance.newTasks > MAX_NEW_TASKS) {
    throw new Refusal('TOO_LARGE', `One step may ${what}. Split the list among child plans.`);
  }
}

function countNewTasks(draft: Draft, count: number, role: TaskRole): void {
  countAgainstLimit(draft, count, `start ${MAX_NEW_TASKS} tasks`);
  if (role === 'awaited') draft.updateVisit({ awaited: (draft.pipeline.visit.awaited ?? 0) + count });
}

/** Posts the action's event, or one for each element of its list. Anyone may read an event, so it is redacted. */
function emit(draft: Draft, { emit: name, input, forEach }: EmitAction, locals: Locals): void {
  if (forEach === undefined) {
    const { params, secrets } = draft.pipeline;
    postEvent(
      draft,
      name,
      input === undefined ? publicParams(params, secrets) : evaluateRedacted(draft, input, 'event', locals),
    );
    return;
  }
  draft.map(evaluateElements(draft, forEach, locals), (element) =>
    postEvent(draft, name, evaluateRedacted(draft, input === undefined ? '${item}' : input, 'event', element)),
  );
}

function postEvent(draft: Draft, name: string, data: Json): void {
  countAgainstLimit(draft, 1, `send ${MAX_NEW_TASKS} events`);
  if (!draft.pipeline.ending) markIrreversible(draft);
  const { id: sourceId, planName } = draft.pipeline;
  const text = stringifyJson(data);
  chargeMessage(draft, Buffer.byteLength(text));
  draft.post({ op: 'event', name, data: text, sourceId, planName });
}
