/** `pause`, `resume`, `cancel`, `retry`, `force`, `purge` and `migrate`: on one pipeline, or as a job over a filter. */
import type { BulkBody } from '../../api/acts.ts';
import { quote } from '../../common/suggest.ts';
import { counted } from '../../common/words.ts';
import type { Client } from '../../sdk/client/index.ts';
import { connect, type ServiceOptions } from '../connect.ts';
import { type FilterOptions, filterOf } from '../filter.ts';
import { findPlan } from '../find-plan.ts';
import { followJob } from '../follow-job.ts';
import { reportPipeline } from '../pipeline-text.ts';
import { confirm } from '../terminal/confirm.ts';
import { EXIT, UsageError } from '../terminal/exit.ts';
import { report } from '../terminal/output.ts';

export interface ActOptions extends ServiceOptions, FilterOptions {
  reason?: string;
  dryRun?: boolean;
  yes?: boolean;
  expect?: number;
}

type ActIn<Body> = Body extends unknown ? Omit<Body, 'filter' | 'dryRun' | 'selectionId'> : never;
type Act = ActIn<BulkBody>;

/** `goal` ends the sentence that tells what will be done. */
export async function act(
  given: Act | { op: 'force'; toState: string; skip?: boolean },
  id: string | undefined,
  options: ActOptions,
  goal = '',
) {
  assertOneTarget(id, options);
  // Counting millions takes longer than other calls.
  const client = connect(options, id === undefined ? '1h' : undefined);
  const what = { ...given, reason: options.reason } as Act;
  if (id === undefined) await actOnMany(client, what, options, goal);
  else if (options.dryRun) await tryOnOne(client, what, id, options, goal);
  else await actOnOne(client, what, id, options);
}

export function assertOneTarget(id: string | undefined, options: ActOptions): void {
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
  // Unlike the other acts, a migration can be tried out, and throws what would refuse it.
  if (what.op === 'migrate')
    await client.migratePipeline(id, { planId: what.planId, stateMap: what.stateMap, dryRun: true });
  if (count.matched === 0) process.exitCode = EXIT.failed;
  const verb = count.matched === 0 ? 'Would not' : 'Would';
  await report(options, count, [`${verb} ${what.op} ${id}, which is ${phase}${goal && `,${goal}`}.`]);
}

/** What a person must know of the act before agreeing to it. */
function mannerOf(what: Act): string {
  if (what.op === 'force') return ` to ${quote(what.toState)}${what.skip ? ', skipping its steps' : ''}`;
  if (what.op === 'cancel' && what.undo === false) return ' without undoing their work';
  if (what.op === 'retry' && what.rerun) return ', with tasks that may have run already';
  return what.op === 'purge' ? ' for good' : '';
}

async function actOnMany(client: Client, what: Act, options: ActOptions, goal: string): Promise<void> {
  const filter = filterOf(options);
  const terms = Object.entries(filter).flatMap(([name, value]) => (value ? `${name} ${JSON.stringify(value)}` : []));
  const intention = (count: number) =>
    `${what.op} ${counted(count, 'pipeline')}${goal}${mannerOf(what)} (${terms.join(', ')}) at ${client.url}`;

  const count = await client.startJob({ ...what, filter, dryRun: true });
  if (count.matched === 0 && options.plan !== undefined) await findPlan(client, options.plan);
  if (options.dryRun || count.matched === 0) {
    await report(options, count, [`${options.dryRun ? 'Would' : 'Nothing to do: would'} ${intention(count.matched)}.`]);
    return;
  }
  if (!options.yes) await confirm(intention(count.matched));
  const interrupted = new AbortController();
  process.on('SIGINT', () => interrupted.abort());
  await followJob(
    client,
    await client.startJob({ ...what, filter, selectionId: count.selectionId }),
    options,
    interrupted.signal,
  );
}
