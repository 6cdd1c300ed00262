import { setTimeout as delay } from 'node:timers/promises';
import { NIL } from 'uuid';
import { readAct } from '../api/acts.ts';
import { requireUuid } from '../api/fields.ts';
import { parseDuration } from '../common/duration.ts';
import { publicId } from '../common/ids.ts';
import { stringifyJson } from '../common/json.ts';
import { MARKED_WITHIN_MS } from '../delivery/relay.ts';
import type { RequestKey } from '../rules/idempotency.ts';
import { overview, planStats } from '../runtime/insight/overview.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { timeline } from '../runtime/insight/timeline.ts';
import { explain } from '../runtime/insight/why.ts';
import { claimIdempotencyKey, findIdempotencyRecords } from '../store/coordination/idempotency.ts';
import { purgePipelines } from '../store/housekeeping/purge.ts';
import { resendTasks } from '../store/outboxes/resend.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import { requestKeyOf, type UseCases } from './call.ts';
import { laterRedactor } from './reveal.ts';

function timeOf(since: string | undefined, now: number): number {
  if (since === undefined) return 0;
  const agoMs = parseDuration(since);
  return agoMs === undefined ? Date.parse(since) : now - agoMs;
}

export function insightUseCases(sources: Sources) {
  const { database, runtime, logger } = sources;

  /** The key is taken only once the work is done, as work that was cut short is safe to do again. */
  async function once<Result>(
    requestKey: RequestKey | undefined,
    work: () => Promise<Result>,
  ): Promise<Result | undefined> {
    if (!requestKey) return work();
    const isRepeat = (await findIdempotencyRecords(database, [requestKey.key])).size > 0;
    const result = isRepeat ? undefined : await work();
    await claimIdempotencyKey(database, requestKey, NIL);
    return result;
  }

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

    async resendTasks(call) {
      const { queueName, since, dryRun = false, reason } = call.body;
      const actor = call.origin.actor.name;
      const until = database.now();
      const request = { queueName, since: timeOf(since, until), until, dryRun, actor, reason };
      const count = await once(requestKeyOf(call, 'resendTasks'), async () => {
        // A message that was lost a moment after it was published does not count as sent yet.
        if (sources.broker) await delay(MARKED_WITHIN_MS);
        return resendTasks(database, request);
      });
      return stringifyJson({ count: count ?? 0, dryRun });
    },

    async purgePipeline(call) {
      const uuid = requireUuid('pipeline', call.id);
      const id = publicId('pipeline', uuid);
      await once(requestKeyOf(call, 'purgePipeline'), async () => {
        const { reason } = call.body;
        const refusal = (await purgePipelines(database, [uuid], () => readAct(call.body).expected ?? {})).get(uuid);
        if (refusal) throw refusal;
        // Its own history is gone, so the log is the record.
        logger.info('Pipeline purged', { pipelineId: id, actor: call.origin.actor.name, reason });
      });
      return stringifyJson({ id, purged: true });
    },
  } satisfies Partial<UseCases>;
}
