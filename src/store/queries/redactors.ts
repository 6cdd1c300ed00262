import { sql } from 'drizzle-orm';
import { Redactor, standaloneRedactorOf } from '../../redaction/redactor.ts';
import { type Queryable, rowsByIds, statement } from '../database/index.ts';
import { readPipelines } from '../pipelines/read.ts';
import { pipelines } from '../schema/index.ts';

export type Redactors = (pipelineId: string) => Redactor;

// The pattern can match by chance, which is harmless.
const select = statement(sql`
  select p.id, p.detail like '%"secrets":%' as "mayHaveSecrets" from ${rowsByIds(pipelines, 'p')}`);

/**
 * The redactors for rows, such as tasks and transactions, that were read without their pipelines. Read them after the
 * rows, so that they know every secret that those hold.
 */
export async function readRedactors(db: Queryable, rows: readonly { pipelineId: string }[]): Promise<Redactors> {
  const ids = [...new Set(rows.map((row) => row.pipelineId))];
  const found = ids.length > 0 ? await db.run<{ id: string; mayHaveSecrets: boolean }>(select, { ids }) : [];
  const redactors = new Map(found.filter((row) => !row.mayHaveSecrets).map(({ id }) => [id, Redactor.NONE]));
  const others = ids.filter((id) => !redactors.has(id));
  for await (const pipeline of readPipelines(db, others, 'all'))
    redactors.set(pipeline.id, standaloneRedactorOf(pipeline));
  // If a pipeline was purged between the two reads, its secrets are unknown, so everything is hidden.
  return (pipelineId) => redactors.get(pipelineId) ?? Redactor.ALL;
}
