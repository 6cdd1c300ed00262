/** Bulk jobs: what each was asked to do, and how far it has got. */

import { and, eq, isNull, lt, sql } from 'drizzle-orm';
import type { JobAnswer } from '../../api/acts.ts';
import type { Page } from '../../api/answers.ts';
import { requireUuid } from '../../api/fields.ts';
import { stringifyJson } from '../../common/json/exact.ts';
import { firstIdAt } from '../../common/model/ids.ts';
import { newId } from '../../common/model/new-id.ts';
import { DAY_MS } from '../../common/time/units.ts';
import type { Act } from '../../engine/operator/act.ts';
import type { Expected } from '../../engine/operator/expected.ts';
import type { RequestKey } from '../../rules/idempotency.ts';
import { claimIdempotencyKey } from '../coordination/idempotency.ts';
import { isRetaken, startLease } from '../coordination/leases.ts';
import { type Database, fromDue, givenIds, type Queryable, selectList, statement } from '../database/index.ts';
import { listing, mapPage, type PageRequest, readPage } from '../queries/page.ts';
import { parseStored } from '../rows.ts';
import { bulkJobs } from '../schema/index.ts';
import { assignSelection, type Criteria, requireUnusedSelection } from './selections.ts';

/** Far longer than a page takes. If one takes longer still, a second replica repeats it to no effect. */
const LEASE_MS = 5000;
const KEPT_MS = 30 * DAY_MS;

export interface JobRequest {
  act: Act | { op: 'purge'; reason?: string };
  actor: string;
  /** As it was sent. */
  filter: JobAnswer['filter'];
  /** What must still hold of a pipeline when its turn comes. */
  expected: Expected;
  /** Each pipeline must also be at the sequence at which it was counted. */
  isTiedToVisit?: boolean;
  matched: number;
}

export interface Progress extends Pick<JobAnswer, 'succeeded' | 'refused' | 'refusals'> {
  /** These two are absent until the first page is done. */
  skipped?: number;
  nextPage?: number;
}

/** The parts of a filter that can stop being true. The rest, such as a pipeline's name or parent, never changes. */
export function expectedOf({ planId, state, phase, phases, runningIn }: Criteria): Expected {
  return { planId, state, phase, phases, awaiting: runningIn && 'person' };
}

/** By uuid, what the caller last saw of each pipeline that the filter lists. It must still hold when the job acts. */
export function seenPipelines({ pipelines = [] }: JobRequest['filter']): Map<string, Expected> {
  return new Map(
    pipelines.map(({ id, planId, ...seen }) => [
      requireUuid('pipeline', id),
      planId === undefined ? seen : { ...seen, planId: requireUuid('plan', planId) },
    ]),
  );
}

type JobRow = typeof bulkJobs.$inferSelect;
export type BulkJob = Omit<JobRow, 'request' | 'progress'> & { request: JobRequest; progress: Progress };

const fromRow = (row: JobRow): BulkJob => ({
  ...row,
  request: parseStored(row.request),
  progress: parseStored(row.progress),
});

export function newJob(id: string, request: JobRequest, now: number): BulkJob {
  return {
    id,
    version: 0,
    leasedUntil: null,
    ...(request.matched > 0 ? { status: 'running', dueAt: now } : { status: 'done', dueAt: null }),
    createdAt: now,
    updatedAt: now,
    request,
    progress: { succeeded: 0, refused: 0, refusals: [] },
  };
}

/** Starts a job over a selection. A repeat gets the job that the first request made. */
export function createJob(
  database: Database,
  request: Omit<JobRequest, 'matched'>,
  selection: { id: string; fingerprint: string },
  requestKey: RequestKey | undefined,
): Promise<BulkJob> {
  return database.transaction(async (transaction) => {
    const newJobId = newId(transaction.now());
    const id = requestKey ? await claimIdempotencyKey(transaction, requestKey, newJobId) : newJobId;
    const first = id === newJobId ? undefined : await findJob(transaction, id);
    if (first) return first;
    const matched = await requireUnusedSelection(transaction, selection.id, selection.fingerprint);
    const job = newJob(id, { ...request, matched }, transaction.now());
    const row = { ...job, request: stringifyJson(job.request), progress: stringifyJson(job.progress) };
    await transaction.orm.insert(bulkJobs).values(row);
    await assignSelection(transaction, selection.id, id);
    return job;
  });
}

export async function findJob({ orm }: Queryable, id: string): Promise<BulkJob | undefined> {
  const [row] = await orm.select().from(bulkJobs).where(eq(bulkJobs.id, id));
  return row && fromRow(row);
}

const NEWEST_FIRST = listing(bulkJobs, 'descending', [bulkJobs.id], [bulkJobs.request, bulkJobs.progress]);

export async function listJobs(database: Queryable, page: PageRequest): Promise<Page<BulkJob>> {
  return mapPage(await readPage(database, NEWEST_FIRST, [], page), fromRow);
}

const isNotUnderWay = sql`id <> all(${givenIds})`;
const lease = statement(sql`
  update ${bulkJobs} job set ${startLease(bulkJobs.dueAt)}
  from (select id, ${isRetaken(bulkJobs.dueAt)} ${fromDue(bulkJobs.dueAt, 1, isNotUnderWay)}) due where job.id = due.id
  returning ${selectList(bulkJobs, 'job')}, due."isRetaken"`);

export type TakenJob = BulkJob & { isRetaken: boolean };

/** The job that has waited longest, so that jobs take turns page by page. */
export async function takeJob(database: Queryable, exceptIds: string[], now: number): Promise<TakenJob | undefined> {
  const values = { ids: exceptIds, now, leasedUntil: now + LEASE_MS };
  const [row] = await database.run<JobRow & { isRetaken: boolean }>(lease, values);
  return row && { ...fromRow(row), isRetaken: row.isRetaken };
}

/**
 * Stores progress and gives up the lease, unless another replica has done so first. If the job was stopped during this
 * page, the page is still counted.
 */
export async function advanceJob(
  { orm, now }: Queryable,
  { id, version }: BulkJob,
  progress: Progress,
  { request, isDone }: { request?: JobRequest; isDone?: boolean },
): Promise<boolean> {
  const advanced = await orm
    .update(bulkJobs)
    .set({
      version: version + 1,
      request: request && stringifyJson(request),
      progress: stringifyJson(progress),
      updatedAt: now(),
      ...(isDone
        ? { status: 'done', dueAt: null }
        : { dueAt: sql`case when ${bulkJobs.status} = 'running' then ${now()}::bigint end` }),
    })
    .where(and(eq(bulkJobs.id, id), eq(bulkJobs.version, version)))
    .returning({ id: bulkJobs.id });
  return advanced.length > 0;
}

export async function stopJob({ orm, now }: Queryable, id: string): Promise<void> {
  await orm
    .update(bulkJobs)
    .set({ status: 'stopped', dueAt: null, updatedAt: now() })
    .where(and(eq(bulkJobs.id, id), eq(bulkJobs.status, 'running')));
}

/** A job's id holds the time that it was made, so the old ones are a range of the primary key. */
export async function deleteOldJobs({ orm }: Queryable, now: number): Promise<void> {
  await orm.delete(bulkJobs).where(and(lt(bulkJobs.id, firstIdAt(now - KEPT_MS)), isNull(bulkJobs.dueAt)));
}
