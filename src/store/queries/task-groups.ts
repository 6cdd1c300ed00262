/** A pipeline's unfinished tasks, with those that are alike counted together: a fan-out of 10,000 is a few rows. */

import { sql } from 'drizzle-orm';
import type { Task } from '../../engine/model.ts';
import { param, type Queryable, selectList, statement } from '../database/index.ts';
import { type TaskRow, taskFromRow } from '../rows.ts';
import { pipelines, tasks } from '../schema/index.ts';

const MAX_GROUPS = 100;

export interface TaskGroup {
  /** The oldest, which stands for them all. */
  task: Task;
  count: number;
  firstDueAt: number | null;
  /** Whether the broker has its message. */
  isSent: boolean;
  /** Without a broker: a poller has it until then. */
  leasedUntil: number | null;
}

// Tasks are grouped by `name`, the first field of `detail`, and by `heldBy`. Both are cut out of the text, because Postgres's
// JSON operators fail on a `\u0000` anywhere in it. User data that imitates `heldBy` can only split a group in two.
const select = statement(sql`
  select ${selectList(tasks, 't', ['payload'])}, null as payload, alike.count, alike."firstDueAt"
  from ${pipelines} p, lateral (
    select min(id::text collate "C") as first_id, count(*), min(due_at) as "firstDueAt" from ${tasks}
    where pipeline_id = p.id and version >= p.tasks_from_version
      and (status in ('held', 'open') or (status = 'dead' and sequence = p.sequence))
    group by status, sequence = p.sequence, queue_name, send_at is null, lease_ms is not null and send_at > ${param('now')},
      split_part(detail, '","', 1) collate "C",
      case when status = 'held' then left(split_part(detail, '"heldBy":"', 2), 3) end
    order by sequence = p.sequence desc, status = 'dead' desc, first_id limit ${MAX_GROUPS}) alike,
  lateral (select * from ${tasks} where id = alike.first_id::uuid offset 0) t
  where p.id = ${param('pipelineId')}`);

export async function readTaskGroups(database: Queryable, pipelineId: string, now: number): Promise<TaskGroup[]> {
  const rows = await database.run<TaskRow & Pick<TaskGroup, 'count' | 'firstDueAt'>>(select, { pipelineId, now });
  return rows.map((row) => ({
    task: taskFromRow(row),
    count: row.count,
    firstDueAt: row.firstDueAt,
    isSent: row.sendAt === null,
    leasedUntil: row.leaseMs !== null && (row.sendAt ?? 0) > now ? row.sendAt : null,
  }));
}
