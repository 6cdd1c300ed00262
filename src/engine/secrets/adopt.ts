import { type JsonObject, parseJson, stringifyJson } from '../../common/json.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { mergeMarks, spreadMarks } from '../../plan/marks.ts';
import type { Draft } from '../draft.ts';
import { mark, marksOfEchoedParams } from './taint.ts';
import { veilOf } from './veil.ts';

/**
 * For a pipeline that is about to move to `target`. What was sensitive stays so. What only the new version calls
 * sensitive takes with it all that the old one may have computed from it.
 */
export function adoptSensitive(draft: Draft, target: CompiledPlan): void {
  const { secrets, params } = draft.pipeline;
  const declared = mergeMarks(secrets?.marks, target.sensitive);
  if (declared === secrets?.marks) return;
  draft.update({ secrets: { ...secrets, marks: spreadMarks(draft.plan.definition, declared) } });
  mark(draft, 'params', marksOfEchoedParams(veilOf(draft.pipeline), params));
  veilStoredMessages(draft);
}

/** Messages were built before a value became sensitive, and a retry would send them again. */
export function veilStoredMessages(draft: Draft): void {
  const veil = veilOf(draft.pipeline);
  for (const { id, payload } of draft.tasksWhere((task) => task.payload !== null && !task.child)) {
    const message = parseJson(payload as string) as { params?: JsonObject; results?: JsonObject };
    if (!message.params || !message.results) continue;
    const veiled = { ...message, params: veil.params(message.params), results: veil.results(message.results) };
    draft.updateTask(id, { payload: stringifyJson(veiled) });
  }
}
