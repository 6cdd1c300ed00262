import { eq, getTableColumns, gte, lt, sql } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { Phase } from '../../common/statuses.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { type PipelineRow, pipelineFromRow } from '../rows.ts';
import { pipelines } from '../schema.ts';
import { given, type Listing, mapPage, type PageRequest, readPage } from './page.ts';

export interface PipelineFilter {
  planName?: string;
  state?: string;
  phase?: Phase;
  correlationId?: string;
  createdAfter?: number;
  createdBefore?: number;
}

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
  const filters = [
    given(eq, pipelines.planName, filter.planName),
    given(eq, pipelines.state, filter.state),
    given(eq, pipelines.phase, filter.phase),
    given(eq, pipelines.correlationId, filter.correlationId),
    given(gte, pipelines.createdAt, filter.createdAfter),
    given(lt, pipelines.createdAt, filter.createdBefore),
  ];
  return mapPage(await readPage(db, NEWEST_FIRST, filters, page), pipelineFromRow);
}
