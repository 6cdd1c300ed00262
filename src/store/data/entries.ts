/**
 * The log of a pipeline's data. Each param and result is written once, and never changed, so the data can be read as it
 * was at any revision.
 */

import { sql } from 'drizzle-orm';
import { type Json, type JsonObject, stringifyJson } from '../../common/json/exact.ts';
import { printOnce } from '../../common/json/printed.ts';
import type { DataChange } from '../../engine/history.ts';
import { digest } from '../../rules/idempotency.ts';
import type { Queryable } from '../database/index.ts';
import { arrayOf, distinctValues, givenIds, statement } from '../database/sql.ts';
import { pipelineData, pipelines } from '../schema/index.ts';

export type DataRow = typeof pipelineData.$inferSelect;
export type Entry = Pick<DataRow, 'name' | 'revision' | 'position' | 'value'>;

/**
 * Longer JSON is stored once and referred to. Shorter JSON is copied, which is cheaper than another read. Never lower
 * this: a reference to a param relies on a longer one having been given a row of its own.
 */
export const MAX_COPIED_LENGTH = 1024;
const MAX_NAME_LENGTH = 200;

/** A key may be any text of any length, and an indexed column takes neither. */
export function storedName(key: string): string {
  const quoted = JSON.stringify(key);
  return quoted.length > MAX_NAME_LENGTH ? digest(key) : quoted;
}

/** An entry's value is the text of one or more members, so joining them gives an object without parsing any. */
export const memberText = (key: string, text: string) => `${JSON.stringify(key)}:${text}`;
export const valueText = (key: string, member: string) => member.slice(memberText(key, '').length);
export const objectText = (entries: Entry[]) => `{${entries.flatMap(({ value }) => value ?? []).join()}}`;

export function rowsOfChange(pipelineId: string, change: DataChange): DataRow[] {
  const { scope, revision, sequence, createdAt } = change;
  const members = change.scope === 'params' ? paramGroups(change.value) : [resultMember(change.name, change.value)];
  return members.map(({ key, value }, position) => ({
    pipelineId,
    scope,
    name: storedName(key),
    revision,
    position,
    sequence,
    createdAt,
    value,
  }));
}

function resultMember(key: string, value: Json | undefined) {
  return { key, value: value === undefined ? null : memberText(key, stringifyJson(value)) };
}

/** A large param has a row of its own. Small neighbours share one, named after the first. */
function paramGroups(params: JsonObject): { key: string; value: string }[] {
  const whole = printOnce(params);
  const keys = Object.keys(params);
  if (whole.length <= MAX_COPIED_LENGTH || keys.length === 1)
    return [{ key: keys[0] ?? '', value: whole.slice(1, -1) }];
  const groups: { key: string; value: string }[] = [];
  let shared: (typeof groups)[number] | undefined;
  for (const key of keys) {
    const text = stringifyJson(params[key]);
    const isSmall = text.length <= MAX_COPIED_LENGTH;
    if (isSmall && shared) shared.value += `,${memberText(key, text)}`;
    else {
      groups.push({ key, value: memberText(key, text) });
      shared = isSmall ? groups.at(-1) : undefined;
    }
  }
  return groups;
}

export interface Range {
  pipelineId: string;
  scope: DataRow['scope'];
  /** Only the entries of this key. */
  key?: string;
  /** Only those after this revision. */
  after?: number;
  revision: number;
}

const inScope = sql`pipeline_id = wanted.id and scope = wanted.scope`;

// Going from name to name, it passes over the results that a loop has replaced, however many there are.
const selectEntries = statement(sql`
  select wanted.number, entry.*
  from unnest(${givenIds}, ${arrayOf('scopes', 'text')}, ${arrayOf('names', 'text')},
    ${arrayOf('afters', 'integer')}, ${arrayOf('revisions', 'integer')})
    with ordinality as wanted(id, scope, name, after, revision, number)
  cross join lateral (select from ${pipelines} where id = wanted.id offset 0) not_purged
  left join lateral (
    with recursive ${distinctValues('names', pipelineData.name, sql`wanted.name is null and ${inScope}`)}
    select latest.* from (select coalesce(wanted.name, value) as name from names) each_name,
    lateral (
      select name, revision, position, value from ${pipelineData}
      where ${inScope} and name = each_name.name and revision > wanted.after and revision <= wanted.revision
      order by revision desc limit case when wanted.scope <> 'details' then 1 end) latest
  ) entry on true`);

/**
 * For each range, the latest entry of each name, oldest first; or undefined if the pipeline has been purged. A range of
 * `details` gives all its entries. The caller bounds the bytes, which it knows from the rows that led it here.
 */
export async function readEntries(database: Queryable, ranges: Range[]): Promise<(Entry[] | undefined)[]> {
  if (ranges.length === 0) return [];
  const rows = await database.run<Entry & { number: number }>(selectEntries, {
    ids: ranges.map(({ pipelineId }) => pipelineId),
    scopes: ranges.map(({ scope }) => scope),
    names: ranges.map(({ key }) => (key === undefined ? null : storedName(key))),
    afters: ranges.map(({ after = -1 }) => after),
    revisions: ranges.map(({ revision }) => revision),
  });
  const found = ranges.map((): Entry[] | undefined => undefined);
  for (const row of rows.sort((left, right) => left.revision - right.revision || left.position - right.position)) {
    const entries = found[row.number - 1] ?? [];
    found[row.number - 1] = entries;
    if (row.name !== null) entries.push(row);
  }
  return found;
}
