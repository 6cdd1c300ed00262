/** The pipelines that a bulk job is about. */
import { and, count, desc, inArray, lt, sql } from 'drizzle-orm';
import type { Queryable } from '../database/index.ts';
import { given } from '../queries/page.ts';
import { matches, newestIds, type PipelineFilter } from '../queries/pipeline-filter.ts';
import { pipelines } from '../schema/index.ts';

const PAGE = 250;

export type Selection = PipelineFilter & { ids?: string[] };

const conditionOf = (selection: Selection) =>
  and(matches(selection), selection.ids && inArray(pipelines.id, selection.ids));

export async function countSelected({ orm }: Queryable, selection: Selection): Promise<number> {
  const [row] = await orm.select({ matched: count() }).from(pipelines).where(conditionOf(selection));
  return row?.matched ?? 0;
}

/** Newest first, so that a job ends however many more pipelines are started. */
export async function nextSelected(database: Queryable, selection: Selection, beforeId?: string): Promise<string[]> {
  const rows = selection.ids
    ? await database.orm
        .select({ id: pipelines.id })
        .from(pipelines)
        .where(and(conditionOf(selection), given(lt, pipelines.id, beforeId)))
        .orderBy(desc(pipelines.id))
        .limit(PAGE)
    : await database.query<{ id: string }>(
        sql`select id from (${newestIds(selection, PAGE, beforeId)}) as newest(id) order by id desc`,
      );
  return rows.map(({ id }) => id);
}
