/** Reads the tasks and large values that commands turn out to need, beyond what `loadPipelines` gave. */

import { type SQL, sql } from 'drizzle-orm';
import { TimeSlice } from '../../common/time/time-slice.ts';
import type { LazyStore, TaskSearch, Unread } from '../../engine/unread.ts';
import { oldestSequenceNeeded } from '../../engine/working-set.ts';
import { resolveReferences } from '../data/references.ts';
import { param, type Queryable, type Statement, statement } from '../database/index.ts';
import { NotRead } from '../not-read.ts';
import { parseStored, type TaskRow, taskColumns, taskFromRow } from '../rows.ts';
import { pipelines, tasks } from '../schema/index.ts';
import { addTasks, type Snapshot } from './load.ts';

/**
 * Each read starts the command again. So one that keeps needing tasks, as on a walk down the undo stack, gets a page
 * with each, and in the end all.
 */
const READS_BEFORE = { pages: 8, all: 16 };
/** About how many tasks of earlier visits one command stops, or a search reads at once. A visit's are never split. */
const PAGE_TASKS = 10_000;

/** Gives no row if the pipeline has changed, and a row of nulls if no task matches. */
const selectTasks = (condition: SQL, payload?: 'ifSmall') =>
  statement(sql`
    select found.* from ${pipelines} p left join lateral (
      select ${taskColumns(payload)} from ${tasks} t where ${condition} offset 0) found on found."pipelineId" = p.id
    where p.id = ${param('pipelineId')} and p.version = ${param('version')}`);

const selectOne = selectTasks(sql`t.id = ${param('id')}`, 'ifSmall');

/** For the tasks of the visits before `endSequence`. */
function pagesOf(condition: SQL) {
  const isWanted = sql`t.sequence < ${param('endSequence')} and ${condition}`;
  return {
    selectFrom: selectTasks(sql`t.pipeline_id = p.id and t.sequence >= ${param('fromSequence')} and ${isWanted}`),
    selectStart: statement(sql`
      select sequence from ${tasks} t where t.pipeline_id = ${param('pipelineId')} and ${isWanted}
      order by sequence desc offset ${PAGE_TASKS} limit 1`),
  };
}
const NEEDED = pagesOf(sql`(t.pinned or t.sequence >= ${param('oldestNeeded')})`);
const LIVE = pagesOf(sql`t.pinned and t.status <> 'done'`);

type Filter = (row: TaskRow) => unknown;

export class OnDemandReads implements LazyStore {
  /** About how much has been read. */
  bytes = 0;
  private readonly outdated = new Set<string>();
  private readonly pageStarts = new Map<string, number>();
  private readonly finishedSearches = new Set<string>();
  private readonly values = new Map<string, unknown>();

  constructor(
    private readonly database: Queryable,
    private readonly snapshots: ReadonlyMap<string, Snapshot | 'deferred'>,
  ) {}

  /** Whether a read found that the pipeline has been written since it was loaded. Its commands must wait for a new load. */
  isOutdated(pipelineId = ''): boolean {
    return this.outdated.has(pipelineId);
  }

  requireTasks(pipelineId: string, fromSequence: number): void {
    const snapshot = this.snapshots.get(pipelineId);
    if (typeof snapshot !== 'object' || fromSequence >= snapshot.tasksFromSequence) return;
    throw new NotRead(() => this.readTasks(snapshot, fromSequence));
  }

  requireLiveTasks(pipelineId: string, endSequence: number): number {
    const snapshot = this.snapshots.get(pipelineId);
    if (typeof snapshot !== 'object' || snapshot.tasksFromSequence === 0) return 0;
    const key = `${pipelineId} ${endSequence}`;
    const start = this.pageStarts.get(key);
    if (start !== undefined) return start;
    throw new NotRead(async () => {
      // Those of later visits are in memory already, and may not be stored yet.
      const page = await this.pageBefore(snapshot, LIVE, Math.min(endSequence, snapshot.tasksFromSequence));
      await this.readRows(snapshot, LIVE.selectFrom, page);
      this.pageStarts.set(key, page.fromSequence);
    });
  }

