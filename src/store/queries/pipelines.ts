import { type SQL, sql } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import { MAX_PAGE_SIZE } from '../../common/model/limits.ts';
import { isAtRest, PHASES, type Phase } from '../../common/model/statuses.ts';
import type { Pipeline } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { pipelineFromRow } from '../rows.ts';
import { pipelines } from '../schema/index.ts';
import { idInCursor, isAmong, listing, mapPage, type PageRequest, readPage } from './page.ts';
import { newestIds, type PipelineFilter } from './pipeline-filter.ts';

const NEWEST_FIRST = listing(
  pipelines,
  'descending',
  [pipelines.id],
  [pipelines.params, pipelines.results, pipelines.detail],
);

/** The id of the newest child in that phase. */
export async function findChildIn(db: Queryable, parentId: string, phase: Phase): Promise<string | undefined> {
  return (await db.query<{ id: string }>(newestIds({ parentId, phase }, 1)))[0]?.id;
}

export async function listPipelines(db: Queryable, filter: PipelineFilter, page: PageRequest): Promise<Page<Pipeline>> {
  const ids = newestIds(filter, page.limit + 1, idInCursor(page.cursor, pipelines.id));
  return readPipelinePage(db, ids, page);
}

/** The pipelines with these ids, of which only one page is in memory at a time. */
export async function* readInPages(db: Queryable, ids: string[], which: 'all' | 'atRest'): AsyncGenerator<Pipeline> {
  const phases = which === 'all' ? PHASES : PHASES.filter(isAtRest);
  for (let start = 0; start < ids.length; start += MAX_PAGE_SIZE) {
    const someIds = sql.param(ids.slice(start, start + MAX_PAGE_SIZE));
    // As a subquery, the phase cannot lead the planner to an index that has it.
    const wanted = sql`select p.id from unnest(${someIds}::uuid[]) as wanted(id),
      lateral (select id, phase from ${pipelines} where id = wanted.id offset 0) p where phase = any(${sql.param(phases)})`;
    let cursor: string | undefined;
    do {
      const page = await readPipelinePage(db, wanted, { limit: MAX_PAGE_SIZE, cursor });
      yield* page.items;
      cursor = page.nextCursor ?? undefined;
    } while (cursor !== undefined);
  }
}

async function readPipelinePage(db: Queryable, ids: SQL, page: PageRequest): Promise<Page<Pipeline>> {
  return mapPage(await readPage(db, NEWEST_FIRST, [isAmong(pipelines.id, ids)], page), pipelineFromRow);
}
