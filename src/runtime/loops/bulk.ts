/** Works through bulk jobs, a page at a time. Each pipeline's act is a command like any other. */
import type { Logger } from 'winston';
import { Refusal } from '../../common/errors.ts';
import { publicId } from '../../common/ids.ts';
import { type BulkJob, saveProgress, takeJob } from '../../store/bulk/jobs.ts';
import { nextSelected } from '../../store/bulk/select.ts';
import type { Database } from '../../store/database/index.ts';
import { purgePipelines } from '../../store/housekeeping/purge.ts';
import type { CommandQueue } from '../commands/queue.ts';
import { Loop } from '../loop.ts';

/** A replica hears at once of the jobs that it makes. It looks this often for those of one that has died. */
const LOOK_MS = 2000;
const MOST_REFUSALS_KEPT = 100;

export function startBulkJobs(database: Database, queue: CommandQueue, logger: Logger): Loop {
  async function actOnPage({ id, request, progress: { page } }: BulkJob): Promise<[string, Refusal][]> {
    const { act, actor, selection } = request;
    if (act.op === 'purge') {
      // A page that is repeated after a crash finds its pipelines gone.
      return [...(await purgePipelines(database, page))].filter(([, { code }]) => code !== 'NOT_FOUND');
    }
    const expected = { planId: selection.planId, state: selection.state, phase: selection.phase };
    const outcomes = await Promise.allSettled(
      page.map((pipelineId) => {
        // The key makes each act happen once, however often its page is repeated.
        const origin = { actor: { name: actor, permissions: [] }, idempotencyKey: `${id}:${pipelineId}` };
        return queue.submit({ ...act, pipelineId, expected }, origin);
      }),
    );
    return outcomes.flatMap((outcome, index): [string, Refusal][] => {
      if (outcome.status === 'fulfilled') return [];
      if (!(outcome.reason instanceof Refusal) || outcome.reason.code === 'UNAVAILABLE') throw outcome.reason;
      return [[page[index] ?? '', outcome.reason]];
    });
  }

  const loop: Loop = new Loop('running bulk jobs', logger, LOOK_MS, async () => {
    const job = await takeJob(database, Date.now());
    if (!job) return;
    const { page, succeeded, refused, refusals } = job.progress;
    const refusedNow = (await actOnPage(job)).map(([id, { code, message }]) => ({
      pipelineId: publicId('pipeline', id),
      code,
      message,
    }));
    await saveProgress(database, job, {
      succeeded: succeeded + page.length - refusedNow.length,
      refused: refused + refusedNow.length,
      refusals: [...refusals, ...refusedNow].slice(0, MOST_REFUSALS_KEPT),
      page: await nextSelected(database, job.request.selection, page.at(-1)),
    });
    loop.runSoon();
  });
  return loop;
}
