import { eq, getTableColumns, sql } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import { requireUuid } from '../../api/fields.ts';
import { Refusal } from '../../common/errors.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { type PipelineRow, pipelineFromRow } from '../rows.ts';
import { pipelines } from '../schema.ts';
import { idInCursor, isAmong, type Listing, mapPage, type PageRequest, readPage } from './page.ts';
import { newestIds, type PipelineFilter } from './pipeline-filter.ts';

export type { PipelineFilter };

const NEWEST_FIRST: Listing<PipelineRow> = {
  table: pipelines,
  columns: getTableColumns(pipelines),
  keys: [pipelines.id],
  direction: 'descending',
  bulk: [pipelines.params, pipelines.results, pipelines.detail],
};

/** Clients poll for a pipeline, so its query is built once. */
export function pipelineFinder({ orm }: Queryable): (id: string) => Promise<Pipeline | undefined> {
  const query = orm
    .select()
    .from(pipelines)
    .where(eq(pipelines.id, sql.placeholder('id')))
    .prepare('find_pipeline');
  return async (id) => {
    const [row] = await query.execute({ id });
    return row && pipelineFromRow(row);
  };
}

export async function listPipelines(db: Queryable, filter: PipelineFilter, page: PageRequest): Promise<Page<Pipeline>> {
  const ids = newestIds(filter, page.limit + 1, idInCursor(page.cursor, pipelines.id));
  return mapPage(await readPage(db, NEWEST_FIRST, [isAmong(pipelines.id, ids)], page), pipelineFromRow);
}

/** Finds a pipeline by its public id, and refuses where there is no such pipeline. */
export function pipelineRequirer(database: Queryable): (id: string) => Promise<Pipeline> {
  const findPipeline = pipelineFinder(database);
  return async (id) => {
    const pipeline = await findPipeline(requireUuid('pipeline', id));
    if (!pipeline) throw new Refusal('NOT_FOUND', `There is no pipeline ${id}.`);
    return pipeline;
  };
}
