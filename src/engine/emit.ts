import { Refusal } from '../common/errors.ts';
import { type Json, type JsonObject, stringifyJson } from '../common/json.ts';
import { MAX_NEW_TASKS } from '../common/limits.ts';
import { marksAt } from '../plan/marks.ts';
import type { Action } from '../plan/schema.ts';
import type { Draft } from './draft.ts';
import { evaluate, evaluateOpenly, type Locals, marksOf, wrongValue } from './evaluate.ts';
import { chargePayload } from './message.ts';
import { veilOf } from './secrets/veil.ts';

/** Posts the action's event, or one for each element of its `forEach`. Anyone may read an event, so all is veiled. */
export function emit(draft: Draft, name: string, { input, forEach }: Action, locals: Locals): void {
  if (forEach === undefined) {
    post(draft, name, input === undefined ? openParams(draft) : evaluateOpenly(draft, input, locals));
    return;
  }
  const list = evaluate(draft, forEach, locals);
  if (!Array.isArray(list)) throw wrongValue(forEach, 'must be a list');
  const itemMarks = marksOf(draft, forEach, locals);
  for (const [index, item] of list.entries()) {
    const template = input === undefined ? '${item}' : input;
    post(draft, name, evaluateOpenly(draft, template, { ...locals, item, index, itemMarks }));
  }
}

function openParams({ pipeline }: Draft): JsonObject {
  const veiled = Object.entries(veilOf(pipeline).params(pipeline.params));
  return Object.fromEntries(veiled.filter(([key]) => marksAt(pipeline.secrets?.marks, 'params', key) !== true));
}

function post(draft: Draft, name: string, data: Json): void {
  if (++draft.allowance.newTasks > MAX_NEW_TASKS) {
    throw new Refusal('TOO_LARGE', `One step may send ${MAX_NEW_TASKS} events. Split the list among child plans.`);
  }
  const { id: sourceId, planName } = draft.pipeline;
  draft.post({ op: 'event', name, data: chargePayload(draft, stringifyJson(data)), sourceId, planName });
}
