import { sql } from 'drizzle-orm';
import { requireUuid } from '../api/fields.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { within } from '../common/time/within.ts';
import { overview, planStats } from '../runtime/insight/overview.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { timeline } from '../runtime/insight/timeline.ts';
import { explain } from '../runtime/insight/why.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import type { UseCases } from './call.ts';
import { laterRedactor } from './views.ts';

const PROBE_TIMEOUT_MS = 3000;

export function insightUseCases(sources: Sources) {
  const { database, runtime } = sources;

  return {
    async explainPipeline({ id, query, origin }) {
      const pipeline = await requireOutline(database, id);
      return stringifyJson(await explain(sources, pipeline, laterRedactor(query, database, pipeline), origin.actor));
    },

    async listTimeline({ id, query }) {
      const pipeline = await requireOutline(database, id);
      return stringifyJson(await timeline(database, pipeline, laterRedactor(query, database, pipeline), query));
    },

    async getPlanStats(call) {
      const plan = await runtime.plans.get(requireUuid('plan', call.id));
      return stringifyJson(await planStats(database, plan));
    },

    getOverview: async () => stringifyJson(await overview(sources)),
  } satisfies Partial<UseCases>;
}

export function readinessCheck({ database, broker }: Sources) {
  // Anyone may call this without credentials, so concurrent callers share one query and cannot use up the connections.
  let probe: Promise<boolean> | undefined;
  async function answers(): Promise<boolean> {
    const rows = await database.query(sql`select 1`).catch(() => undefined);
    probe = undefined;
    return rows !== undefined;
  }

  // Commands are accepted while the broker is down, so only the database decides.
  return async () => {
    probe ??= answers();
    const isUp = await within(PROBE_TIMEOUT_MS, probe);
    const health = { database: isUp ? 'up' : 'down', broker: broker ? (broker.isUp ? 'up' : 'down') : 'none' };
    if (!isUp) throw new Refusal('UNAVAILABLE', 'The database does not answer.', health);
    return JSON.stringify(health);
  };
}
