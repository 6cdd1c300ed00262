import { and, desc, eq, getTableColumns, gte, lt, type SQL, sql } from 'drizzle-orm';
import type { Page } from '../../api/answers.ts';
import type { TaskStatus } from '../../common/model/statuses.ts';
import type { TaskWithOutcome } from '../../engine/model.ts';
import { distinctValues, type Queryable } from '../database/index.ts';
import { payloadBytes, type TaskRow, tasksWithOutcomes } from '../rows.ts';
import { tasks } from '../schema/index.ts';
import type { Listing } from './page.ts';
import {
  given,
  idInCursor,
  isAmong,
  keyValuesOf,
  listing,
  newestAmong,
  type PageRequest,
  readItems,
  readPage,
} from './page.ts';

const MAX_INTEGER = 2 ** 31 - 1;

interface TaskFilter {
  pipelineId?: string;
  queueName?: string;
  status?: TaskStatus;
}

/** A task's message is for its consumer alone, and can be large. */
const withoutPayload = {
  ...getTableColumns(tasks),
  payload: sql<null>`null`.as('payload'),
  payloadBytes: payloadBytes.as('payload_bytes'),
};

const NEWEST_FIRST: Listing<TaskRow> = {
  ...listing(tasks, 'descending', [tasks.id], [tasks.referencedBytes, tasks.detail]),
  columns: withoutPayload,
};

const BY_VISIT: Listing<TaskRow> = { ...NEWEST_FIRST, keys: [tasks.sequence, tasks.id], direction: 'ascending' };

export async function findTask(db: Queryable, id: string): Promise<TaskWithOutcome | undefined> {
  return (await tasksWithOutcomes(db, await db.orm.select(withoutPayload).from(tasks).where(eq(tasks.id, id))))[0];
}

export async function listTasks(db: Queryable, filter: TaskFilter, page: PageRequest): Promise<Page<TaskWithOutcome>> {
  const filters = [
    given(eq, tasks.pipelineId, filter.pipelineId),
    given(eq, tasks.queueName, filter.queueName),
    given(eq, tasks.status, filter.status),
  ];
  if (filter.pipelineId !== undefined)
    return readItems(
      db,
      await readPage(db, BY_VISIT, [...filters, isInVisitsOf(page, filters)], page),
      tasksWithOutcomes,
    );
  const ids = await newestUnfinished(db, filter, page);
  const rows = ids ? readPage(db, NEWEST_FIRST, [isAmong(tasks.id, ids)], page) : walk(db, filters, page);
  return readItems(db, await rows, tasksWithOutcomes);
}

/** No index has a visit's tasks in order. This ends the search at the page's last visit, so that no later ones are sorted. */
function isInVisitsOf({ limit, cursor }: PageRequest, filters: (SQL | undefined)[]): SQL {
  const pastCursor = cursor ? sql`${BY_VISIT.keys} > ${keyValuesOf(cursor, BY_VISIT.keys)}` : undefined;
  const last = sql`select sequence from ${tasks} where ${and(...filters, pastCursor)} order by sequence offset ${limit} limit 1`;
  return sql`${tasks.sequence} <= coalesce((${last}), ${MAX_INTEGER})`;
}

/** Finished tasks have no index by queue, which would slow every commit. A page scans this many, and may be short. */
const MAX_WALKED = 50_000;

async function walk(db: Queryable, filters: (SQL | undefined)[], page: PageRequest): Promise<Page<TaskRow>> {
  if (!filters.some(Boolean)) return readPage(db, NEWEST_FIRST, [], page);
  const [last] = await db.orm
    .select({ id: tasks.id })
    .from(tasks)
    .where(given(lt, tasks.id, idInCursor(page.cursor, tasks.id)))
    .orderBy(desc(tasks.id))
    .offset(MAX_WALKED - 1)
    .limit(1);
  const { items, nextCursor } = await readPage(db, NEWEST_FIRST, [...filters, given(gte, tasks.id, last?.id)], page);
  return { items, nextCursor: nextCursor ?? last?.id ?? null };
}

/** No index orders unsent tasks by id. Up to this many are sorted. With more, scanning all tasks soon fills a page. */
const MAX_SORTED = 5000;

/** A query for the ids of a page, or undefined where walking through all tasks is the way to find them. */
async function newestUnfinished(db: Queryable, { status, queueName }: TaskFilter, { limit, cursor }: PageRequest) {
  if (status === undefined || status === 'done') return undefined;
  const inQueue = given(eq, tasks.queueName, queueName) ?? sql`true`;
  const unsent = sql`select id from ${tasks} where ${status === 'open'} and ${inQueue} and send_at is not null`;
  const hasBacklog = status === 'open' && (await db.query(sql`${unsent} offset ${MAX_SORTED} limit 1`)).length > 0;
  if (hasBacklog) return undefined;

  const count = limit + 1;
  const beforeId = idInCursor(cursor, tasks.id);
  const pastCursor = beforeId ? sql`id < ${beforeId}::uuid` : sql`true`;
  const indexed = sql`status = ${status} and send_at is null`;
  const queues =
    queueName === undefined
      ? sql`with recursive ${distinctValues('queues', tasks.queueName, indexed)} select value from queues`
      : sql`select ${queueName}::text as value`;
  const newestOf = (queue: SQL, limit: SQL, order = sql``) =>
    sql`select id from ${tasks} where ${indexed} and ${pastCursor} and ${queue}
      order by ${order} id desc nulls last limit ${limit}`;
  const parts = [
    newestAmong(queues, count, (limit, floor) => newestOf(sql`queue_name = range.value and id >= ${floor}`, limit)),
    sql`select id from (${unsent} offset 0) unsent where ${pastCursor}`,
  ];
  if (queueName === undefined) parts.push(newestOf(sql`queue_name is null`, sql`${count}`, sql`queue_name desc,`));
  const everyPart = sql.join(
    parts.map((part) => sql`(${part})`),
    sql` union all `,
  );
  return sql`${everyPart} order by id desc limit ${count}`;
}
