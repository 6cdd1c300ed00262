import { sql } from 'drizzle-orm';
import { isAtRest, PHASES } from '../common/statuses.ts';
import type { Pipeline } from '../engine/model.ts';
import { type Queryable, statement } from './database/index.ts';
import { type PipelineRow, pipelineFromRow } from './rows.ts';
import { pipelines } from './schema.ts';
import { arrayOf, selectList } from './sql-parts.ts';

const select = statement(sql`
  select ${selectList(pipelines, 'p')} from unnest(${arrayOf('ids', 'uuid')}) as wanted(id),
    lateral (select * from ${pipelines} where id = wanted.id offset 0) p
  where phase = any(${arrayOf('phases', 'text')})`);

export async function readPipelines(database: Queryable, ids: string[], which: 'all' | 'atRest'): Promise<Pipeline[]> {
  const phases = which === 'all' ? PHASES : PHASES.filter(isAtRest);
  return ids.length === 0 ? [] : (await database.run<PipelineRow>(select, { ids, phases })).map(pipelineFromRow);
}
