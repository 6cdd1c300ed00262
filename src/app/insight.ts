import { requireUuid } from '../api/fields.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { within } from '../common/time/within.ts';
import { overview, planStats } from '../runtime/insight/overview.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { timeline } from '../runtime/insight/timeline.ts';
import { explain } from '../runtime/insight/why.ts';
import { requireWritable, whyReadOnly } from '../store/database/index.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import type { UseCases } from './call.ts';
import { laterRedactor } from './views.ts';

const PROBE_TIMEOUT_MS = 3000;
const NO_ANSWER = 'The database does not answer.';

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
  let probe: Promise<{ problem?: string }> | undefined;
  async function check() {
    const outcome = await requireWritable(database).then(
      () => ({}),
      (error) => ({ problem: whyReadOnly(error) ?? NO_ANSWER }),
    );
    probe = undefined;
    return outcome;
  }

  // Commands are accepted while the broker is down, so only the database decides.
  return async () => {
    probe ??= check();
    const { problem } = (await within(PROBE_TIMEOUT_MS, probe)) ?? { problem: NO_ANSWER };
    const health = { database: problem ? 'down' : 'up', broker: broker ? (broker.isUp ? 'up' : 'down') : 'none' };
    if (problem) throw new Refusal('UNAVAILABLE', problem, health);
    return JSON.stringify(health);
  };
}
