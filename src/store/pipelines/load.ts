/** Loads pipelines with the tasks that still matter to them, in one statement so that the two agree. */

import { sql } from 'drizzle-orm';
import { MIB } from '../../common/time/units.ts';
import type { Pipeline, Task } from '../../engine/model.ts';
import { arrayOf, givenIds, type Queryable, selectList, statement } from '../database/index.ts';
import { type PipelineRow, pipelineFromRow, type TaskRow, taskFromRow } from '../rows.ts';
import { pipelines, tasks } from '../schema/index.ts';

export type Versions = Pick<PipelineRow, 'version' | 'tasksFromVersion' | 'tasksFromSequence'>;

export interface Snapshot extends Versions {
  pipeline: Pipeline;
  /** Handed on from one snapshot to the next, and changed in place: copying it would make a fan-out quadratic. */
  tasks: Map<string, Task>;
}

export interface Wanted {
  /** What is already in memory. Only what has changed since is read. */
  known: Snapshot | undefined;
  /** Tasks to read even if they no longer matter to the engine. */
  taskIds: string[];
}

const MAX_BYTES_AT_ONCE = 32 * MIB;

const selectPipelines = statement(sql`
  with found as (
    select p.*, wanted.task_ids,
      case when wanted.known between p.tasks_from_version and p.version then wanted.known else 0 end as known,
      coalesce(sum(octet_length(p.params) + octet_length(p.results) + octet_length(p.detail))
        over (rows between unbounded preceding and 1 preceding), 0) < ${MAX_BYTES_AT_ONCE} as fits
    from unnest(${givenIds}, ${arrayOf('versions', 'integer')}, ${arrayOf('taskIds', 'text')})
      as wanted(id, known, task_ids)
    join ${pipelines} p on p.id = wanted.id)
  select ${selectList(pipelines, 'p', ['params', 'results'])}, known, fits,
    case when fits and version <> known then params end as params,
    case when fits and version <> known then results end as results,
    case when fits then (select json_agg(task) from (
      select ${selectList(tasks, 't')} from ${tasks} t
      where t.pipeline_id = p.id and t.version >= greatest(p.known + 1, p.tasks_from_version)
        and (p.known > 0 or t.pinned or t.sequence >= p.tasks_from_sequence)
      union all
      select ${selectList(tasks, 't')} from unnest(string_to_array(p.task_ids, ',')::uuid[]) as named(id),
        lateral (select * from ${tasks} where id = named.id offset 0) t
      where t.pipeline_id = p.id
    ) task) end as tasks
  from found p`);

type Row = PipelineRow & { known: number; fits: boolean; tasks: TaskRow[] | null };

/** A pipeline that does not exist is left out. Those past the size limit are `deferred`: ask for them again. */
export async function loadPipelines(
  database: Queryable,
  wanted: Map<string, Wanted>,
): Promise<Map<string, Snapshot | 'deferred'>> {
  if (wanted.size === 0) return new Map();
  const rows = await database.run<Row>(selectPipelines, {
    ids: [...wanted.keys()],
    versions: [...wanted.values()].map(({ known }) => known?.version ?? 0),
    taskIds: [...wanted.values()].map(({ taskIds }) => taskIds.join()),
  });
  return new Map(rows.map((row) => [row.id, row.fits ? toSnapshot(row, wanted.get(row.id)) : 'deferred']));
}

function toSnapshot({ known: knownVersion, fits, tasks: taskRows, ...row }: Row, wanted: Wanted | undefined): Snapshot {
  const { version, tasksFromVersion, tasksFromSequence } = row;
  const known = knownVersion > 0 ? wanted?.known : undefined;
  const pipeline = known?.version === version ? known.pipeline : pipelineFromRow(row);
  const tasks = known?.tasks ?? new Map<string, Task>();
  for (const taskRow of taskRows ?? []) tasks.set(taskRow.id, taskFromRow(taskRow));
  return { pipeline, tasks, version, tasksFromVersion, tasksFromSequence };
}

const selectOwners = statement(sql`
  select id, pipeline_id as "pipelineId" from ${tasks} where id = any(${givenIds})`);

export async function findTaskOwners(database: Queryable, ids: string[]) {
  return ids.length === 0 ? [] : database.run<Pick<TaskRow, 'id' | 'pipelineId'>>(selectOwners, { ids });
}

const lock = statement(sql`select 1 from ${pipelines} where id = any(${givenIds}) order by id for update`);

export async function lockPipelines(transaction: Queryable, ids: string[]): Promise<void> {
  await transaction.run(lock, { ids });
}
