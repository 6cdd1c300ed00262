import { type Column, like, type SQL, sql } from 'drizzle-orm';
import type { Pipeline } from '../../engine/model.ts';
import { Redactor, redactorOf } from '../../redaction/redactor.ts';
import type { Queryable } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { pipelines } from '../schema/index.ts';

export type Redactors = (pipelineId: string) => Redactor;

/** Larger pipelines are read one by one: a page of tasks can name a thousand, of 4 MiB each. */
const MAX_BYTES_READ_TOGETHER = 32_768;

const { id, params, results, detail } = pipelines;
/** The pattern can match by chance, which is harmless. */
const mayHaveSecrets = sql<boolean>`${like(detail, '%"secrets":%')}`;
const isSmall = sql`octet_length(${params}) + octet_length(${results}) + octet_length(${detail}) <= ${MAX_BYTES_READ_TOGETHER}`;

function readRows({ orm }: Queryable, ids: string[], isWanted: SQL) {
  const ifWanted = (column: Column) => sql<string | null>`case when ${isWanted} then ${column} end`;
  return orm
    .select({ id, mayHaveSecrets, params: ifWanted(params), results: ifWanted(results), detail: ifWanted(detail) })
    .from(pipelines)
    .where(sql`${id} = any(${sql.param(ids)}::uuid[])`);
}

/**
 * The redactors for rows, such as tasks and transactions, that were read without their pipelines. Read them after the
 * rows, so that they know every secret that those hold.
 */
export async function readRedactors(db: Queryable, rows: readonly { pipelineId: string }[]): Promise<Redactors> {
  const ids = [...new Set(rows.map((row) => row.pipelineId))];
  const redactors = new Map<string, Redactor>();
  for (const first of ids.length > 0 ? await readRows(db, ids, sql`${mayHaveSecrets} and ${isSmall}`) : []) {
    if (!first.mayHaveSecrets) {
      redactors.set(first.id, Redactor.NONE);
      continue;
    }
    const [row] = first.detail === null ? await readRows(db, [first.id], sql`true`) : [first];
    if (!row?.params || !row.results || !row.detail) continue;
    const { secrets } = parseStored<Pipeline>(row.detail);
    redactors.set(row.id, redactorOf({ secrets, params: parseStored(row.params), results: parseStored(row.results) }));
  }
  // If a pipeline was purged between the two reads, its secrets are unknown, so everything is hidden.
  return (pipelineId) => redactors.get(pipelineId) ?? Redactor.ALL;
}