  requireMatches(pipelineId: string, { name, matches }: TaskSearch, which: 'all' | 'first'): void {
    const snapshot = this.snapshots.get(pipelineId);
    const key = `${pipelineId} ${name}`;
    if (typeof snapshot !== 'object' || snapshot.tasksFromSequence === 0 || this.finishedSearches.has(key)) return;
    const sizeBefore = snapshot.tasks.size;
    const isSatisfied = () => which === 'first' && snapshot.tasks.size > sizeBefore;
    const keeps = (row: TaskRow) => !isSatisfied() && matches(taskFromRow(row));
    throw new NotRead(async () => {
      let page = await this.pageBefore(snapshot, NEEDED, snapshot.tasksFromSequence);
      // Where one page has them all, it serves every later search too.
      if (page.fromSequence === 0) return this.readTasks(snapshot, 0);
      for (; page.endSequence > 0; page = await this.pageBefore(snapshot, NEEDED, page.fromSequence)) {
        await this.readRows(snapshot, NEEDED.selectFrom, page, keeps);
        if (isSatisfied() || this.isOutdated(pipelineId)) return;
      }
      this.finishedSearches.add(key);
    });
  }

  requireTask(pipelineId: string, id: string): void {
    const snapshot = this.snapshots.get(pipelineId);
    if (typeof snapshot !== 'object' || snapshot.tasksFromSequence === 0) return;
    throw new NotRead(async (earlierReads) => {
      if (earlierReads >= READS_BEFORE.all) return this.readTasks(snapshot, 0);
      await this.readRows(snapshot, selectOne, { id });
      const task = snapshot.tasks.get(id);
      if (!task || earlierReads < READS_BEFORE.pages) return;
      await this.readRows(snapshot, NEEDED.selectFrom, await this.pageBefore(snapshot, NEEDED, task.sequence + 1));
    });
  }

  valuesOf(pipelineId: string, unread: Unread[]): unknown[] {
    const missing = new Map(unread.map((each) => [pipelineId + each.reference, each]));
    for (const key of missing.keys()) if (this.values.has(key)) missing.delete(key);
    if (missing.size > 0) throw new NotRead(() => this.readValues(pipelineId, [...missing.values()]));
    return unread.map(({ reference }) => this.values.get(pipelineId + reference));
  }

  private async readTasks(snapshot: Snapshot, fromSequence: number): Promise<void> {
    const bounds = { endSequence: snapshot.tasksFromSequence, oldestNeeded: oldestSequenceNeeded(snapshot.pipeline) };
    await this.readRows(snapshot, NEEDED.selectFrom, { ...bounds, fromSequence });
    if (!this.isOutdated(snapshot.pipeline.id)) snapshot.tasksFromSequence = fromSequence;
  }

  private async pageBefore({ pipeline }: Snapshot, pages: typeof LIVE, endSequence: number) {
    const bounds = { pipelineId: pipeline.id, endSequence, oldestNeeded: oldestSequenceNeeded(pipeline) };
    const [last] = await this.database.run<{ sequence: number }>(pages.selectStart, bounds);
    return { ...bounds, fromSequence: last?.sequence ?? 0 };
  }

  private async readRows(snapshot: Snapshot, select: Statement, values: object, keeps?: Filter): Promise<void> {
    const { pipeline, version } = snapshot;
    const rows = await this.database.run<TaskRow>(select, { ...values, pipelineId: pipeline.id, version });
    if (rows.length === 0) this.outdated.add(pipeline.id);
    // Ids are in the order of creation, which is the order that a replica that made the tasks has them in.
    const found = rows.filter(({ id }) => id !== null).sort((left, right) => (left.id < right.id ? -1 : 1));
    const sizeBefore = snapshot.tasks.size;
    const slice = new TimeSlice();
    for (const row of found) {
      if (!keeps || keeps(row)) addTasks(snapshot, [row]);
      if (slice.isOver) await slice.next();
    }
    this.bytes += (snapshot.tasks.size - sizeBefore) * snapshot.largestTask;
  }

  private async readValues(pipelineId: string, unread: Unread[]): Promise<void> {
    const stored = unread.map(({ reference }) => ({ pipelineId, text: reference }));
    const texts = await resolveReferences(this.database, stored);
    for (const [index, { reference, bytes }] of unread.entries()) {
      const text = texts[index];
      if (text === undefined) this.outdated.add(pipelineId);
      else this.values.set(pipelineId + reference, parseStored(text));
      this.bytes += bytes;
    }
  }
}
