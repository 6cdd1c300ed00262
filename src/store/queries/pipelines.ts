import { eq } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { Phase } from '../../common/model/statuses.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { pipelinesFromRows } from '../rows.ts';
import { pipelines } from '../schema/index.ts';
import { idInCursor, isAmong, listing, type PageRequest, readItems, readPage } from './page.ts';
import { newestIds, type PipelineFilter } from './pipeline-filter.ts';

const NEWEST_FIRST = listing(pipelines, 'descending', [pipelines.id], [pipelines.referencedBytes, pipelines.detail]);

/** The id of the newest child in that phase. */
export async function findChildIn(db: Queryable, parentId: string, phase: Phase): Promise<string | undefined> {
  return (await db.query<{ id: string }>(newestIds({ parentId, phase }, 1)))[0]?.id;
}

export async function listPipelines(db: Queryable, filter: PipelineFilter, page: PageRequest): Promise<Page<Pipeline>> {
  const ids = newestIds(filter, page.limit + 1, idInCursor(page.cursor, pipelines.id));
  return readItems(db, await readPage(db, NEWEST_FIRST, [isAmong(pipelines.id, ids)], page), pipelinesFromRows);
}

/** About how much `requirePipeline` would read. */
export async function pipelineBytes({ orm }: Queryable, id: string): Promise<number> {
  const [row] = await orm.select({ bytes: pipelines.referencedBytes }).from(pipelines).where(eq(pipelines.id, id));
  return row?.bytes ?? 0;
}
