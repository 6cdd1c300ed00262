/** All that happened to a pipeline, merged from three tables in the order of their ids, which is that of time. */

import { sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import type { Page } from '../../api/answers.ts';
import type { JournalEntry, TaskWithOutcome, Transaction } from '../../engine/model.ts';
import { param, type Queryable, selectList, statement } from '../database/index.ts';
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
import { idInCursor, PAGE_BYTES, type PageRequest } from './page.ts';

type TimelineRecord = { transaction: Transaction } | { entry: JournalEntry } | { task: TaskWithOutcome };

const pipelineId = param('pipelineId', 'uuid');
const limit = param('limit', 'int');

// A failed attempt is in the journal. A task's row describes only its latest attempt, so it is sorted by an id made
// from the time that this attempt was released.
const select = statement(sql`
  with found as (
    select * from (
      select 'transaction' as source, id, sequence, id as position, octet_length(detail) + referenced_bytes as bytes
      from ${transactions} where pipeline_id = ${pipelineId}
      union all select 'journal', id, 0, id, octet_length(detail) from ${journal} where pipeline_id = ${pipelineId}
      union all select 'task', id, 0, case when released_at is null then id else
          (lpad(to_hex(released_at), 12, '0') || 'ffff' || right(replace(id::text, '-', ''), 16))::uuid end,
        octet_length(detail) + referenced_bytes
      from ${tasks} where pipeline_id = ${pipelineId} and status in ('open', 'done', 'abandoned') and attempt > 0
      offset 0) everything
    where position > ${param('after')}::uuid order by position limit ${limit} + 1),
  sized as (
    select *, sum(bytes) over up_to_here - bytes as bytes_before, lead(true) over up_to_here as "hasNext"
    from found window up_to_here as (order by position rows unbounded preceding))
  select source, position, "hasNext", case source
    when 'transaction' then (select to_json(stored) from (select ${selectList(transactions, 't')} from ${transactions} t
      where pipeline_id = ${pipelineId} and sequence = sized.sequence) stored)
    when 'journal' then (select to_json(stored) from (select ${selectList(journal, 't')} from ${journal} t
      where pipeline_id = ${pipelineId} and id = sized.id) stored)
    else (select to_json(stored) from (select ${taskColumns()} from ${tasks} t
      where id = sized.id) stored) end as stored
  from sized where bytes_before < ${param('maxBytes', 'int')} order by position limit ${limit}`);

type Row = { position: string; hasNext: true | null } & (
  | { source: 'transaction'; stored: TransactionRow }
  | { source: 'journal'; stored: JournalRow }
  | { source: 'task'; stored: TaskRow }
);

export async function readTimeline(database: Queryable, id: string, page: PageRequest): Promise<Page<TimelineRecord>> {
  const after = idInCursor(page.cursor, journal.id) ?? NIL;
  const { limit, maxBytes = PAGE_BYTES } = page;
  const rows = await database.run<Row>(select, { pipelineId: id, after, limit, maxBytes });
  const last = rows.at(-1);
  return { items: await recordsOf(database, rows), nextCursor: last?.hasNext ? last.position : null };
}

async function recordsOf(database: Queryable, rows: Row[]): Promise<TimelineRecord[]> {
  const transactionRows = rows.flatMap((row) => (row.source === 'transaction' ? row.stored : []));
  const taskRows = rows.flatMap((row) => (row.source === 'task' ? row.stored : []));
  const byId = new Map<string, TimelineRecord>();
  for (const transaction of await transactionsFromRows(database, transactionRows))
    byId.set(transaction.id, { transaction });
  for (const task of await tasksWithOutcomes(database, taskRows)) byId.set(task.id, { task });
  return rows.flatMap(({ source, stored }) =>
    source === 'journal' ? { entry: journalEntryFromRow(stored) } : (byId.get(stored.id) ?? []),
  );
}
