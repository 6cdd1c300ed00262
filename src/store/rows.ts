/** Between the engine's values and table rows, which refer to the data log for what is large. */

import { sql } from 'drizzle-orm';
import { type JsonObject, valueAt } from '../common/json/exact.ts';
import { patch } from '../common/json/merge.ts';
import { extend, parsePrinted } from '../common/json/printed.ts';
import { changedPipeline, changedTask } from '../engine/copies.ts';
import type { JournalEntry, Transaction } from '../engine/history.ts';
import type { Outline, Pipeline, Task, TaskWithOutcome } from '../engine/model.ts';
import { Unread } from '../engine/unread.ts';
import { detailFromEntries, detailRange, type Known } from './data/details.ts';
import { type Entry, MAX_COPIED_LENGTH, objectText, type Range, readEntries, storedName } from './data/entries.ts';
import { hasReferences, referenceText, resolveReferences } from './data/references.ts';
import { type Field, parseStored, parseWithUnread, unreadFields, withValueAt } from './data/stored-json.ts';
import { type Queryable, selectList } from './database/index.ts';
import {
  type journal,
  type pipelines,
  tasks,
  type transactions,
  WATCH_COLUMNS,
  type WatchColumn,
} from './schema/index.ts';

export { parseStored };

export type PipelineRow = typeof pipelines.$inferSelect;
/** `payload` is null where it was not read. `payloadBytes` is null where there is none. */
export type TaskRow = Omit<typeof tasks.$inferSelect, 'payloadReferencedBytes' | WatchColumn> & {
  payloadBytes: number | null;
};
export type TransactionRow = typeof transactions.$inferSelect;
export type JournalRow = typeof journal.$inferSelect;

/** The fields that can be large. */
const OUTCOME_FIELDS: Field[] = [['result'], ['error']];
export const TASK_FIELDS: Field[] = [
  ...OUTCOME_FIELDS,
  ['undo', 'input'],
  ['undo', 'item'],
  ['undo', 'results'],
  ['child', 'plan', 'definition'],
];
export const TRANSACTION_FIELDS: Field[] = [['params'], ['results'], ['error']];

/** With its envelope, the largest message that has its data copied in. */
export const MAX_PAYLOAD_READ_AT_ONCE = 2 * MAX_COPIED_LENGTH;

export const payloadBytes = sql<number | null>`octet_length(payload) + payload_referenced_bytes`;

/** The select list of a `TaskRow`, for tasks that are called `t`. */
export function taskColumns(payload: 'never' | 'ifSmall' | 'always' = 'never') {
  const ifSmall = sql`case when ${payloadBytes} <= ${sql.raw(`${MAX_PAYLOAD_READ_AT_ONCE}`)} then payload end`;
  return sql`${selectList(tasks, 't', ['payload', 'payloadReferencedBytes', ...WATCH_COLUMNS])}, ${payloadBytes} as "payloadBytes",
    ${{ never: sql`null`, ifSmall, always: sql`payload` }[payload]} as payload`;
}

/** Reads what each row lacks, or only what has changed since it was `known`. One that was purged meanwhile is left out. */
export async function pipelinesFromRows(
  database: Queryable,
  rows: PipelineRow[],
  knownById?: (id: string) => Known | undefined,
  scopes: readonly ('params' | 'results')[] = ['params', 'results'],
): Promise<Pipeline[]> {
  const ranges: Range[] = [];
  const want = (range: Range | undefined) => range && ranges.push(range) - 1;
  const wanted = rows.map((row) => {
    const { id: pipelineId, revision } = row;
    const known = knownById?.(pipelineId);
    const after = known?.pipeline.revision;
    const [params, results] =
      after === revision ? [] : scopes.map((scope) => want({ pipelineId, scope, after, revision }));
    return { row, known, places: [want(detailRange(pipelineId, row, known)), params, results] };
  });
  const found = await readEntries(database, ranges);
  return wanted.flatMap(({ row, known, places }) => {
    const [details, params, results] = places.map((place) => (place === undefined ? [] : found[place]));
    if (!details || !params || !results) return [];
    const { id, planId, planName, state, phase, sequence, revision, correlationId } = row;
    const { enteredAt, createdAt, updatedAt, endedAt } = row;
    return changedPipeline(
      row.detailFrom === null ? parseStored<Pipeline>(row.detail) : detailFromEntries(details, known),
      {
        params: withEntries(known?.pipeline.params, params),
        results: withEntries(known?.pipeline.results, results),
        ...{ id, planId, planName, state, phase, sequence, revision, correlationId },
        ...{ enteredAt, createdAt, updatedAt, endedAt },
        setAside: row.setAside ? parseStored<Pipeline['setAside']>(row.setAside) : undefined,
      },
    );
  });
}

/** Without the params and results, which can be large. */
export function outlinesFromRows(database: Queryable, rows: PipelineRow[]): Promise<Outline[]> {
  return pipelinesFromRows(database, rows, undefined, []);
}

function withEntries(known: JsonObject | undefined, entries: Entry[]): JsonObject {
  if (known && entries.length === 0) return known;
  const added = parsePrinted(objectText(entries));
  if (!known) return added;
  const changed = new Set(entries.map(({ name }) => name));
  const kept = Object.entries(known).filter(([key]) => !changed.has(storedName(key)));
  const base = kept.length === Object.keys(known).length ? known : Object.fromEntries(kept);
  return Object.keys(added).length > 0 ? extend(base, added) : base;
}

export const unreadPayload = (taskId: string, bytes: number) => new Unread<never>(referenceText({ taskId }), bytes);

export function taskFromRow(row: TaskRow): Task {
  const { id, pipelineId, sequence, queueName, status, attempt, payload: text, payloadBytes: bytes } = row;
  const isRead = text !== null && !hasReferences(text);
  const payload = isRead ? parseStored<JsonObject>(text) : bytes === null ? null : unreadPayload(id, bytes);
  return changedTask(parseWithUnread<Task>(row.detail), {
    id,
    pipelineId,
    sequence,
    queueName,
    status,
    attempt,
    payload,
  });
}

export function tasksWithOutcomes(database: Queryable, rows: TaskRow[]): Promise<TaskWithOutcome[]> {
  return withFieldsRead(database, rows.map(taskFromRow), OUTCOME_FIELDS) as Promise<TaskWithOutcome[]>;
}

export function transactionsFromRows(database: Queryable, rows: TransactionRow[]): Promise<Transaction[]> {
  const stored = rows.map(({ id, pipelineId, sequence, createdAt, detail }) =>
    patch(parseWithUnread<Transaction>(detail), { id, pipelineId, sequence, createdAt }),
  );
  return withFieldsRead(database, stored, TRANSACTION_FIELDS);
}

/** A record whose pipeline was purged meanwhile is left out. */
async function withFieldsRead<Record extends { pipelineId: string }>(
  database: Queryable,
  records: Record[],
  fields: Field[],
): Promise<Record[]> {
  const stored = records.flatMap((record) =>
    unreadFields(record, fields).map((field) => ({
      pipelineId: record.pipelineId,
      text: (valueAt(record, field) as Unread).reference,
    })),
  );
  const texts = (await resolveReferences(database, stored)).values();
  return records.flatMap((record) => {
    let read: Record | undefined = record;
    for (const field of unreadFields(record, fields)) {
      const text = texts.next().value;
      read = read && text !== undefined ? withValueAt(read, field, parseStored(text)) : undefined;
    }
    return read ?? [];
  });
}

export function journalEntryFromRow({ id, pipelineId, detail }: JournalRow): JournalEntry {
  return { ...parseStored<JournalEntry>(detail), id, pipelineId };
}
