/** The rules for params and results. */

import { jsonEquals } from '../common/json/canonical.ts';
import { type Json, type JsonObject, own, stringifyJson } from '../common/json/exact.ts';
import { patch } from '../common/json/merge.ts';
import { extend, printOnce } from '../common/json/printed.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_DATA_BYTES } from '../common/model/limits.ts';
import { quoteAll } from '../common/text/suggest.ts';
import type { Draft } from './draft.ts';
import { retireResult } from './secrets/taint.ts';

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(stringifyJson(value));
}

export function assertDataFits(bytes: number): void {
  if (bytes <= MAX_DATA_BYTES) return;
  throw new Refusal(
    'TOO_LARGE',
    `The pipeline's params and results would take ${bytes} bytes, and the limit is ${MAX_DATA_BYTES}. ` +
      'Store large values elsewhere and pass a reference.',
  );
}

/** Adds the new keys, and returns them. */
export function addParams(draft: Draft, given: JsonObject): JsonObject {
  const { params } = draft.pipeline;
  const added: [string, Json][] = [];
  const conflicts: string[] = [];
  for (const entry of Object.entries(given)) {
    const existing = own(params, entry[0]);
    if (existing === undefined) added.push(entry);
    else if (!jsonEquals(existing, entry[1])) conflicts.push(entry[0]);
  }
  if (conflicts.length > 0) {
    const message = `Params are write-once, and these already hold other values: ${quoteAll(conflicts)}. Use new keys.`;
    throw new Refusal('PARAM_CONFLICT', message, { keys: conflicts });
  }
  const newParams = Object.fromEntries(added);
  if (added.length > 0) {
    // Joining the new members to the old drops their two braces, and adds a comma.
    const dataBytes = draft.pipeline.dataBytes + Buffer.byteLength(printOnce(newParams)) - 1;
    assertDataFits(dataBytes);
    draft.update({ params: extend(params, newParams), dataBytes });
  }
  return newParams;
}

/**
 * `sequence` is the visit that the value is from. A null stands for a report with no result, or a dead optional
 * task; neither may be refused for its size.
 */
export function setResult(
  draft: Draft,
  name: string,
  value: Json,
  sequence = draft.pipeline.sequence,
  mustFit = value !== null,
): void {
  const { results, resultSequences, visit } = draft.pipeline;
  const previous = own(results, name);
  const setIn = own(resultSequences, name);
  // A result of unknown age counts as new.
  if ((setIn ?? (previous === undefined ? 0 : draft.pipeline.sequence)) > sequence) return;
  const keepsAge = setIn !== undefined || sequence < draft.pipeline.sequence;
  const growth = jsonBytes(value) + (previous === undefined ? jsonBytes(name) + 2 : -jsonBytes(previous));
  const dataBytes = draft.pipeline.dataBytes + growth;
  if (mustFit) assertDataFits(dataBytes);
  retireResult(draft, name);
  const newResults = visit.newResults ?? [];
  draft.update({
    results: (previous === undefined ? extend : patch)(results, { [name]: value }),
    resultSequences: keepsAge ? patch(resultSequences, { [name]: sequence }) : resultSequences,
    visit: newResults.includes(name) ? visit : patch(visit, { newResults: [...newResults, name] }),
    dataBytes,
  });
}

/** A task of an earlier visit that reports later does not bring the result back. */
export function removeResult(draft: Draft, name: string): void {
  const { results, resultSequences, sequence, visit, dataBytes } = draft.pipeline;
  if (own(resultSequences, name) !== undefined)
    draft.update({ resultSequences: patch(resultSequences, { [name]: sequence }) });
  const previous = own(results, name);
  if (previous === undefined) return;
  retireResult(draft, name);
  const { [name]: _, ...others } = results;
  draft.update({
    results: others,
    visit: patch(visit, { newResults: visit.newResults?.filter((other) => other !== name) }),
    dataBytes: dataBytes - jsonBytes(previous) - jsonBytes(name) - 2,
  });
}

/** Starts recording which visit set this result. Doing so for every result would slow down long plans. */
export function expectLateResult(draft: Draft, name: string): void {
  const { resultSequences } = draft.pipeline;
  if (own(resultSequences, name) === undefined)
    draft.update({ resultSequences: patch(resultSequences, { [name]: 0 }) });
}
