import { like, sql } from 'drizzle-orm';
import type { Pipeline } from '../../engine/model.ts';
import { Veil, veilOf } from '../../engine/secrets/veil.ts';
import type { Queryable } from '../database/index.ts';
import { parseStored } from '../rows.ts';
import { pipelines } from '../schema.ts';

export type Veils = (pipelineId: string) => Veil;

/** Only a pipeline that may have secrets sends its data. The pattern can match by chance, which is harmless. */
const mayHaveSecrets = like(pipelines.detail, '%"secrets":%');

/**
 * The veils for rows, such as tasks and transactions, that were read without their pipelines. Read them after the
 * rows, so that they know every secret that those hold.
 */
export async function readVeils({ orm }: Queryable, rows: readonly { pipelineId: string }[]): Promise<Veils> {
  const ids = [...new Set(rows.map((row) => row.pipelineId))];
  const ifSecret = (column: typeof pipelines.params | typeof pipelines.results | typeof pipelines.detail) =>
    sql<string | null>`case when ${mayHaveSecrets} then ${column} end`;
  const { id, params, results, detail } = pipelines;
  const found =
    ids.length === 0
      ? []
      : await orm
          .select({ id, params: ifSecret(params), results: ifSecret(results), detail: ifSecret(detail) })
          .from(pipelines)
          .where(sql`${id} = any(${sql.param(ids)}::uuid[])`);

  const veils = new Map<string, Veil>();
  for (const { id, params, results, detail } of found) {
    if (params === null || results === null || detail === null) veils.set(id, Veil.NONE);
    else {
      const { secrets } = parseStored<Pipeline>(detail);
      veils.set(id, veilOf({ secrets, params: parseStored(params), results: parseStored(results) }));
    }
  }
  // A pipeline that was purged between the two reads has taken with it the knowledge of what to hide.
  return (pipelineId) => veils.get(pipelineId) ?? Veil.ALL;
}
