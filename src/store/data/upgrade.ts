/**
 * Copies the pipelines and tasks of version 0.1.0 into their new tables, and what is large in them into the data log.
 * Updating them in place would leave both tables at twice their size.
 *
 * It runs between two migrations, so it names its columns: the schema in `../schema` may since have gained others.
 */

import { sql } from 'drizzle-orm';
import type { JsonObject } from '../../common/json/exact.ts';
import { patch } from '../../common/json/merge.ts';
import { parsePrinted } from '../../common/json/printed.ts';
import { MIB } from '../../common/time/units.ts';
import type { Pipeline, Task } from '../../engine/model.ts';
import { RowSet } from '../commit/row-set.ts';
import type { Queryable } from '../database/index.ts';
import { param, statement } from '../database/sql.ts';
import { TASK_FIELDS } from '../rows.ts';
import { writeDetail } from './details.ts';
import { type DataRow, MAX_COPIED_LENGTH, rowsOfChange } from './entries.ts';
import { parseStored } from './stored-json.ts';
import { DataWriter } from './writer.ts';

const PAGE_ROWS = 2000;
/** A page ends with the row that reaches this. */
const PAGE_BYTES = 4 * MIB;

export interface Progress {
  table: 'pipelines' | 'tasks';
  copied: number;
  total: number;
}

/** Selects `columns` from the next page of an old table. `bytes` is what a row takes. */
const pageOf = (table: Progress['table'], bytes: string, columns: string) =>
  statement(sql`
    select id, ${sql.raw(columns)} from (
      select *, sum(${sql.raw(bytes)}) over (order by id rows between unbounded preceding and 1 preceding) as bytes_before
      from (select * from ${sql.raw(`shiftline.old_${table}`)} where id > ${param('afterId')} order by id limit ${PAGE_ROWS}) next
    ) old where coalesce(bytes_before, 0) < ${PAGE_BYTES} order by id`);

/** Inserts rows that have the `given` columns from the caller, and the `kept` ones from the old row with their id. */
function inserter<Row>(table: string, given: Record<keyof Row & string, string>, kept: string[] = []) {
  const rows = new RowSet<Row>(table, given);
  const keys = Object.keys(given);
  const names = [...keys.map((key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)), ...kept];
  const values = [...keys.map((key) => `given."${key}"`), ...kept.map((name) => `old.${name}`)];
  const old = `, lateral (select * from shiftline.old_${table} where id = given.id offset 0) old`;
  const insert = statement(sql`
    ${sql.raw(`insert into shiftline.${table} (${names}) select ${values}`)}
    from ${rows.source.many} ${sql.raw(kept.length > 0 ? old : '')}`);
  return async (transaction: Queryable, list: Row[]) => {
    const bound = {};
    rows.bind(list, 'many', bound);
    if (list.length > 0) await transaction.run(insert, bound);
  };
}

const insertData = inserter<DataRow>('pipeline_data', {
  ...{ pipelineId: 'uuid', scope: 'text', name: 'text', revision: 'integer', position: 'integer' },
  ...{ sequence: 'integer', createdAt: 'bigint', value: 'text' },
});

/** A writer that knows of no value in the log, and so stores each large one by itself. */
function writerFor(id: string, sequence: number, now: number, version: number, keyPrefix?: string) {
  const pipeline = { id, sequence, params: {}, results: {}, revision: 0 } as Pipeline;
  return new DataWriter({ pipeline, effects: [], now }, undefined, version, keyPrefix);
}

type OldPipeline = Record<'id' | 'params' | 'results' | 'detail', string> &
  Record<'version' | 'sequence' | 'updatedAt', number>;

const selectPipelines = pageOf(
  'pipelines',
  'octet_length(params) + octet_length(results) + octet_length(detail)',
  'version, sequence, updated_at as "updatedAt", params, results, detail',
);
const insertPipelines = inserter<{ id: string } & ReturnType<typeof writeDetail>>(
  'pipelines',
  { id: 'uuid', detailFrom: 'integer', referencedBytes: 'integer', detail: 'text' },
  [
    ...['version', 'plan_id', 'plan_name', 'state', 'phase', 'sequence', 'correlation_id', 'wake_at'],
    ...['entered_at', 'created_at', 'updated_at', 'ended_at', 'purge_at'],
  ],
);

