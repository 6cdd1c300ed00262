/** Version 0.1.0 stored a job's filter and the page in hand, and no selection. */
import type { Database } from '../database/index.ts';
import { advanceJob, type BulkJob, expectedOf } from './jobs.ts';
import { assignSelection, type Criteria, createSelection, readMatches } from './selections.ts';

type OldJob = BulkJob & { request: { selection: Criteria }; progress: { page: string[] } };

export const lacksSelection = (job: BulkJob): job is OldJob => 'selection' in job.request;

/** Selects what the job has still to do. If two replicas do so at once, the first to finish decides. */
export async function addSelection(database: Database, job: OldJob): Promise<void> {
  const { selection: criteria, ...request } = job.request;
  const { page, ...counts } = job.progress;
  const needsState = criteria.state !== undefined || criteria.runningIn !== undefined;

  async function* rest() {
    // These may have been acted on just before a crash, so they are taken whether they still match or not.
    yield page.map((id) => ({ id, sequence: 0, enteredAt: 0 }));
    yield* readMatches(database, criteria, page.at(-1));
  }
  // One that reached the filter's state after the job was made was not among those that it counted.
  const { id } = await createSelection(database, '', rest(), (each) => !needsState || each.enteredAt <= job.createdAt);

  await database.transaction(async (transaction) => {
    const upgraded = { ...request, expected: expectedOf(criteria) };
    if (await advanceJob(transaction, job, counts, { request: upgraded }))
      await assignSelection(transaction, id, job.id);
  });
}
