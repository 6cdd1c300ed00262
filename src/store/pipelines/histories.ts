/** Pipelines with all that is on record of them, for rehearsal. */

import { sql } from 'drizzle-orm';
import { MIB } from '../../common/time/units.ts';
import type { History, Pipeline } from '../../engine/model.ts';
import { givenIds, type Queryable, selectList, statement } from '../database/index.ts';
import { type JournalRow, journalEntryFromRow, type TransactionRow, transactionsFromRows } from '../rows.ts';
import { journal, transactions } from '../schema/index.ts';

/** How much is read at once. A history that is larger by itself is never read. */
const MAX_BYTES = 32 * MIB;

const wanted = sql`unnest(${givenIds}) as wanted(id)`;
const selectSizes = statement(sql`
  select id, (
    select coalesce(sum(octet_length(detail) + referenced_bytes), 0) from ${transactions} where pipeline_id = wanted.id
  ) + (select coalesce(sum(octet_length(detail)), 0) from ${journal} where pipeline_id = wanted.id) as bytes
  from ${wanted}`);
const selectTransactions = statement(sql`
  select ${selectList(transactions, 't')} from ${wanted},
    lateral (select * from ${transactions} where pipeline_id = wanted.id order by sequence offset 0) t`);
const selectJournal = statement(sql`
  select ${selectList(journal, 'j')} from ${wanted},
    lateral (select * from ${journal} where pipeline_id = wanted.id order by id offset 0) j`);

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
    if (groupBytes + bytes > MAX_BYTES) {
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
    group.map((pipeline): [string, History] => [pipeline.id, { pipeline, transactions: [], journal: [], readAt }]),
  );
  const ids = [...histories.keys()];
  const rows = await database.run<TransactionRow>(selectTransactions, { ids });
  for (const each of await transactionsFromRows(database, rows))
    histories.get(each.pipelineId)?.transactions.push(each);
  for (const row of await database.run<JournalRow>(selectJournal, { ids })) {
    histories.get(row.pipelineId)?.journal.push(journalEntryFromRow(row));
  }
  return histories.values();
}
