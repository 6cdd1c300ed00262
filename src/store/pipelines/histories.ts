/** Pipelines with all that is on record of them, for rehearsal. */

import { sql, type Table } from 'drizzle-orm';
import { TimeSlice } from '../../common/time/time-slice.ts';
import { MIB } from '../../common/time/units.ts';
import type { History } from '../../engine/history.ts';
import type { Pipeline } from '../../engine/model.ts';
import { givenIds, type Queryable, type Statement, selectList, statement } from '../database/index.ts';
import {
  type JournalRow,
  journalEntryFromRow,
  type TaskRow,
  type TransactionRow,
  taskColumns,
  tasksWithOutcomes,
  transactionsFromRows,
} from '../rows.ts';
import { journal, tasks, transactions } from '../schema/index.ts';

/** A larger history is never read. */
const MAX_BYTES = 32 * MIB;
/** Short histories are read together, and a long one in pages: the embedded store's answer is unpacked in one go. */
const MAX_GROUP_BYTES = 2 * MIB;
const PAGE_ROWS = 4000;
/** What a row's other columns count as, so that the number of rows is bounded too. */
const ROW_BYTES = 200;
const MAX_BYTES_PARSED_AT_ONCE = MIB / 4;
const MAX_TURN_MS = 1;

const wanted = sql`unnest(${givenIds}) as wanted(id)`;
const page = sql`offset ${sql.placeholder('offset')} limit ${sql.raw(`${PAGE_ROWS}`)}`;
const bytesIn = (table: Table, referenced = sql`referenced_bytes`) => sql`(
  select coalesce(sum(${sql.raw(`${ROW_BYTES}`)} + octet_length(detail) + ${referenced}), 0)
  from ${table} where pipeline_id = wanted.id)`;
const selectSizes = statement(sql`
  select id, ${bytesIn(transactions)} + ${bytesIn(tasks)} + ${bytesIn(journal, sql`0`)} as bytes from ${wanted}`);
const selectTasks = statement(sql`
  select ${taskColumns()} from ${wanted},
    lateral (select * from ${tasks} where pipeline_id = wanted.id order by sequence, id ${page}) t`);
const selectTransactions = statement(sql`
  select ${selectList(transactions, 't')} from ${wanted},
    lateral (select * from ${transactions} where pipeline_id = wanted.id order by sequence ${page}) t`);
const selectJournal = statement(sql`
  select ${selectList(journal, 'j')} from ${wanted},
    lateral (select * from ${journal} where pipeline_id = wanted.id order by id ${page}) j`);

/** In the order given, with `undefined` for one that is too long. */
export async function* readHistories(
  database: Queryable,
  all: Pipeline[],
  readAt: number,
): AsyncGenerator<History | undefined> {
  const sizes = await database.run<{ id: string; bytes: number }>(selectSizes, { ids: all.map(({ id }) => id) });
  const bytesById = new Map(sizes.map(({ id, bytes }) => [id, bytes]));
  let group: Pipeline[] = [];
  let groupBytes = 0;
  for (const pipeline of all) {
    const bytes = bytesById.get(pipeline.id) ?? 0;
    if (groupBytes + bytes > MAX_GROUP_BYTES) {
      yield* await readGroup(database, group, readAt);
      [group, groupBytes] = [[], 0];
    }
    if (bytes > MAX_BYTES) yield undefined;
    else {
      group.push(pipeline);
      groupBytes += bytes;
    }
  }
  yield* await readGroup(database, group, readAt);
}

async function readGroup(database: Queryable, group: Pipeline[], readAt: number): Promise<Iterable<History>> {
  const histories = new Map(
    group.map((pipeline): [string, History] => [
      pipeline.id,
      { pipeline, transactions: [], journal: [], tasks: [], readAt },
    ]),
  );
  const ids = [...histories.keys()];
  for await (const rows of inSlices<TransactionRow>(database, selectTransactions, ids))
    for (const each of await transactionsFromRows(database, rows))
      histories.get(each.pipelineId)?.transactions.push(each);
  for await (const rows of inSlices<JournalRow>(database, selectJournal, ids))
    for (const row of rows) histories.get(row.pipelineId)?.journal.push(journalEntryFromRow(row));
  for await (const rows of inSlices<TaskRow>(database, selectTasks, ids))
    for (const each of await tasksWithOutcomes(database, rows)) histories.get(each.pipelineId)?.tasks.push(each);
  return histories.values();
}

/** Lets other work in between slices. New rows come last, so they do not move the pages. */
async function* inSlices<Row extends { detail: string; referencedBytes?: number }>(
  database: Queryable,
  select: Statement,
  ids: string[],
): AsyncGenerator<Row[]> {
  const slice = new TimeSlice(MAX_TURN_MS);
  for (let offset = 0; ; offset += PAGE_ROWS) {
    const rows = await database.run<Row>(select, { ids, offset });
    let [start, bytes] = [0, 0];
    for (const [index, { detail, referencedBytes = 0 }] of rows.entries()) {
      bytes += ROW_BYTES + detail.length + referencedBytes;
      if (bytes < MAX_BYTES_PARSED_AT_ONCE) continue;
      yield rows.slice(start, index + 1);
      [start, bytes] = [index + 1, 0];
      if (slice.isOver) await slice.next();
    }
    yield rows.slice(start);
    if (rows.length < PAGE_ROWS) return;
  }
}
