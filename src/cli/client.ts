/** What the commands that call the service have in common. */

import type { Failure } from '../common/model/fields.ts';
import { uuidOf } from '../common/model/ids.ts';
import type { Phase } from '../common/model/statuses.ts';
import { didYouMean, quote } from '../common/text/suggest.ts';
import { type Client, createClient, type PipelineSummary, type Plan, ShiftlineError } from '../sdk/client/index.ts';
import { UsageError } from './exit.ts';
import { type Format, report } from './output.ts';

export interface ServiceOptions extends Format {
  url?: string;
  key?: string;
}

/** Much shorter than the client's default, so that a person hears soon that the service is down. */
const RETRY_FOR = '1s';

export function connect({ url, key }: ServiceOptions, timeout?: string): Client {
  try {
    return createClient({ url, apiKey: key, retryFor: RETRY_FOR, timeout });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

export const isPlanId = (text: string) => uuidOf('plan', text) !== undefined;

/** A command names a plan by its name, or by the id of one version. */
export const planFields = (plan: string | undefined) =>
  plan !== undefined && isPlanId(plan) ? { planId: plan } : { planName: plan };

/** For each name, the version that an init would start, or the newest if all are deprecated. */
export async function currentPlans(client: Client, name?: string): Promise<Plan[]> {
  const byName = new Map<string, Plan>();
  for await (const plan of client.listPlans({ name })) {
    const kept = byName.get(plan.name);
    const isBetter =
      kept?.isDeprecated === plan.isDeprecated ? Number(plan.version) > Number(kept.version) : !plan.isDeprecated;
    if (!kept || isBetter) byName.set(plan.name, plan);
  }
  return [...byName.values()].sort((left, right) => (left.name < right.name ? -1 : 1));
}

/** Throws for an unknown plan. Commands also call it when a filter matches nothing, to point out a mistyped name. */
export async function findPlan(client: Client, nameOrId: string): Promise<Plan> {
  if (isPlanId(nameOrId)) return client.getPlan(nameOrId);
  const [plan] = await currentPlans(client, nameOrId);
  if (plan) return plan;
  const names = (await currentPlans(client)).map(({ name }) => name);
  throw new ShiftlineError('NOT_FOUND', `There is no plan named ${quote(nameOrId)}.${didYouMean(nameOrId, names)}`);
}

export interface FilterOptions {
  plan?: string;
  state?: string;
  phase?: Phase;
  correlationId?: string;
  param?: Record<string, string>;
  awaitingPerson?: boolean;
  overdue?: true;
  parent?: string;
  since?: string;
  before?: string;
}

export function filterOf(options: FilterOptions) {
  const { plan, state, phase, correlationId, param, parent: parentId, since, before } = options;
  const awaiting = options.awaitingPerson ? ('person' as const) : undefined;
  return {
    ...planFields(plan),
    state,
    phase,
    correlationId,
    param,
    awaiting,
    overdue: options.overdue,
    parentId,
    createdAfter: since,
    createdBefore: before,
  };
}

export const failureText = ({ code, message }: Failure) => (code ? `${code}: ${message}` : message);

/** The id comes first, so that a script can take it with `cut` or `read`. */
export function reportPipeline(format: Format, pipeline: PipelineSummary): Promise<boolean> {
  const { id, phase, currentStatus, error } = pipeline;
  return report(format, pipeline, [`${id} is ${phase} in ${currentStatus}${error ? ` (${failureText(error)})` : ''}`]);
}
