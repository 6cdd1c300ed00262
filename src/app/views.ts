/** How answers show plans, pages and sensitive values. */
import type { Page, PlanAnswer } from '../api/answers.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { publicId } from '../common/model/ids.ts';
import { isoTime } from '../common/time/duration.ts';
import type { Outline, Pipeline } from '../engine/model.ts';
import type { Finding } from '../plan/check/index.ts';
import { Redactor, redactorOf } from '../redaction/redactor.ts';
import type { Queryable } from '../store/database/index.ts';
import type { PlanRow } from '../store/queries/plans.ts';
import { type Show, showRedacted } from '../store/queries/redactors.ts';
import { parseStored } from '../store/rows.ts';

export function withDefinition(objectText: string, definitionText: string): string {
  return `${objectText.slice(0, -1)},"planDefinition":${definitionText}}`;
}

export function planText(plan: PlanRow, warnings?: Finding[]): string {
  const fields: Omit<PlanAnswer, 'planDefinition'> = {
    id: publicId('plan', plan.id),
    name: plan.name,
    version: plan.version,
    description: parseStored(plan.description),
    isDeprecated: plan.isDeprecated,
    createdAt: isoTime(plan.createdAt),
  };
  return withDefinition(stringifyJson({ ...fields, warnings }), plan.definition);
}

export function pageText<Item>(page: Page<Item>, itemText: (item: Item) => string): string {
  return `{"items":[${page.items.map((item) => itemText(item)).join()}],"nextCursor":${JSON.stringify(page.nextCursor)}}`;
}

/** `?reveal=true`. `guard` in index.ts has checked the caller's permission before any use case sees it. */
export type RevealQuery = { reveal?: boolean };

export function redactorFor({ reveal }: RevealQuery, pipeline: Pipeline): Redactor {
  return reveal ? Redactor.NONE : redactorOf(pipeline);
}

/** For rows that belong to pipelines, such as tasks. */
export async function showRows<Row extends { pipelineId: string }, Shown>(
  { reveal }: RevealQuery,
  db: Queryable,
  rows: Row[],
  show: Show<Row, Shown>,
): Promise<Shown[]> {
  return reveal ? rows.map((row) => show(row, Redactor.NONE)) : showRedacted(db, rows, show);
}

/** Call the result after reading the pipeline's rows: a redactor that was made earlier may not know their secrets. */
export function laterRedactor(query: RevealQuery, db: Queryable, { id }: Outline): () => Promise<Redactor> {
  return async () => (await showRows(query, db, [{ pipelineId: id }], (_, redactor) => redactor))[0] ?? Redactor.ALL;
}
