/** Messages that were built before a value became sensitive, and that a retry would send again. */

import type { Json, JsonObject } from '../../common/json/exact.ts';
import { mergePaths, pathsOfMembers, type SensitivePaths, sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Draft, World } from '../draft.ts';
import { DATA_SOURCE, type TaskMessage, TEXT } from '../message.ts';
import type { Task } from '../model.ts';
import { hideMembers, pathsAt } from './paths.ts';
import type { SecretHolder, SecretSearch } from './search.ts';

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

type SearchOf = World['secretSearchOf'];

/**
 * For results that may be older than the pipeline's. Its `echoes` do not hold for those, so they are searched: for its
 * secrets, and for those among them that it no longer has.
 */
export function hideEarlierResults(results: JsonObject, pipeline: SecretHolder, searchOf: SearchOf): JsonObject {
  const { params, secrets } = pipeline;
  if (!secrets) return results;
  const echoesOf = (holder: SecretHolder) => echoesAmong(searchOf(holder), results, true);
  const echoes = mergePaths(echoesOf(pipeline), echoesOf({ params, results, secrets }));
  return hideMembers(results, { marks: sensitiveAt(secrets.marks, 'results'), echoes });
}

/** The params without those that are sensitive. A sensitive part of a param reads `[redacted]`. */
export function publicParams(params: JsonObject, secrets: SecretHolder['secrets']): JsonObject {
  if (!secrets) return params;
  const paths = pathsAt(secrets, 'params');
  const members = Object.entries(hideMembers(params, paths));
  return Object.fromEntries(members.filter(([key]) => pathsAt(paths, key).marks !== true));
}

/** The message as it would have been built under these secrets. */
export function redactAgain(message: TaskMessage, pipeline: SecretHolder, searchOf: SearchOf): TaskMessage {
  const { params, results, input = null, amqp } = message;
  const redacted = { ...message, [DATA_SOURCE]: undefined, [TEXT]: undefined };
  if (amqp?.sendsParams) redacted.input = publicParams(input as JsonObject, pipeline.secrets);
  if (params && results) {
    redacted.params = hideMembers(params, pathsAt(pipeline.secrets, 'params'));
    redacted.results = hideEarlierResults(results, pipeline, searchOf);
  }
  if (searchOf(pipeline).echoesIn(explicitParts(redacted))) redacted.sensitive = true;
  return params || amqp?.sendsParams || redacted.sensitive !== message.sensitive ? redacted : message;
}

/** The parts of a message that the plan spells out, and that are therefore never redacted. */
export function explicitParts({ input = null, amqp }: Pick<TaskMessage, 'input' | 'amqp'>): Json[] {
  if (!amqp) return [input];
  const { sendsParams, routingKey = null, contentType = null, headers = null } = amqp;
  return [sendsParams ? null : input, routingKey, contentType, headers];
}

/** A queue task's message, or null once the task is done. */
export function messageOf(draft: Draft, { payload, mustRedactAgain }: Task): TaskMessage | null {
  const message = draft.read(payload) as TaskMessage | null;
  return message && mustRedactAgain ? redactAgain(message, draft.pipeline, draft.world.secretSearchOf) : message;
}
