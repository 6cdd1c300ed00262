/** Reaching the service, and naming its plans and pipelines. */
import { uuidOf } from '../common/ids.ts';
import type { Phase } from '../common/statuses.ts';
import { didYouMean, quote } from '../common/suggest.ts';
import { type Client, createClient, type Plan, ShiftlineError } from '../sdk/client/index.ts';
import { UsageError } from './terminal/exit.ts';
import type { Format } from './terminal/output.ts';

export interface ServiceOptions extends Format {
  url?: string;
  key?: string;
}

export interface FilterOptions {
  plan?: string;
  state?: string;
  phase?: Phase;
  correlationId?: string;
  param?: Record<string, string>;
  awaitingPerson?: boolean;
  parent?: string;
  since?: string;
  before?: string;
}

/** A person would rather hear soon that the service is down. */
const RETRY_FOR = '1s';

export function connect({ url, key }: ServiceOptions, timeout?: string): Client {
  try {
    return createClient({ url, apiKey: key, retryFor: RETRY_FOR, timeout });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

export const isPlanId = (text: string) => uuidOf('plan', text) !== undefined;

export const planFields = (plan: string | undefined) =>
  plan !== undefined && isPlanId(plan) ? { planId: plan } : { planName: plan };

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
    parentId,
    createdAfter: since,
    createdBefore: before,
  };
}

/** For each name, the version that an init would start; where all are deprecated, the last. */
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

/** By id, or by name. A mistyped name is refused, where a filter would just match nothing. */
export async function findPlan(client: Client, nameOrId: string): Promise<Plan> {
  if (isPlanId(nameOrId)) return client.getPlan(nameOrId);
  const [plan] = await currentPlans(client, nameOrId);
  if (plan) return plan;
  const names = (await currentPlans(client)).map(({ name }) => name);
  throw new ShiftlineError('NOT_FOUND', `There is no plan named ${quote(nameOrId)}.${didYouMean(nameOrId, names)}`);
}