/** Params and results become revision 0 of the log. */
async function copyPipelines(transaction: Queryable, afterId: string) {
  const data: DataRow[] = [];
  const rows = (await transaction.run<OldPipeline>(selectPipelines, { afterId })).map((old) => {
    const { id, version, sequence, updatedAt } = old;
    const at = { revision: 0, sequence, createdAt: updatedAt };
    const [params, results] = [parsePrinted(old.params), parseStored<JsonObject>(old.results)];
    if (old.params !== '{}')
      for (const row of rowsOfChange(id, { ...at, scope: 'params', value: params })) data.push(row);
    for (const [position, [name, value]] of Object.entries(results).entries())
      for (const row of rowsOfChange(id, { ...at, scope: 'results', name, value })) data.push({ ...row, position });
    const writer = writerFor(id, sequence, updatedAt, version);
    const layout = writeDetail(
      writer,
      patch(parseStored<Pipeline>(old.detail), { params, results }),
      version,
      undefined,
    );
    data.push(...writer.rows);
    return { id, ...layout };
  });
  await insertData(transaction, data);
  await insertPipelines(transaction, rows);
  return rows;
}

/** `detail` is null where it is small. */
type OldTask = { id: string; pipelineId: string; sequence: number; detail: string | null };

const selectTasks = pageOf(
  'tasks',
  'octet_length(detail) + coalesce(octet_length(payload), 0)',
  `pipeline_id as "pipelineId", sequence, case when octet_length(detail) > ${MAX_COPIED_LENGTH} then detail end as detail`,
);
const TASK_COLUMNS = [
  ...['pipeline_id', 'sequence', 'pinned', 'queue_name', 'status', 'attempt'],
  ...['send_at', 'lease_ms', 'due_at', 'released_at', 'payload'],
];
const insertSmallTasks = inserter<{ id: string }>('tasks', { id: 'uuid' }, [...TASK_COLUMNS, 'detail']);
const insertLargeTasks = inserter<{ id: string; referencedBytes: number; detail: string }>(
  'tasks',
  { id: 'uuid', referencedBytes: 'integer', detail: 'text' },
  TASK_COLUMNS,
);

/** A large `payload` stays in its column, which is read only on demand. */
async function copyTasks(transaction: Queryable, afterId: string) {
  const rows = await transaction.run<OldTask>(selectTasks, { afterId });
  const data: DataRow[] = [];
  const large = rows.flatMap(({ id, pipelineId, sequence, detail }) => {
    if (detail === null) return [];
    const task = parseStored<Task>(detail);
    // No commit has version 0, and the task's id keeps its values apart from those of the pipeline's other tasks.
    const writer = writerFor(pipelineId, sequence, task.updatedAt, 0, `${id} `);
    const { text, referencedBytes } = writer.printDetail(task, TASK_FIELDS);
    data.push(...writer.rows);
    return { id, referencedBytes, detail: text };
  });
  const small = rows.filter(({ detail }) => detail === null);
  await insertData(transaction, data);
  await insertSmallTasks(transaction, small);
  await insertLargeTasks(transaction, large);
  return rows;
}

/** Copies one page, and records that in the same transaction. Gives undefined once all is copied. */
export async function copyNextPage(transaction: Queryable): Promise<Progress | undefined> {
  const [next] = await transaction.query<Progress & { afterId: string }>(sql`
    select name as table, after_id as "afterId", copied, total from shiftline.migration_progress
    where copied < total order by name limit 1`);
  if (!next) return undefined;
  const { table, afterId, total } = next;
  const rows = await { pipelines: copyPipelines, tasks: copyTasks }[table](transaction, afterId);
  const last = rows.at(-1);
  if (!last) throw new Error(`rows have been deleted from old_${table} during the migration`);
  const copied = next.copied + rows.length;
  await transaction.query(
    sql`update shiftline.migration_progress set after_id = ${last.id}, copied = ${copied} where name = ${table}`,
  );
  return { table, copied, total };
}
