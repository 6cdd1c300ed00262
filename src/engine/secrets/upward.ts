/** A child's plan may call sensitive what its parent gave it in the open. The parent then hides it too. */
import { SHORTEST_ECHO } from '../../common/echoes.ts';
import { isJsonObject, type Json } from '../../common/json.ts';
import { type Marks, marksOfMembers, mergeAll } from '../../plan/marks.ts';
import type { Draft } from '../draft.ts';
import type { Secrets } from '../model.ts';
import { veilStoredMessages } from './adopt.ts';
import { mark } from './taint.ts';
import { textsIn, veilOf } from './veil.ts';

/** For a pipeline that is just starting. `inherited` is what its parent hides already. */
export function tellParentWhatToHide(draft: Draft, inherited: Secrets | undefined): void {
  const { parent, params } = draft.pipeline;
  if (!parent || !draft.plan.sensitive) return;
  const known = new Set(textsIn({ params }, inherited?.marks));
  const isNews = (text: string) => text.length >= SHORTEST_ECHO && !known.has(text);
  const texts = [...new Set(textsIn({ params }, draft.plan.sensitive))].filter(isNews);
  if (texts.length > 0) draft.post({ op: 'childHides', pipelineId: parent.pipelineId, texts });
}

export function hideForChild(draft: Draft, texts: string[]): void {
  const { params, results, secrets, parent } = draft.pipeline;
  // In a fan-out, the first child's news marks the whole list, and the others' cost no search.
  const veil = veilOf(draft.pipeline);
  const news = new Set(texts.filter((text) => !veil.knows(text)));
  if (news.size === 0) return;
  const inParams = marksOfCopies(params, news);
  mark(draft, 'params', inParams);
  mark(draft, 'results', marksOfCopies(results, news));
  if (draft.pipeline.secrets === secrets) return;
  veilStoredMessages(draft);
  if (parent && inParams) draft.post({ op: 'childHides', pipelineId: parent.pipelineId, texts: [...news] });
}

function marksOfCopies(value: Json, texts: Set<string>): Marks | undefined {
  if (Array.isArray(value)) return mergeAll(value.map((element) => marksOfCopies(element, texts)));
  if (!isJsonObject(value)) return texts.has(textsIn(value, true)[0] ?? '') || undefined;
  return marksOfMembers(Object.entries(value).map(([key, member]) => [key, marksOfCopies(member, texts)]));
}
