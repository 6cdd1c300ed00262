/**
 * All that happened to a pipeline, in the order of time. It is merged from two lists that indexes give in order, so a
 * page costs the same however long the history is. The cursor holds a place in each:
 *
 * - by visit: each transaction, and then the tasks that were released as that visit made them;
 * - by time: the journal, and the tasks that were released later, which may belong to any earlier visit.
 */

import { sql } from 'drizzle-orm';
import { NIL } from 'uuid';
import type { Page } from '../../api/answers.ts';
import type { JournalEntry, Transaction } from '../../engine/history.ts';
import type { TaskWithOutcome } from '../../engine/model.ts';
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
import { journal, releaseId, tasks, transactions } from '../schema/index.ts';
import { keyValuesOf, PAGE_BYTES, type PageRequest } from './page.ts';

type TimelineRecord = { transaction: Transaction } | { entry: JournalEntry } | { task: TaskWithOutcome };

const pipelineId = param('pipelineId', 'uuid');
const limit = param('limit', 'int');

const afterSequence = param('afterSequence', 'int');
const afterPosition = param('afterPosition', 'uuid');

/** The cursor of a page that begins with the first record. */
export const TIMELINE_START = `0.${NIL}.${NIL}`;

// A failed attempt is in the journal, and a task's row describes only its latest attempt.
const attempts = sql`${tasks} where pipeline_id = ${pipelineId} and status in ('open', 'done', 'abandoned') and attempt > 0`;
const bytes = sql`octet_length(detail) + referenced_bytes as bytes`;

// Each visit has a transaction, so no more visits than this are needed to fill a page.
const isNearCursor = sql`sequence between ${afterSequence} and ${afterSequence} + ${limit} + 1`;
const byVisit = sql`
  select * from (
    select 'transaction' as source, id, sequence, ${NIL}::uuid as task_id, ${bytes}
    from ${transactions} where pipeline_id = ${pipelineId} and ${isNearCursor}
    union all select 'task', id, sequence, id, ${bytes} from ${attempts} and released_at is null and ${isNearCursor}
    offset 0) near
  where (sequence, task_id) > (${afterSequence}, ${param('afterTaskId', 'uuid')})
  order by sequence, task_id limit ${limit} + 1`;

const byTime = sql`
  (select 'journal' as source, id, id as position, octet_length(detail) as bytes from ${journal}
    where pipeline_id = ${pipelineId} and id > ${afterPosition} order by id limit ${limit} + 1)
  union all
  (select 'task', id, ${releaseId}, ${bytes} from ${attempts}
    and released_at is not null and ${releaseId} > ${afterPosition}
    order by ${releaseId} limit ${limit} + 1)`;

// Ids begin with their time. The running maximum keeps the visits in order where replicas' clocks disagree.
const select = statement(sql`
  with found as (
    select source, id, sequence, task_id, bytes,
      (max(id::text collate "C") over (order by sequence, task_id))::uuid as position from (${byVisit}) by_visit
    union all select source, id, null, null, bytes, position from (${byTime}) by_time
    order by position, sequence, task_id limit ${limit} + 1),
  sized as (
    select *, sum(bytes) over up_to_here - bytes as bytes_before, lead(true) over up_to_here as "hasNext"
    from found window up_to_here as (order by position, sequence, task_id rows unbounded preceding))
  select source, position, sequence || '.' || task_id as "placeByVisit", "hasNext", case source
    when 'transaction' then (select to_json(stored) from (select ${selectList(transactions, 't')} from ${transactions} t
      where pipeline_id = ${pipelineId} and sequence = sized.sequence) stored)
    when 'journal' then (select to_json(stored) from (select ${selectList(journal, 't')} from ${journal} t
      where pipeline_id = ${pipelineId} and id = sized.id) stored)
    else (select to_json(stored) from (select ${taskColumns()} from ${tasks} t
      where id = sized.id) stored) end as stored
  from sized where bytes_before < ${param('maxBytes', 'int')} order by position, sequence, task_id limit ${limit}`);

type Row = { position: string; placeByVisit: string | null; hasNext: true | null } & (
  | { source: 'transaction'; stored: TransactionRow }
  | { source: 'journal'; stored: JournalRow }
  | { source: 'task'; stored: TaskRow }
);

export async function readTimeline(database: Queryable, id: string, page: PageRequest): Promise<Page<TimelineRecord>> {
  const { limit, maxBytes = PAGE_BYTES } = page;
  const keys = [tasks.sequence, tasks.id, journal.id];
  const [afterSequence, afterTaskId, afterPosition = NIL] = keyValuesOf(page.cursor || TIMELINE_START, keys);
  const after = { afterSequence, afterTaskId, afterPosition };
  const rows = await database.run<Row>(select, { pipelineId: id, limit, maxBytes, ...after });
  let [placeByVisit, placeByTime] = [`${afterSequence}.${afterTaskId}`, afterPosition];
  for (const row of rows) {
    if (row.placeByVisit === null) placeByTime = row.position;
    else placeByVisit = row.placeByVisit;
  }
  const nextCursor = rows.at(-1)?.hasNext ? `${placeByVisit}.${placeByTime}` : null;
  return { items: await recordsOf(database, rows), nextCursor };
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
