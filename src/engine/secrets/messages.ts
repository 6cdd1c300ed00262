/** Messages that were built before a value became sensitive, and that a retry would send again. */

import type { JsonObject } from '../../common/json/exact.ts';
import { pathsOfMembers, type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Draft } from '../draft.ts';
import { DATA_SOURCE, type TaskMessage, TEXT } from '../message.ts';
import type { Secrets, Task } from '../model.ts';
import { hideMembers, pathsAt } from './paths.ts';
import type { SecretSearch } from './search.ts';

/** The paths at which `data` repeats a long secret. Only the members that `searched` names are looked at. */
export function echoesAmong(
  { echoesIn }: SecretSearch,
  data: JsonObject,
  searched: SensitivePaths | undefined,
): SensitivePaths | undefined {
  return pathsOfMembers(
    Object.entries(data).map(([name, value]) => [name, sensitiveAt(searched, name) && echoesIn(value)]),
  );
}

/** For results that may be older than the pipeline's. Its `echoes` do not hold for those, so they are searched. */
export function hideEarlierResults(
  results: JsonObject,
  secrets: Secrets | undefined,
  search: SecretSearch,
): JsonObject {
  if (!secrets) return results;
  return hideMembers(results, {
    marks: sensitiveAt(secrets.marks, 'results'),
    echoes: echoesAmong(search, results, true),
  });
}

/** The message as it would have been built under these secrets. */
export function redactAgain(message: TaskMessage, secrets: Secrets | undefined, search: SecretSearch): TaskMessage {
  const { params, results, input = null } = message;
  if (!params || !results) return search.echoesIn(input) ? { ...message, sensitive: true, [TEXT]: undefined } : message;

  return {
    ...message,
    params: hideMembers(params, pathsAt(secrets, 'params')),
    results: hideEarlierResults(results, secrets, search),
    [DATA_SOURCE]: undefined,
    [TEXT]: undefined,
  };
}

/** A queue task's message, or null once the task is done. */
export function messageOf(draft: Draft, { payload, mustRedactAgain }: Task): TaskMessage | null {
  const message = draft.read(payload) as TaskMessage | null;
  return message && mustRedactAgain ? redactAgain(message, draft.pipeline.secrets, draft.secretSearch) : message;
}
