import { ExactNumber, isJsonObject, type Json, NUMBER, own } from '../common/json.ts';
import type { Pipeline } from '../engine/model.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { marksAt } from '../plan/marks.ts';
import { digest } from './receipts.ts';
import { signalAddress } from './signals.ts';

/** The addresses of the signals that a pipeline listens to right now. Each commit writes the difference. */
export function lookupKeys({ visit: { signalKeys } }: Pipeline): string[] {
  return signalKeys ? [...new Set(signalKeys.map(({ name, key }) => signalAddress(name, key)))] : [];
}

export const parentKey = (parentId: string) => `parent ${parentId}`;
const paramKey = (name: string, value: Json) => digest('param', name, value);

/** The keys that a commit adds for good: a pipeline's parent never changes, and neither does a param. */
export function newLastingKeys(pipeline: Pipeline, plan: CompiledPlan, before: Pipeline | undefined): string[] {
  const keys = pipeline.parent && !before ? [parentKey(pipeline.parent.pipelineId)] : [];
  const indexed = before?.planId === pipeline.planId ? before.params : undefined;
  for (const name of plan.definition.searchable ?? []) {
    const value = own(pipeline.params, name);
    const isScalar = value !== undefined && !Array.isArray(value) && !isJsonObject(value);
    // A parent can make a param sensitive that this plan lists, and a search would confirm a guess at it.
    const isOpen = !marksAt(pipeline.secrets?.marks, 'params', name);
    if (isScalar && isOpen && own(indexed, name) === undefined) keys.push(paramKey(name, value));
  }
  return keys;
}

/** A query string has no types, so `7` finds both the number and the text. */
export function searchKeys(name: string, searched: Json): string[] {
  const text = String(searched);
  const isNumber = NUMBER.test(text);
  const literals: Json[] = isNumber
    ? [new ExactNumber(text)]
    : [true, false, null].filter((each) => `${each}` === text);
  return [text, ...literals].map((value) => paramKey(name, value));
}
