import { Refusal } from '../common/errors.ts';
import { type Json, type JsonObject, stringifyJson } from '../common/json.ts';
import { MAX_NEW_TASKS } from '../common/limits.ts';
import type { EmitAction } from '../plan/compile.ts';
import type { Draft } from './draft.ts';
import { markIrreversible } from './ending/reversible.ts';
import { evaluateElements, evaluateRedacted, type Locals } from './evaluate.ts';
import { chargePayload } from './message.ts';
import { hideMembers, pathsAt } from './secrets/paths.ts';

/** Posts the action's event, or one for each element of its `forEach`. Anyone may read an event, so its sensitive paths are hidden. */
export function emit(draft: Draft, { emit: name, input, forEach }: EmitAction, locals: Locals): void {
  if (forEach === undefined) {
    post(draft, name, input === undefined ? openParams(draft) : evaluateRedacted(draft, input, 'event', locals));
    return;
  }
  for (const element of evaluateElements(draft, forEach, locals)) {
    post(draft, name, evaluateRedacted(draft, input === undefined ? '${item}' : input, 'event', element));
  }
}

function openParams({ pipeline }: Draft): JsonObject {
  const paths = pathsAt(pipeline.secrets, 'params');
  const params = Object.entries(hideMembers(pipeline.params, paths));
  return Object.fromEntries(params.filter(([key]) => pathsAt(paths, key).marks !== true));
}

function post(draft: Draft, name: string, data: Json): void {
  if (++draft.allowance.newTasks > MAX_NEW_TASKS) {
    throw new Refusal('TOO_LARGE', `One step may send ${MAX_NEW_TASKS} events. Split the list among child plans.`);
  }
  if (!draft.pipeline.ending) markIrreversible(draft);
  const { id: sourceId, planName } = draft.pipeline;
  draft.post({ op: 'event', name, data: chargePayload(draft, stringifyJson(data)), sourceId, planName });
}
