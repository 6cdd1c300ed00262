import { type Context, Loop, logFailure } from '../../background/loop.ts';
import { Refusal } from '../../common/model/errors.ts';
import { publicId } from '../../common/model/ids.ts';
import { type Expected, isAboutChange } from '../../engine/operator/expected.ts';
import type { CommandSink } from '../../rules/commands.ts';
import {
  advanceJob,
  type BulkJob,
  type JobRequest,
  seenPipelines,
  type TakenJob,
  takeJob,
} from '../../store/bulk/jobs.ts';
import { readSelected, type Selected } from '../../store/bulk/selections.ts';
import { addSelection, lacksSelection } from '../../store/bulk/upgrade.ts';
import { purgePipelines } from '../../store/housekeeping/purge.ts';

/** A replica knows of the jobs that it creates. It looks this often for those of a replica that has died. */
const LOOK_MS = 2000;
/** Jobs run side by side, so that one with slow pages does not hold up the others. */
const MAX_JOBS_AT_ONCE = 4;
const MAX_REFUSALS_KEPT = 100;

/** What must still hold of each pipeline. The act checks it in its own commit, so no change can slip in between. */
function expectations({ filter, expected, isTiedToVisit }: JobRequest, page: Selected[]): Map<string, Expected> {
  const seen = seenPipelines(filter);
  return new Map(
    page.map(({ id, sequence }) => [id, { ...expected, ...(isTiedToVisit && { sequence }), ...seen.get(id) }]),
  );
}

export function startBulkJobs(context: Context, queue: CommandSink) {
  const { database, clock, logger } = context;
  async function purge({ id, request }: BulkJob, page: Map<string, Expected>): Promise<[string, Refusal][]> {
    const refusals = await purgePipelines(database, [...page.keys()], (each) => page.get(each) ?? {});
    const pipelineIds = [...page.keys()]
      .filter((each) => !refusals.has(each))
      .map((each) => publicId('pipeline', each));
    // Their own history is gone, and the job will be deleted in its turn, so the log is the record.
    if (pipelineIds.length > 0)
      logger.info('Pipelines purged', { jobId: publicId('job', id), actor: request.actor, pipelineIds });
    // A page that is repeated after a crash finds its pipelines gone.
    return [...refusals].filter(([, { code }]) => code !== 'NOT_FOUND');
  }

  async function actOnPage(job: TakenJob, page: Map<string, Expected>): Promise<[string, Refusal][]> {
    const { act, actor } = job.request;
    if (act.op === 'purge') return purge(job, page);
    const outcomes = await Promise.allSettled(
      [...page].map(async ([pipelineId, expected]) => {
        // The key makes each act happen once, however often its page is repeated.
        const origin = { actor: { name: actor, permissions: [] }, idempotencyKey: `${job.id}:${pipelineId}` };
        // The answer is dropped at once: a page of pipelines may not fit in memory.
        await queue.submit({ ...act, pipelineId, expected }, { ...origin, isRetaken: job.isRetaken });
      }),
    );
    return [...page.keys()].flatMap((pipelineId, index): [string, Refusal][] => {
      const outcome = outcomes[index];
      if (outcome?.status !== 'rejected') return [];
      if (!(outcome.reason instanceof Refusal) || outcome.reason.code === 'UNAVAILABLE') throw outcome.reason;
      // A conflict means that version 0.1.0 already did this act, under the same key but with other expectations.
      return outcome.reason.code === 'IDEMPOTENCY_CONFLICT' ? [] : [[pipelineId, outcome.reason]];
    });
  }

  async function doNextPage(job: TakenJob): Promise<void> {
    const { succeeded, skipped = 0, refused, refusals, nextPage = 0 } = job.progress;
    const page = await readSelected(database, job.id, nextPage);
    const untouched = await actOnPage(job, expectations(job.request, page));
    const refusedNow = untouched
      .filter(([, refusal]) => !isAboutChange(refusal) && refusal.code !== 'NOT_FOUND')
      .map(([id, { code, message }]) => ({ pipelineId: publicId('pipeline', id), code, message }));
    const progress = {
      succeeded: succeeded + page.length - untouched.length,
      skipped: skipped + untouched.length - refusedNow.length,
      refused: refused + refusedNow.length,
      refusals: [...refusals, ...refusedNow].slice(0, MAX_REFUSALS_KEPT),
      nextPage: nextPage + 1,
    };
    const isDone = (await readSelected(database, job.id, progress.nextPage)).length === 0;
    await advanceJob(database, job, progress, { isDone });
  }

  const underWay = new Map<string, Promise<void>>();
  async function advance(job: TakenJob): Promise<void> {
    // After a failure, the job is taken again when its lease ends.
    await (lacksSelection(job) ? addSelection(database, job) : doNextPage(job)).catch((error) =>
      logFailure(logger, 'running a bulk job', error, { jobId: publicId('job', job.id) }),
    );
    underWay.delete(job.id);
    loop.runSoon();
  }

  const loop: Loop = new Loop(context, 'running bulk jobs', LOOK_MS, async () => {
    const job = underWay.size < MAX_JOBS_AT_ONCE && (await takeJob(database, [...underWay.keys()], clock.now()));
    if (!job) return;
    underWay.set(job.id, advance(job));
    loop.runSoon();
  });
  return { runSoon: () => loop.runSoon(), stop: () => loop.stop().then(() => Promise.all(underWay.values())) };
}
