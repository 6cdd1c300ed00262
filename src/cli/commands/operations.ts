/** The operator's commands. An act applies to one pipeline, or as a bulk job to all that match a filter. */

import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BulkBody, JobAnswer } from '../../api/acts.ts';
import { quote } from '../../common/text/suggest.ts';
import { counted } from '../../common/text/words.ts';
import type { Client, Plan } from '../../sdk/client/index.ts';
import {
  connect,
  type FilterOptions,
  filterOf,
  findPlan,
  isPlanId,
  reportPipeline,
  type ServiceOptions,
} from '../client.ts';
import { EXIT, UsageError, withOptionNames } from '../exit.ts';
import { type Format, printTable, printToStderr, report, showProgress, withProgress } from '../output.ts';

const POLL_MS = 200;
const LOG_EVERY_MS = 5000;
const STILL_COUNTING = 'The pipelines in hand at the stop are still acted on. "shiftline jobs" has the final counts.';

interface ActOptions extends ServiceOptions, FilterOptions {
  reason?: string;
  dryRun?: boolean;
  yes?: boolean;
  expect?: number;
}

type ActIn<Body> = Body extends unknown ? Omit<Body, 'filter' | 'dryRun' | 'selectionId'> : never;
type Act = ActIn<BulkBody>;

/** `goal` is added to the sentence that says what will be done, such as " to version 3". */
export async function act(
  given: Act | { op: 'force'; toState: string; skip?: boolean },
  id: string | undefined,
  options: ActOptions,
  goal = '',
) {
  assertOneTarget(id, options);
  // Counting the pipelines that match a filter can take far longer than the default timeout.
  const client = connect(options, id === undefined ? '1h' : undefined);
  const what = { ...given, reason: options.reason } as Act;
  if (id === undefined) await actOnMany(client, what, options, goal);
  else if (options.dryRun) await tryOnOne(client, what, id, options, goal);
  else await actOnOne(client, what, id, options);
}

function assertOneTarget(id: string | undefined, options: ActOptions): void {
  const hasFilter = Object.values(filterOf(options)).some((value) => value !== undefined);
  if (id === undefined && !hasFilter) throw new UsageError("Give a pipeline's id, or a filter such as --plan NAME.");
  if (id !== undefined && hasFilter) throw new UsageError("Give a pipeline's id or a filter, and not both.");
  if (hasFilter && options.expect !== undefined) throw new UsageError("--expect needs a pipeline's id.");
}

async function actOnOne(client: Client, { op, ...body }: Act, id: string, options: ActOptions): Promise<void> {
  const answer = await client[`${op}Pipeline`](id, { ...body, expectedSequence: options.expect } as never);
  if ('purged' in answer) await report(options, answer, [`${answer.id} is purged`]);
  else await reportPipeline(options, answer);
}

async function tryOnOne(client: Client, what: Act, id: string, options: ActOptions, goal: string): Promise<void> {
  const { phase } = await client.getPipeline(id);
  const sequence = options.expect;
  const filter = sequence === undefined ? { pipelineIds: [id] } : { pipelines: [{ id, sequence }] };
  const count = await client.startJob({ ...what, filter, dryRun: true });
  // Only a migration has a dry run of its own, which throws if the migration would be refused.
  if (what.op === 'migrate')
    await client.migratePipeline(id, { planId: what.planId, stateMap: what.stateMap, dryRun: true });
  if (count.matched === 0) process.exitCode = EXIT.failed;
  const verb = count.matched === 0 ? 'Would not' : 'Would';
  await report(options, count, [`${verb} ${what.op} ${id}, which is ${phase}${goal && `,${goal}`}.`]);
}

/** The details that a person must know before agreeing to the act. */
function caveatsOf(what: Act): string {
  if (what.op === 'force') return ` to ${quote(what.toState)}${what.skip ? ', skipping its steps' : ''}`;
  if (what.op === 'cancel' && what.undo === false) return ' without undoing their work';
  if (what.op === 'retry' && what.rerun) return ', with tasks that may have run already';
  return what.op === 'purge' ? ' for good' : '';
}

async function actOnMany(client: Client, what: Act, options: ActOptions, goal: string): Promise<void> {
  const filter = filterOf(options);
  const terms = Object.entries(filter).flatMap(([name, value]) => (value ? `${name} ${JSON.stringify(value)}` : []));
  const intention = (count: number) =>
    `${what.op} ${counted(count, 'pipeline')}${goal}${caveatsOf(what)} (${terms.join(', ')}) at ${client.url}`;

  const count = await client.startJob({ ...what, filter, dryRun: true });
  if (count.matched === 0 && options.plan !== undefined) await findPlan(client, options.plan);
  if (options.dryRun || count.matched === 0) {
    await report(options, count, [`${options.dryRun ? 'Would' : 'Nothing to do: would'} ${intention(count.matched)}.`]);
    return;
  }
  if (!options.yes) await confirm(intention(count.matched));
  const interrupted = new AbortController();
  process.on('SIGINT', () => interrupted.abort());
  const job = await client.startJob({ ...what, filter, selectionId: count.selectionId });
  await followJob(client, job, options, interrupted.signal);
}

interface MigrateOptions extends ActOptions {
  to?: string;
  map?: Record<string, string>;
}

