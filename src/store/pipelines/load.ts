/** Loads pipelines for commands, with the tasks that are most likely needed. `on-demand.ts` reads any others. */

import { sql } from 'drizzle-orm';
import { MIB } from '../../common/time/units.ts';
import type { Task } from '../../engine/model.ts';
import type { Known } from '../data/details.ts';
import { arrayOf, givenIds, type Queryable, selectList, statement } from '../database/index.ts';
import { type PipelineRow, pipelinesFromRows, type TaskRow, taskColumns, taskFromRow } from '../rows.ts';
import { pipelines, tasks } from '../schema/index.ts';

export interface Snapshot extends Known {
  /** Handed on from one snapshot to the next, and changed in place: copying it would make a fan-out quadratic. */
  tasks: Map<string, Task>;
  /** From this visit on, `tasks` has every task that still matters. */
  tasksFromSequence: number;
  /** The length of the largest task's row, to estimate memory by. */
  largestTask: number;
}

export interface Wanted {
  /** What is already in memory. Only the data that has changed since is read. */
  known: Snapshot | undefined;
  /** The tasks that commands name. */
  taskIds: string[];
}

const MAX_BYTES_AT_ONCE = 16 * MIB;
/** A visit with more, such as a fan-out's, has its tasks read only as they are needed. */
const MAX_TASKS_OF_VISIT = 16;

const selectPipelines = statement(sql`
  with found as (
    select p.*, wanted.known, visit.is_small,
      (select json_agg(task)::text from (
        select ${taskColumns('ifSmall')} from ${tasks} t
        where visit.is_small and t.pipeline_id = p.id and t.sequence = p.sequence
        union all
        select ${taskColumns('ifSmall')} from unnest(string_to_array(wanted.task_ids, ',')::uuid[]) as named(id),
          lateral (select * from ${tasks} where id = named.id offset 0) t
        where t.pipeline_id = p.id and not (visit.is_small and t.sequence = p.sequence)
      ) task) as tasks
    from unnest(${givenIds}, ${arrayOf('versions', 'integer')}, ${arrayOf('taskIds', 'text')})
      as wanted(id, known, task_ids)
    join ${pipelines} p on p.id = wanted.id,
    lateral (select p.version <> wanted.known and not exists (
      select from ${tasks} where pipeline_id = p.id and sequence = p.sequence offset ${MAX_TASKS_OF_VISIT}
    ) as is_small offset 0) visit
    offset 0),
  sized as (
    select *, coalesce(sum(referenced_bytes + octet_length(detail) + coalesce(octet_length(tasks), 0))
      over (rows between unbounded preceding and 1 preceding), 0) < ${MAX_BYTES_AT_ONCE} as fits
    from found)
  select ${selectList(pipelines, 'p', ['detail'])}, fits, is_small as "hasVisitTasks",
    case when fits and version <> known then detail end as detail, case when fits then tasks end as tasks
  from sized p`);

type Row = PipelineRow & { fits: boolean; hasVisitTasks: boolean; tasks: string | null };

/** A pipeline that does not exist is left out. Those past the size limit are `deferred`: ask for them again. */
export async function loadPipelines(
  database: Queryable,
  wanted: Map<string, Wanted>,
): Promise<Map<string, Snapshot | 'deferred'>> {
  const loaded = new Map<string, Snapshot | 'deferred'>();
  if (wanted.size === 0) return loaded;
  const rows = await database.run<Row>(selectPipelines, {
    ids: [...wanted.keys()],
    versions: [...wanted.values()].map(({ known }) => known?.version ?? 0),
    taskIds: [...wanted.values()].map(({ taskIds }) => [...new Set(taskIds)].join()),
  });
  const knownOf = (id: string) => wanted.get(id)?.known;
  const changed = rows.filter(({ id, version, fits }) => fits && version !== knownOf(id)?.version);
  // A database that was restored from a backup may be behind what is known.
  const versions = new Map(changed.map(({ id, version }) => [id, version]));
  const olderOf = (id: string) => ((knownOf(id)?.version ?? 0) < (versions.get(id) ?? 0) ? knownOf(id) : undefined);
  const read = new Map((await pipelinesFromRows(database, changed, olderOf)).map((each) => [each.id, each]));

  for (const { id, version, detailFrom, referencedBytes, sequence, fits, hasVisitTasks, tasks: taskRows } of rows) {
    const pipeline = read.get(id);
    const tasksFromSequence = hasVisitTasks ? sequence : sequence + 1;
    const snapshot = versions.has(id)
      ? pipeline && {
          pipeline,
          version,
          detailFrom,
          referencedBytes,
          tasks: new Map(),
          tasksFromSequence,
          largestTask: 0,
        }
      : knownOf(id);
    if (!fits) loaded.set(id, 'deferred');
    else if (snapshot) loaded.set(id, addTasks(snapshot, JSON.parse(taskRows ?? '[]')));
  }
  return loaded;
}

/** The rows must be from the snapshot's version. */
export function addTasks(snapshot: Snapshot, rows: TaskRow[]): Snapshot {
  for (const row of rows) {
    if (snapshot.tasks.has(row.id)) continue;
    snapshot.tasks.set(row.id, taskFromRow(row));
    snapshot.largestTask = Math.max(snapshot.largestTask, row.detail.length + (row.payload?.length ?? 0));
  }
  return snapshot;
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
