/** A pipeline's unfinished tasks, with those that are alike counted together: a fan-out of 10,000 is a few rows. */

import { sql } from 'drizzle-orm';
import type { TaskWithOutcome } from '../../engine/model.ts';
import { param, type Queryable, statement } from '../database/index.ts';
import { mustBeReported } from '../outboxes/watch.ts';
import { type TaskRow, taskColumns, tasksWithOutcomes } from '../rows.ts';
import { isOverdue, isWatched, pipelines, tasks } from '../schema/index.ts';
import { PAGE_BYTES } from './page.ts';

const MAX_GROUPS = 100;
/** Tasks of earlier visits hold nothing up. An index that found the unfinished ones would slow every commit. */
const MAX_VISITS = 1000;

export interface TaskGroup {
  /** The oldest, which stands for them all. */
  task: TaskWithOutcome;
  count: number;
  firstDueAt: number | null;
  /** Whether the broker has its message. */
  isSent: boolean;
  /** Without a broker: a poller has it until then. */
  leasedUntil: number | null;
  /** Where it is overdue: since when it has been silent. */
  overdueSince: number | null;
  /** Whether a consumer has shown that it has the task. */
  isTaken: boolean;
  /** Why the broker refuses its message, or else the one that was last offered to its queue. */
  refusal: string | null;
}

// A backlog behind a full queue is offered a few messages at a time, so most of it has no refusal of its own.
const refusal = sql`case when t.send_at is not null then coalesce(
  case when ${isWatched} then t.refusal end,
  (select case when ${isWatched} then refusal end from ${tasks}
    where queue_name = t.queue_name and send_at <= ${param('now')} and t.send_at <= ${param('now')} order by send_at desc limit 1)) end`;

// Tasks are grouped by `name`, the first field of `detail`, and by `heldBy`. Both are cut out of the text, because Postgres's
// JSON operators fail on a `\u0000` anywhere in it. User data that imitates `heldBy` can only split a group in two.
const select = statement(sql`
  select ${taskColumns()}, alike.count, alike."firstDueAt", case when ${isOverdue} and ${mustBeReported} then silent_since end as "overdueSince",
    (${isWatched} and watch in ('taken', 'stalled')) is true as "isTaken", ${refusal} as refusal
  from ${pipelines} p, lateral (
    select min(id::text collate "C") as first_id, count(*), min(due_at) as "firstDueAt" from ${tasks}
    where pipeline_id = p.id and sequence > p.sequence - ${MAX_VISITS}
      and (status in ('held', 'open') or (status = 'dead' and sequence = p.sequence))
    group by status, sequence = p.sequence, queue_name, send_at is null, lease_ms is not null and send_at > ${param('now')},
      case when ${isWatched} then watch end, split_part(detail, '","', 1) collate "C",
      case when status = 'held' then left(split_part(detail, '"heldBy":"', 2), 3) end
    order by sequence = p.sequence desc, status = 'dead' desc, first_id limit ${MAX_GROUPS}) alike,
  lateral (select * from ${tasks} where id = alike.first_id::uuid offset 0) t
  where p.id = ${param('pipelineId')}`);

export async function readTaskGroups(database: Queryable, pipelineId: string, now: number): Promise<TaskGroup[]> {
  const rows = await database.run<TaskRow & Omit<TaskGroup, 'task' | 'isSent' | 'leasedUntil'>>(select, {
    pipelineId,
    now,
  });
  let bytes = 0;
  const fitting = rows.filter((row) => {
    bytes += row.referencedBytes;
    return bytes - row.referencedBytes < PAGE_BYTES;
  });
  const byId = new Map((await tasksWithOutcomes(database, fitting)).map((task) => [task.id, task]));
  return fitting.flatMap(({ id, count, firstDueAt, sendAt, leaseMs, overdueSince, isTaken, refusal }) => {
    const task = byId.get(id);
    const leasedUntil = leaseMs !== null && (sendAt ?? 0) > now ? sendAt : null;
    return task
      ? { task, count, firstDueAt, isSent: sendAt === null, leasedUntil, overdueSince, isTaken, refusal }
      : [];
  });
}