export async function migrate(id: string | undefined, options: MigrateOptions): Promise<void> {
  assertOneTarget(id, options);
  const target = await targetOf(connect(options), id, options);
  const goal = ` to version ${target.version} of ${quote(target.name)}`;
  await act({ op: 'migrate', planId: target.id, stateMap: options.map }, id, options, goal);
}

async function targetOf(client: Client, id: string | undefined, { to, plan }: MigrateOptions): Promise<Plan> {
  if (to !== undefined && isPlanId(to)) return client.getPlan(to);
  if (to !== undefined && !/^\d+$/.test(to)) throw new UsageError("--to takes a version's number, or its id.");
  const source = id === undefined ? plan : (await client.getPipeline(id)).planName;
  if (source === undefined) throw new UsageError("Name the plan with --plan, or give --to a version's id.");
  const name = isPlanId(source) ? (await client.getPlan(source)).name : source;
  const newest = await findPlan(client, name);
  if (to === undefined) return newest;
  for await (const version of client.listPlans({ name })) if (version.version === Number(to)) return version;
  throw new Error(`The plan ${quote(name)} has no version ${to}.`);
}

export async function jobs(id: string | undefined, options: ServiceOptions & { stop?: boolean }): Promise<void> {
  const client = connect(options);
  if (options.stop) {
    if (id === undefined) throw new UsageError("--stop needs a job's id.");
    const job = await client.stopJob(id);
    await report(options, job, jobLines(job));
    return;
  }
  if (id !== undefined) return followJob(client, await client.getJob(id), options);
  await printTable(options, client.listJobs(), {
    ID: (job) => job.id,
    ACT: (job) => job.op,
    STATUS: (job) => job.status,
    MATCHED: (job) => job.matched,
    SUCCEEDED: (job) => job.succeeded,
    SKIPPED: (job) => job.skipped,
    REFUSED: (job) => job.refused,
    STARTED: (job) => job.createdAt,
    BY: (job) => job.actor,
    REASON: (job) => job.reason,
  });
}

/** Follows a job to its end, and reports it. If `interrupted` aborts, the job is stopped. */
async function followJob(client: Client, started: JobAnswer, format: Format, interrupted?: AbortSignal) {
  let job = started;
  let loggedAt = performance.now();
  const id = String(job.id);
  while (job.status === 'running') {
    const progress = `${job.succeeded + job.skipped + job.refused} of ${job.matched} done, ${job.refused} refused`;
    if (process.stderr.isTTY) showProgress(progress);
    else if (performance.now() - loggedAt > LOG_EVERY_MS) {
      loggedAt = performance.now();
      await printToStderr([progress]);
    }
    await sleep(POLL_MS);
    // A job survives a restart of the service, so keep trying for as long as a restart may take.
    const next = interrupted?.aborted ? client.stopJob(id) : client.getJob(id, { retryFor: '30s' });
    job = await next.catch(async (error) => {
      await printToStderr([`The job may still be running. Follow it with: shiftline jobs ${id}`]);
      throw error;
    });
  }
  await report(format, job, jobLines(job));
  if (job.status === 'stopped') process.exitCode = interrupted?.aborted ? EXIT.interrupted : EXIT.unfinished;
  else if (job.refused > 0) process.exitCode = EXIT.failed;
}

function jobLines({ id, op, status, matched, succeeded, skipped, refused, refusals }: JobAnswer): string[] {
  return [
    `${id} (${op}) is ${status}: ${succeeded} succeeded and ${refused} refused, of ${counted(matched, 'pipeline')}.`,
    ...(skipped > 0 ? [`${skipped} had changed since the count, and ${skipped === 1 ? 'was' : 'were'} skipped.`] : []),
    ...(status === 'stopped' ? [STILL_COUNTING] : []),
    ...refusals.map(({ pipelineId, code, message }) => `  ${pipelineId} ${code}: ${withOptionNames(message)}`),
    ...(refused > refusals.length ? [`  and ${refused - refusals.length} more`] : []),
  ];
}

interface ResendOptions extends ServiceOptions {
  since?: string;
  reason?: string;
  dryRun?: boolean;
  yes?: boolean;
}

export async function resend(queueName: string, options: ResendOptions): Promise<void> {
  const { since, reason, dryRun, yes } = options;
  const client = connect(options, '1h');
  const messages = (count: number) => `${counted(count, 'message')} to the queue ${quote(queueName)}`;
  async function resendIfAgreed() {
    if (!dryRun && !yes) {
      const { count } = await client.resendTasks({ queueName, since, dryRun: true });
      // Stop here, or a task that is released in the meantime would be resent without confirmation.
      if (count === 0) return { count, dryRun: false };
      await confirm(`resend ${messages(count)}; any that the broker still has will arrive twice`);
    }
    return withProgress('Resending', client.resendTasks({ queueName, since, reason, dryRun }));
  }
  const answer = await resendIfAgreed();
  await report(options, answer, [`${dryRun ? 'Would resend' : 'Resent'} ${messages(answer.count)}.`]);
}

/** Throws unless a person agrees. A script has no terminal, and must pass `--yes`. */
export async function confirm(intention: string): Promise<void> {
  if (!process.stdin.isTTY) throw new UsageError(`This would ${intention}. Nothing was done: add --yes to go ahead.`);
  await printToStderr([`This will ${intention}.`]);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.once('close', () => resolve(''));
    terminal.question('Go ahead? [y/N] ', resolve);
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('Nothing was done.');
}
