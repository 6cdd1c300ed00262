import { sql } from 'drizzle-orm';
import { requireUuid } from '../../api/fields.ts';
import { notFound } from '../../common/model/errors.ts';
import { isAtRest, PHASES } from '../../common/model/statuses.ts';
import { MIB } from '../../common/time/units.ts';
import type { Outline, Pipeline } from '../../engine/model.ts';
import { arrayOf, type Queryable, rowsByIds, selectList, statement } from '../database/index.ts';
import { outlinesFromRows, type PipelineRow, pipelinesFromRows } from '../rows.ts';
import { pipelines } from '../schema/index.ts';

const MAX_BYTES_AT_ONCE = 8 * MIB;

const select = statement(sql`
  select ${selectList(pipelines, 'p')} from ${rowsByIds(pipelines, 'p')} where phase = any(${arrayOf('phases', 'text')})`);

async function readRows(database: Queryable, ids: string[], phases: readonly string[] = PHASES) {
  return ids.length === 0 ? [] : database.run<PipelineRow>(select, { ids, phases });
}

/** Reads the data of a few at a time, since a thousand pipelines of 4 MiB would not fit in memory. */
export async function* readPipelines(database: Queryable, ids: string[], which: 'all' | 'atRest') {
  const rows = await readRows(database, ids, which === 'all' ? PHASES : PHASES.filter(isAtRest));
  for (let start = 0, end = 0; start < rows.length; start = end) {
    for (let bytes = 0; end < rows.length && bytes < MAX_BYTES_AT_ONCE; end++) bytes += rows[end]?.referencedBytes ?? 0;
    yield* await pipelinesFromRows(database, rows.slice(start, end));
  }
}

export async function findPipeline(database: Queryable, uuid: string): Promise<Pipeline | undefined> {
  return (await pipelinesFromRows(database, await readRows(database, [uuid])))[0];
}

/** By its public id. */
export async function requirePipeline(database: Queryable, id: string): Promise<Pipeline> {
  const uuid = requireUuid('pipeline', id);
  const pipeline = await findPipeline(database, uuid);
  if (!pipeline) throw notFound('pipeline', uuid);
  return pipeline;
}

/** Like `requirePipeline`, but without the params and results, which can be large. */
export async function requireOutline(database: Queryable, id: string): Promise<Outline> {
  const uuid = requireUuid('pipeline', id);
  const [outline] = await outlinesFromRows(database, await readRows(database, [uuid]));
  if (!outline) throw notFound('pipeline', uuid);
  return outline;
}
