import { sql } from 'drizzle-orm';
import { Redactor, redactorOf } from '../../redaction/redactor.ts';
import { type Queryable, rowsByIds, statement } from '../database/index.ts';
import { readPipelines } from '../pipelines/read.ts';
import { pipelines } from '../schema/index.ts';

export type Show<Row, Shown> = (row: Row, redactor: Redactor) => Shown;

// The pattern can match by chance, which is harmless.
const select = statement(sql`
  select p.id, p.detail like '%"secrets":%' as "mayHaveSecrets" from ${rowsByIds(pipelines, 'p')}`);

/**
 * Shows rows, such as tasks and transactions, that were read without their pipelines. The pipelines are read after the
 * rows, so that they have every secret that those hold, and a few at a time, since each can be large.
 */
export async function showRedacted<Row extends { pipelineId: string }, Shown>(
  db: Queryable,
  rows: Row[],
  show: Show<Row, Shown>,
): Promise<Shown[]> {
  const ids = [...new Set(rows.map((row) => row.pipelineId))];
  const found = ids.length > 0 ? await db.run<{ id: string; mayHaveSecrets: boolean }>(select, { ids }) : [];
  const open = new Set(found.filter((row) => !row.mayHaveSecrets).map(({ id }) => id));
  const shown = new Map<Row, Shown>();
  for await (const pipeline of readPipelines(
    db,
    ids.filter((id) => !open.has(id)),
    'all',
  )) {
    const redactor = redactorOf(pipeline);
    for (const row of rows) if (row.pipelineId === pipeline.id) shown.set(row, show(row, redactor));
  }
  // If a pipeline was purged between the reads, its secrets are unknown, so everything is hidden.
  return rows.map((row) => shown.get(row) ?? show(row, open.has(row.pipelineId) ? Redactor.NONE : Redactor.ALL));
}
