/**
 * A row does not copy a large value that the data log holds. Its JSON has a reference in that value's place, between two
 * control characters, which JSON text never has.
 */

import { sql } from 'drizzle-orm';
import { type JsonObject, stringifyJson, valueAt } from '../../common/json/exact.ts';
import { type HiddenPaths, hideMembers } from '../../engine/secrets/paths.ts';
import { type Queryable, rowsByIds, statement } from '../database/index.ts';
import { tasks } from '../schema/index.ts';
import { type Entry, objectText, type Range, readEntries, valueText } from './entries.ts';
import { parseStored } from './stored-json.ts';

const MARK = '\x01';

/** All of a scope as an object, or with `key` one member's value. */
export interface DataReference extends Omit<Range, 'pipelineId'> {
  /** A part of that value. */
  path?: string[];
  hidden?: HiddenPaths;
}
/** Never stored: it stands for the `payload` of a task's row, where that has not been read. */
type PayloadReference = { taskId: string };
type Reference = DataReference | PayloadReference;

export const referenceText = (reference: Reference) => MARK + JSON.stringify(reference) + MARK;
export const hasReferences = (text: string) => text.includes(MARK);

export type StoredText = { pipelineId: string; text: string };

/** Plain JSON for each text. Undefined where its pipeline has been purged, or its task has dropped its payload. */
export async function resolveReferences(database: Queryable, stored: StoredText[]): Promise<(string | undefined)[]> {
  const wanted = new Map<string, { pipelineId: string; reference: Reference }>();
  const split = stored.map(({ pipelineId, text }) =>
    text.split(MARK).map((part, index) => {
      if (index % 2 === 0) return part;
      wanted.set(pipelineId + part, { pipelineId, reference: JSON.parse(part) });
      return pipelineId + part;
    }),
  );
  if (wanted.size === 0) return stored.map(({ text }) => text);

  const found = await readReferred(database, [...wanted.values()]);
  const texts = new Map([...wanted.keys()].map((key, index) => [key, found[index]]));
  return split.map((parts) => {
    const resolved = parts.map((part, index) => (index % 2 === 0 ? part : texts.get(part)));
    // Unlike `join`, `+` lets the texts that have a large value in common share its memory.
    return resolved.includes(undefined) ? undefined : resolved.reduce((joined = '', part) => joined + part);
  });
}

async function readReferred(database: Queryable, wanted: { pipelineId: string; reference: Reference }[]) {
  const taskIds = wanted.flatMap(({ reference }) => ('taskId' in reference ? reference.taskId : []));
  const ranges = wanted.flatMap(({ pipelineId, reference }) =>
    'taskId' in reference ? [] : { pipelineId, ...reference },
  );
  const payloads = await readPayloads(database, taskIds);
  const entries = (await readEntries(database, ranges)).values();
  const found = wanted.map(({ reference }) =>
    'taskId' in reference ? payloads.get(reference.taskId) : textOf(reference, entries.next().value),
  );
  // What was found may have references of its own.
  const nested = wanted.map(({ pipelineId }, index) => ({ pipelineId, text: found[index] ?? '' }));
  return (await resolveReferences(database, nested)).map((text) => text || undefined);
}

function textOf({ key, path, hidden }: DataReference, entries: Entry[] | undefined): string | undefined {
  if (!entries) return undefined;
  const member = entries[0]?.value;
  if (key !== undefined && !member) throw new Error('The data log lacks a value that a row refers to');
  const text = key === undefined ? objectText(entries) : valueText(key, member ?? '');
  if (hidden) return stringifyJson(hideMembers(parseStored<JsonObject>(text), hidden));
  return path ? stringifyJson(valueAt(parseStored(text), path)) : text;
}

const selectPayloads = statement(sql`select t.id, t.payload from ${rowsByIds(tasks, 't')} where payload is not null`);

async function readPayloads(database: Queryable, ids: string[]): Promise<Map<string, string>> {
  const rows = ids.length > 0 ? await database.run<{ id: string; payload: string }>(selectPayloads, { ids }) : [];
  return new Map(rows.map(({ id, payload }) => [id, payload]));
}
