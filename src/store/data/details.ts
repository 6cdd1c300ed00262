/**
 * A pipeline's `detail` can be large, with waiting signals or a long list of states entered. Rewriting it at each step
 * would be quadratic. So a large one is kept in the data log: once whole, and then as each commit's delta. Once the
 * deltas outgrow it, it is written whole again, which keeps both writes and reads in proportion.
 */

import { applyDelta, type Delta, deltaBetween } from '../../common/json/delta.ts';
import { type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { weigh, weighText } from '../../common/json/weight.ts';
import { changedPipeline } from '../../engine/copies.ts';
import type { Pipeline } from '../../engine/model.ts';
import { weightOf } from '../../engine/weight.ts';
import { type Entry, MAX_COPIED_LENGTH, type Range } from './entries.ts';
import { parseStored } from './stored-json.ts';
import type { DataWriter } from './writer.ts';

const KEY = 'detail';
const MAX_LOG_FACTOR = 2;

/** Sets the keys to undefined, which JSON omits, so that a `detail` does not repeat its row's columns. */
export const blanking = <Value>(...keys: (keyof Value)[]) =>
  Object.fromEntries(keys.map((key) => [key, undefined])) as Partial<Value>;

const COLUMNS = blanking<Pipeline>(
  ...(['id', 'planId', 'planName', 'state', 'phase', 'sequence', 'correlationId'] as const),
  ...(['params', 'results', 'revision', 'enteredAt', 'createdAt', 'updatedAt', 'endedAt', 'setAside'] as const),
);
const detailOf = (pipeline: Pipeline) => changedPipeline(pipeline, COLUMNS) as unknown as JsonObject;

/** What a pipeline's row says of where the rest of it is. */
export interface Layout {
  version: number;
  detailFrom: number | null;
  referencedBytes: number;
}
export type Known = Layout & { pipeline: Pipeline };

export function writeDetail(writer: DataWriter, pipeline: Pipeline, version: number, before: Known | undefined) {
  const detail = detailOf(pipeline);
  const weight = weightOf(pipeline);
  const logged = (detailFrom: number, bytes: number) => ({
    detailFrom,
    referencedBytes: weight + bytes,
    // A purge needs the parent, and a list must know whether there is anything to redact.
    detail: stringifyJson({ parent: pipeline.parent, secrets: pipeline.secrets && {} }),
  });
  if (before?.detailFrom) {
    const delta = deltaBetween(detailOf(before.pipeline), detail);
    const text = delta ? stringifyJson(delta) : '';
    const bytes = before.referencedBytes - weightOf(before.pipeline) + weighText(text);
    if (!delta || bytes <= MAX_LOG_FACTOR * weigh(detail)) {
      if (delta) writer.addRow('details', KEY, text);
      return logged(before.detailFrom, bytes);
    }
  }
  const text = stringifyJson(detail);
  if (text.length <= MAX_COPIED_LENGTH) return { detailFrom: null, referencedBytes: weight, detail: text };
  writer.addRow('details', KEY, `{"set":${text}}`);
  return logged(version, weighText(text));
}

/** The entries to read, if the row does not hold the detail. */
export function detailRange(pipelineId: string, { version, detailFrom }: Layout, known?: Known): Range | undefined {
  if (detailFrom === null) return undefined;
  const after = known?.detailFrom === detailFrom ? known.version : detailFrom - 1;
  return { pipelineId, scope: 'details', key: KEY, after, revision: version };
}

export function detailFromEntries(entries: Entry[], known?: Known): Pipeline {
  let detail: unknown = known && detailOf(known.pipeline);
  for (const { value } of entries) detail = applyDelta(detail as JsonObject, parseStored<Delta>(value ?? ''));
  return detail as Pipeline;
}
