/** The rules for params and results. */

import { jsonEquals } from '../common/json/canonical.ts';
import { type Json, type JsonObject, own } from '../common/json/exact.ts';
import { patch } from '../common/json/merge.ts';
import { extend, printOnce } from '../common/json/printed.ts';
import { jsonBytes } from '../common/json/size.ts';
import { Refusal } from '../common/model/errors.ts';
import { MAX_DATA_BYTES } from '../common/model/limits.ts';
import { quoteAll } from '../common/text/suggest.ts';
import type { Draft } from './draft.ts';
import type { Pipeline } from './model.ts';
import { retireResult } from './secrets/taint.ts';

export function assertDataFits(bytes: number): void {
  if (bytes <= MAX_DATA_BYTES) return;
  throw new Refusal(
    'TOO_LARGE',
    `The pipeline's params and results would take ${bytes} bytes, and the limit is ${MAX_DATA_BYTES}. ` +
      'Store large values elsewhere and pass a reference.',
  );
}

type Change = { scope: 'params'; value: JsonObject } | { scope: 'results'; name: string; value?: Json };

/** Every change to params or results goes through here, so that the store can keep them as a log. */
export function recordChange(draft: Draft, change: Change, changed: Partial<Pipeline> = {}): void {
  const { sequence } = draft.pipeline;
  const revision = draft.pipeline.revision + 1;
  draft.effects.push({ kind: 'data', change: Object.assign(change, { revision, sequence, createdAt: draft.now }) });
  draft.update(Object.assign(changed, { revision }));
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
    recordChange(draft, { scope: 'params', value: newParams }, { params: extend(params, newParams), dataBytes });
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
  recordChange(
    draft,
    { scope: 'results', name, value },
    {
      // A result that is replaced moves to the end, so that their order is that of the log.
      results: extend(previous === undefined ? results : without(results, name), { [name]: value }),
      resultSequences: keepsAge ? patch(resultSequences, { [name]: sequence }) : resultSequences,
      visit: newResults.includes(name) ? visit : patch(visit, { newResults: [...newResults, name] }),
      dataBytes,
    },
  );
}

function without(results: JsonObject, name: string): JsonObject {
  const { [name]: _, ...others } = results;
  return others;
}

/** A task of an earlier visit that reports later does not bring the result back. */
export function removeResult(draft: Draft, name: string): void {
  const { results, resultSequences, sequence, visit, dataBytes } = draft.pipeline;
  if (own(resultSequences, name) !== undefined)
    draft.update({ resultSequences: patch(resultSequences, { [name]: sequence }) });
  const previous = own(results, name);
  if (previous === undefined) return;
  retireResult(draft, name);
  recordChange(
    draft,
    { scope: 'results', name },
    {
      results: without(results, name),
      visit: patch(visit, { newResults: visit.newResults?.filter((other) => other !== name) }),
      dataBytes: dataBytes - jsonBytes(previous) - jsonBytes(name) - 2,
    },
  );
}

/** Starts recording which visit set this result. Doing so for every result would slow down long plans. */
export function expectLateResult(draft: Draft, name: string): void {
  const { resultSequences } = draft.pipeline;
  if (own(resultSequences, name) === undefined)
    draft.update({ resultSequences: patch(resultSequences, { [name]: 0 }) });
}
