/** Between the engine's values and table rows. */

import { parseJson, stringifyJson } from '../common/json/exact.ts';
import { patch } from '../common/json/merge.ts';
import { parsePrinted } from '../common/json/printed.ts';
import type { JournalEntry, Pipeline, Task, Transaction } from '../engine/model.ts';
import type { journal, pipelines, tasks, transactions } from './schema/index.ts';

export type PipelineRow = typeof pipelines.$inferSelect;
export type TaskRow = typeof tasks.$inferSelect;
export type TransactionRow = typeof transactions.$inferSelect;
export type JournalRow = typeof journal.$inferSelect;

/** The one place that trusts stored text to hold what was written. */
export function parseStored<Value>(text: string): Value {
  return parseJson(text) as Value;
}

/** Sets the keys to undefined, which JSON omits, so that a `detail` does not repeat its row's columns. */
const blanking = <Value>(...keys: (keyof Value)[]) =>
  Object.fromEntries(keys.map((key) => [key, undefined])) as Partial<Value>;

const PIPELINE_COLUMNS = blanking<Pipeline>(
  ...(['id', 'planId', 'planName', 'state', 'phase', 'sequence', 'correlationId', 'params', 'results'] as const),
  ...(['enteredAt', 'createdAt', 'updatedAt', 'endedAt'] as const),
);
const TASK_COLUMNS = blanking<Task>('id', 'pipelineId', 'sequence', 'queueName', 'status', 'attempt', 'payload');

export function pipelineDetail(pipeline: Pipeline): string {
  return stringifyJson(patch(pipeline, PIPELINE_COLUMNS));
}

export function pipelineFromRow(row: PipelineRow): Pipeline {
  const { version, tasksFromVersion, tasksFromSequence, wakeAt, purgeAt, params, results, detail, ...columns } = row;
  return patch(parseStored<Pipeline>(detail), {
    params: parsePrinted(params),
    results: parsePrinted(results),
    ...columns,
  });
}

export function taskDetail(task: Task): string {
  return stringifyJson(patch(task, TASK_COLUMNS));
}

export function taskFromRow(row: TaskRow): Task {
  const { id, pipelineId, sequence, queueName, status, attempt, payload } = row;
  return patch(parseStored<Task>(row.detail), { id, pipelineId, sequence, queueName, status, attempt, payload });
}

export function journalEntryFromRow({ id, pipelineId, detail }: JournalRow): JournalEntry {
  return { ...parseStored<JournalEntry>(detail), id, pipelineId };
}

export function transactionDetail(transaction: Transaction): string {
  const { id, pipelineId, sequence, createdAt, ...detail } = transaction;
  return stringifyJson(detail);
}

export function transactionFromRow(row: TransactionRow): Transaction {
  const { id, pipelineId, sequence, createdAt } = row;
  return { ...parseStored<Transaction>(row.detail), id, pipelineId, sequence, createdAt };
}
