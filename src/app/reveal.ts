/** `?reveal=true`. `guard` has checked the caller's permission before any use case sees it. */
import type { Outline, Pipeline } from '../engine/model.ts';
import { Redactor, redactorOf } from '../redaction/redactor.ts';
import type { Queryable } from '../store/database/index.ts';
import { type Redactors, readRedactors } from '../store/queries/redactors.ts';

export type RevealQuery = { reveal?: boolean };

export function redactorFor({ reveal }: RevealQuery, pipeline: Pipeline): Redactor {
  return reveal ? Redactor.NONE : redactorOf(pipeline);
}

/** For tasks, transactions and the like, once they have been read. */
export async function redactorsFor(
  { reveal }: RevealQuery,
  db: Queryable,
  rows: { pipelineId: string }[],
): Promise<Redactors> {
  return reveal ? () => Redactor.NONE : readRedactors(db, rows);
}

/** Call it after reading the pipeline's rows: a redactor that was made earlier may not know their secrets. */
export function laterRedactor(query: RevealQuery, db: Queryable, { id }: Outline): () => Promise<Redactor> {
  return async () => (await redactorsFor(query, db, [{ pipelineId: id }]))(id);
}
