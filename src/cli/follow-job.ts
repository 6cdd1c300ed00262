import { setTimeout as sleep } from 'node:timers/promises';
import type { JobAnswer } from '../api/acts.ts';
import { counted } from '../common/words.ts';
import type { Client } from '../sdk/client/index.ts';
import { EXIT, withOptionNames } from './terminal/exit.ts';
import { type Format, report, showProgress, tell } from './terminal/output.ts';

const LOOK_MS = 200;
const LOG_EVERY_MS = 5000;
const STILL_COUNTING = 'The pipelines in hand at the stop are still acted on. "shiftline jobs" has the final counts.';

/** Follows a job to its end, and reports it. It is stopped once `interrupted` fires. */
export async function followJob(client: Client, started: JobAnswer, format: Format, interrupted?: AbortSignal) {
  let job = started;
  let loggedAt = performance.now();
  const id = String(job.id);
  while (job.status === 'running') {
    const progress = `${job.succeeded + job.skipped + job.refused} of ${job.matched} done, ${job.refused} refused`;
    if (process.stderr.isTTY) showProgress(progress);
    else if (performance.now() - loggedAt > LOG_EVERY_MS) {
      loggedAt = performance.now();
      await tell([progress]);
    }
    await sleep(LOOK_MS);
    // The job outlives a restart of the service, so that is worth waiting for.
    const next = interrupted?.aborted ? client.stopJob(id) : client.getJob(id, { retryFor: '30s' });
    job = await next.catch(async (error) => {
      await tell([`The job may still be running. Follow it with: shiftline jobs ${id}`]);
      throw error;
    });
  }
  await report(format, job, jobLines(job));
  if (job.status === 'stopped') process.exitCode = interrupted?.aborted ? EXIT.interrupted : EXIT.unfinished;
  else if (job.refused > 0) process.exitCode = EXIT.failed;
}

export function jobLines({ id, op, status, matched, succeeded, skipped, refused, refusals }: JobAnswer): string[] {
  return [
    `${id} (${op}) is ${status}: ${succeeded} succeeded and ${refused} refused, of ${counted(matched, 'pipeline')}.`,
    ...(skipped > 0 ? [`${skipped} had changed since the count, and ${skipped === 1 ? 'was' : 'were'} skipped.`] : []),
    ...(status === 'stopped' ? [STILL_COUNTING] : []),
    ...refusals.map(({ pipelineId, code, message }) => `  ${pipelineId} ${code}: ${withOptionNames(message)}`),
    ...(refused > refusals.length ? [`  and ${refused - refusals.length} more`] : []),
  ];
}
