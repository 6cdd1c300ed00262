import { sql } from 'drizzle-orm';
import { requireUuid } from '../../api/fields.ts';
import { notFound } from '../../common/model/errors.ts';
import { isAtRest, PHASES } from '../../common/model/statuses.ts';
import type { Outline, Pipeline } from '../../engine/model.ts';
import { arrayOf, param, type Queryable, rowsByIds, selectList, statement } from '../database/index.ts';
import { type PipelineRow, pipelineFromRow } from '../rows.ts';
import { pipelines } from '../schema/index.ts';

const select = statement(sql`
  select ${selectList(pipelines, 'p')} from ${rowsByIds(pipelines, 'p')} where phase = any(${arrayOf('phases', 'text')})`);

export async function readPipelines(database: Queryable, ids: string[], which: 'all' | 'atRest'): Promise<Pipeline[]> {
  const phases = which === 'all' ? PHASES : PHASES.filter(isAtRest);
  return ids.length === 0 ? [] : (await database.run<PipelineRow>(select, { ids, phases })).map(pipelineFromRow);
}

/** By its public id. */
export async function requirePipeline(database: Queryable, id: string): Promise<Pipeline> {
  const uuid = requireUuid('pipeline', id);
  const [pipeline] = await readPipelines(database, [uuid], 'all');
  if (!pipeline) throw notFound('pipeline', uuid);
  return pipeline;
}

const selectOutline = statement(sql`
  select ${selectList(pipelines, 'p', ['params', 'results'])}, '{}' as params, '{}' as results
  from ${pipelines} p where id = ${param('uuid')}`);

/** Like `requirePipeline`, but without the params and results, which can be large. */
export async function requireOutline(database: Queryable, id: string): Promise<Outline> {
  const uuid = requireUuid('pipeline', id);
  const [row] = await database.run<PipelineRow>(selectOutline, { uuid });
  if (!row) throw notFound('pipeline', uuid);
  return pipelineFromRow(row);
}
