import { ExactNumber, isJsonObject, type Json, NUMBER, own } from '../../common/json/exact.ts';
import type { Outline, Pipeline } from '../../engine/model.ts';
import { hasPaths, pathsAt } from '../../engine/secrets/paths.ts';
import { isBusy } from '../../engine/transitions/catch-up.ts';
import type { CompiledPlan } from '../../plan/compile.ts';
import { digest } from '../../rules/idempotency.ts';
import { BUSY_KEY, PAUSED_KEY, signalAddress } from '../coordination/signals.ts';

/** The keys that change as a pipeline moves: the signal addresses that it listens to. Each commit writes the difference. */
export function lookupKeys(pipeline: Outline): string[] {
  const addresses = listenedAddresses(pipeline);
  const prefix = pipeline.pausedAt !== undefined ? PAUSED_KEY : isBusy(pipeline) && BUSY_KEY;
  return prefix ? addresses.flatMap((address) => [address, prefix + address]) : addresses;
}

export function listenedAddresses({ visit: { signalKeys } }: Outline): string[] {
  return signalKeys ? [...new Set(signalKeys.map(({ name, key }) => signalAddress(name, key)))] : [];
}

export const parentKey = (parentId: string) => `parent ${parentId}`;
const paramKey = (name: string, value: Json) => digest('param', name, value);
const isScalar = (value: Json | undefined): value is Json =>
  value !== undefined && !Array.isArray(value) && !isJsonObject(value);

const isSensitive = ({ secrets }: Pipeline, name: string) => hasPaths(pathsAt(secrets, 'params', name));

/** The keys that a commit adds for good, since a pipeline's parent never changes, and neither does a param. */
export function newLastingKeys(pipeline: Pipeline, plan: CompiledPlan, before: Pipeline | undefined): string[] {
  const keys = pipeline.parent && !before ? [parentKey(pipeline.parent.pipelineId)] : [];
  const indexed = before?.planId === pipeline.planId ? before.params : undefined;
  for (const name of plan.definition.searchable ?? []) {
    const value = own(pipeline.params, name);
    // A parent can make a searchable param sensitive. It is then not indexed, or a search would confirm a guessed value.
    const isOpen = !isSensitive(pipeline, name);
    if (isScalar(value) && isOpen && own(indexed, name) === undefined) keys.push(paramKey(name, value));
  }
  return keys;
}

/** The keys of the params that a commit makes sensitive. Any earlier version may have had them indexed. */
export function withdrawnKeys(pipeline: Pipeline, before: Pipeline | undefined): string[] {
  if (!before || pipeline.secrets === before.secrets) return [];
  const isNewlySensitive = (name: string) => isSensitive(pipeline, name) && !isSensitive(before, name);
  return Object.entries(before.params)
    .filter(([name, value]) => isScalar(value) && isNewlySensitive(name))
    .map(([name, value]) => paramKey(name, value));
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
