/**
 * A value may become sensitive after it has been passed on in the open: by a migration, or because a child's plan
 * lists it. The parent and the children that hold it are then told its text, and pass that on in their turn.
 */
import { SHORTEST_ECHO } from '../../common/echoes.ts';
import { isJsonObject, type Json, parseJson } from '../../common/json.ts';
import { type Marks, marksOfMembers, mergeAll, mergeMarks } from '../../plan/marks.ts';
import type { Draft } from '../draft.ts';
import type { Secrets } from '../model.ts';
import { textsIn, type Veil } from './veil.ts';

/** For a pipeline that is just starting. `inherited` is what its parent hides already. */
export function tellParentAtStart(draft: Draft, inherited: Secrets | undefined): void {
  const { parent, params } = draft.pipeline;
  if (!parent || !draft.plan.sensitive) return;
  const known = new Set(textsIn({ params }, inherited?.marks));
  tellParent(draft, (text) => !known.has(text));
}

/** `before` is the pipeline's veil from before it gained its new marks. */
export function tellRelatives(draft: Draft, before: Veil): void {
  const { params, results, secrets } = draft.pipeline;
  const news = new Set(
    textsIn({ params, results }, secrets?.marks).filter((text) => isSought(text) && !before.knows(text)),
  );
  if (news.size === 0) return;
  tellParent(draft, (text) => news.has(text));

  for (const { id, child, payload, childSecrets } of draft.tasksWhere((task) => task.child !== undefined)) {
    const given = parseJson(payload ?? '{}');
    const copies = marksOfCopies(given, news);
    if (!copies) continue;
    // For a child that has yet to start, or that a retry starts anew.
    draft.updateTask(id, {
      childSecrets: { ...childSecrets, marks: mergeMarks(childSecrets?.marks, { params: copies }) },
    });
    if (!child?.pipelineId) continue;
    const texts = textsIn(given, copies).filter(isSought);
    draft.post({ op: 'hide', pipelineId: child.pipelineId, texts }, { afterId: child.pipelineId });
  }
}

const isSought = (text: string) => text.length >= SHORTEST_ECHO;

function tellParent(draft: Draft, isNews: (text: string) => boolean): void {
  const { parent, params, secrets } = draft.pipeline;
  if (!parent) return;
  const texts = [...new Set(textsIn({ params }, secrets?.marks))].filter((text) => isSought(text) && isNews(text));
  if (texts.length > 0) draft.post({ op: 'hide', pipelineId: parent.pipelineId, texts });
}

export function marksOfCopies(value: Json, texts: Set<string>): Marks | undefined {
  if (Array.isArray(value)) return mergeAll(value.map((element) => marksOfCopies(element, texts)));
  if (!isJsonObject(value)) return texts.has(textsIn(value, true)[0] ?? '') || undefined;
  return marksOfMembers(Object.entries(value).map(([key, member]) => [key, marksOfCopies(member, texts)]));
}
