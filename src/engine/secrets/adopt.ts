import { type JsonObject, parseJson, stringifyJson } from '../../common/json.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { type Marks, mergeMarks, spreadMarks } from '../../plan/marks.ts';
import type { Draft } from '../draft.ts';
import { marksOfCopies, tellRelatives } from './relatives.ts';
import { mark, marksOfEchoedParams } from './taint.ts';
import { veilOf } from './veil.ts';

/** For a pipeline that is about to move to `target`. What was sensitive stays so. */
export function adoptSensitive(draft: Draft, target: CompiledPlan): void {
  adoptMarks(draft, target.sensitive);
}

/** For texts that the parent or a child has come to call sensitive. */
export function hideForRelative(draft: Draft, texts: string[]): void {
  const { params, results } = draft.pipeline;
  // In a fan-out, the first child's news marks the whole list, and the others' cost no search.
  const veil = veilOf(draft.pipeline);
  const news = new Set(texts.filter((text) => !veil.knows(text)));
  if (news.size > 0) adoptMarks(draft, marksOfCopies({ params, results }, news));
}

/** What becomes sensitive late takes with it all that the plan may have computed from it. */
function adoptMarks(draft: Draft, more: Marks | undefined): void {
  const { secrets, params } = draft.pipeline;
  const declared = mergeMarks(secrets?.marks, more);
  if (declared === secrets?.marks) return;
  const before = veilOf(draft.pipeline);
  draft.update({ secrets: { ...secrets, marks: spreadMarks(draft.plan.definition, declared) } });
  mark(draft, 'params', marksOfEchoedParams(veilOf(draft.pipeline), params));
  veilStoredMessages(draft);
  tellRelatives(draft, before);
}

/** Messages were built before a value became sensitive, and a retry would send them again. */
function veilStoredMessages(draft: Draft): void {
  const veil = veilOf(draft.pipeline);
  for (const { id, payload } of draft.tasksWhere((task) => task.payload !== null && !task.child)) {
    const message = parseJson(payload as string) as { params?: JsonObject; results?: JsonObject };
    if (!message.params || !message.results) continue;
    const veiled = { ...message, params: veil.params(message.params), results: veil.results(message.results) };
    draft.updateTask(id, { payload: stringifyJson(veiled) });
  }
}
