import { eq, getTableColumns, sql } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { TaskStatus } from '../../common/statuses.ts';
import type { Task } from '../../engine/model.ts';
import type { Queryable } from '../database/index.ts';
import { type TaskRow, taskFromRow } from '../rows.ts';
import { tasks } from '../schema.ts';
import { given, type Listing, mapPage, type PageRequest, readPage } from './page.ts';

export interface TaskFilter {
  pipelineId?: string;
  queueName?: string;
  status?: TaskStatus;
}

/** A task's message is for its consumer alone, and can be large. */
const withoutPayload = { ...getTableColumns(tasks), payload: sql<null>`null`.as('payload') };

const NEWEST_FIRST: Listing<TaskRow> = {
  table: tasks,
  columns: withoutPayload,
  keys: [tasks.id],
  direction: 'descending',
  bulk: [tasks.detail],
};
// No index has this order, so the planner cannot be tempted to walk all tasks in search of one pipeline's.
const BY_VISIT: Listing<TaskRow> = { ...NEWEST_FIRST, keys: [tasks.sequence, tasks.id], direction: 'ascending' };

export async function findTask({ orm }: Queryable, id: string): Promise<Task | undefined> {
  const [row] = await orm.select(withoutPayload).from(tasks).where(eq(tasks.id, id));
  return row && taskFromRow(row);
}

export async function listTasks(db: Queryable, filter: TaskFilter, page: PageRequest): Promise<Page<Task>> {
  const filters = [
    given(eq, tasks.pipelineId, filter.pipelineId),
    given(eq, tasks.queueName, filter.queueName),
    given(eq, tasks.status, filter.status),
  ];
  const listing = filter.pipelineId === undefined ? NEWEST_FIRST : BY_VISIT;
  return mapPage(await readPage(db, listing, filters, page), taskFromRow);
}
