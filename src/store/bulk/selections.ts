/** The pipelines that were counted for a bulk job. They are written down, so that the job can touch no others. */
import { and, eq, inArray, lt, lte, sql } from 'drizzle-orm';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { newId } from '../../common/model/new-id.ts';
import { HOUR_MS } from '../../common/time/units.ts';
import type { Position } from '../../engine/operator/expected.ts';
import type { Queryable } from '../database/index.ts';
import { given, isAmong } from '../queries/page.ts';
import { matches, newestIds, type PipelineFilter } from '../queries/pipeline-filter.ts';
import { bulkPages, bulkSelections, pipelines } from '../schema/index.ts';

/** What a job acts on at once. */
const PAGE_SIZE = 250;
const READ_AT_ONCE = 20 * PAGE_SIZE;
const UNUSED_LIFE_MS = HOUR_MS;
const DELETED_AT_ONCE = 20;

export type Criteria = PipelineFilter & { ids?: string[] };
type Match = Position & { id: string; enteredAt: number };
export type Selected = Pick<Match, 'id' | 'sequence'>;

/** Reads in chunks, so that no statement is long. Newest first, so that it ends however many pipelines start meanwhile. */
export async function* readMatches(database: Queryable, criteria: Criteria, beforeId?: string): AsyncIterable<Match[]> {
  const { id, planId, state, phase, sequence, enteredAt } = pipelines;
  for (let end = beforeId, isLast = false; !isLast; ) {
    const wanted = criteria.ids
      ? and(inArray(id, criteria.ids), matches(criteria), given(lt, id, end))
      : isAmong(id, newestIds(criteria, READ_AT_ONCE, end));
    const rows = await database.orm
      .select({ id, planId, state, phase, sequence, enteredAt })
      .from(pipelines)
      .where(wanted);
    rows.sort((left, right) => (left.id < right.id ? 1 : -1));
    [end, isLast] = [rows.at(-1)?.id, rows.length < READ_AT_ONCE];
    yield rows;
  }
}

/** Stores those that `isWanted`. If this fails midway, nobody learns the selection's id, and it simply expires. */
export async function createSelection<Row extends Selected>(
  { orm, now }: Queryable,
  fingerprint: string,
  chunks: AsyncIterable<Row[]>,
  isWanted: (row: Row) => boolean,
): Promise<{ id: string; size: number }> {
  const selectionId = newId(now());
  const life = () => ({ expiresAt: now() + UNUSED_LIFE_MS });
  await orm.insert(bulkSelections).values({ id: selectionId, fingerprint, size: 0, ...life() });
  let [size, number] = [0, 0];
  for await (const chunk of chunks) {
    const left = chunk.filter(isWanted);
    size += left.length;
    const pages = [];
    while (left.length > 0) {
      const page = left.splice(0, PAGE_SIZE);
      const [pipelineIds, sequences] = [page.map(({ id }) => id), page.map(({ sequence }) => sequence)];
      pages.push({ selectionId, number: number++, pipelineIds, sequences });
    }
    if (pages.length > 0) await orm.insert(bulkPages).values(pages);
  }
  await orm
    .update(bulkSelections)
    .set({ size, ...life() })
    .where(eq(bulkSelections.id, selectionId));
  return { id: selectionId, size };
}

/** Locks it, and gives its size. Refuses one that cannot serve the request with this fingerprint. */
export async function requireUnusedSelection(
  { orm, now }: Queryable,
  id: string,
  fingerprint: string,
): Promise<number> {
  const [found] = await orm.select().from(bulkSelections).where(eq(bulkSelections.id, id)).for('update');
  if (!found || (found.expiresAt !== null && found.expiresAt <= now())) {
    const message = `There is no selection ${publicId('selection', id)}. One lasts an hour: count the pipelines again.`;
    throw new Refusal('NOT_FOUND', message);
  }
  if (found.jobId) {
    const jobId = publicId('job', found.jobId);
    throw new Refusal('IDEMPOTENCY_CONFLICT', `The job ${jobId} has been started on this count already.`, { jobId });
  }
  if (found.fingerprint === fingerprint) return found.size;
  throw new Refusal('BAD_REQUEST', 'selectionId was counted for another op, filter or target version. Count again.');
}

/** From now on it lasts as long as the job. */
export async function assignSelection({ orm }: Queryable, id: string, jobId: string): Promise<void> {
  await orm.update(bulkSelections).set({ jobId, expiresAt: null }).where(eq(bulkSelections.id, id));
}

/** Empty after the last page. */
export async function readSelected({ orm }: Queryable, jobId: string, number: number): Promise<Selected[]> {
  const ofJob = orm.select({ id: bulkSelections.id }).from(bulkSelections).where(eq(bulkSelections.jobId, jobId));
  const [page] = await orm
    .select()
    .from(bulkPages)
    .where(and(eq(bulkPages.selectionId, sql`${ofJob}`), eq(bulkPages.number, number)));
  return page?.pipelineIds.map((id, index) => ({ id, sequence: page.sequences[index] ?? 0 })) ?? [];
}

/** Tells whether more may be left. */
export async function deleteUnusedSelections({ orm }: Queryable, now: number): Promise<boolean> {
  const expired = orm
    .select({ id: bulkSelections.id })
    .from(bulkSelections)
    .where(lte(bulkSelections.expiresAt, now))
    .limit(DELETED_AT_ONCE)
    .for('update', { skipLocked: true });
  const deleted = await orm
    .delete(bulkSelections)
    .where(isAmong(bulkSelections.id, expired.getSQL()))
    .returning({ id: bulkSelections.id });
  return deleted.length === DELETED_AT_ONCE;
}
