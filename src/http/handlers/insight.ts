import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'winston';
import { requireUuid } from '../../api/fields.ts';
import { parseDuration } from '../../common/duration.ts';
import { publicId } from '../../common/ids.ts';
import { stringifyJson } from '../../common/json.ts';
import { overview, planStats } from '../../runtime/insight/overview.ts';
import type { Sources } from '../../runtime/insight/sources.ts';
import { timeline } from '../../runtime/insight/timeline.ts';
import { explain } from '../../runtime/insight/why.ts';
import { MARKED_WITHIN_MS } from '../../runtime/relay.ts';
import { unknownPlan } from '../../store/plans/resolve.ts';
import { purgePipelines } from '../../store/purge.ts';
import { pipelineRequirer } from '../../store/queries/pipelines.ts';
import { resendTasks } from '../../store/resend.ts';
import type { Handlers } from '../call.ts';
import { laterVeil } from '../reveal.ts';

function timeOf(since: string | undefined): number {
  if (since === undefined) return 0;
  const agoMs = parseDuration(since);
  return agoMs === undefined ? Date.parse(since) : Date.now() - agoMs;
}

export function insightHandlers(sources: Sources, logger: Logger) {
  const { database, runtime } = sources;
  const requirePipeline = pipelineRequirer(database);

  return {
    async explainPipeline({ id, query, origin }) {
      const pipeline = await requirePipeline(id);
      return stringifyJson(await explain(sources, pipeline, laterVeil(query, database, pipeline), origin.actor));
    },

    async listTimeline({ id, query }) {
      const pipeline = await requirePipeline(id);
      return stringifyJson(await timeline(database, pipeline, laterVeil(query, database, pipeline), query));
    },

    async getPlanStats(call) {
      const id = requireUuid('plan', call.id);
      const plan = await runtime.plans.get(id);
      if (!plan) throw unknownPlan({ id });
      return stringifyJson(await planStats(database, plan));
    },

    getOverview: async () => stringifyJson(await overview(sources)),

    async resendTasks({ body: { queueName, since, dryRun = false, reason }, origin }) {
      const request = { queueName, since: timeOf(since), until: Date.now(), dryRun, actor: origin.actor.name, reason };
      // A message that was lost a moment after it was published does not count as sent yet.
      if (sources.broker) await delay(MARKED_WITHIN_MS);
      return stringifyJson({ count: await resendTasks(database, request), dryRun });
    },

    async purgePipeline(call) {
      const uuid = requireUuid('pipeline', call.id);
      const refusal = (await purgePipelines(database, [uuid])).get(uuid);
      if (refusal) throw refusal;
      const id = publicId('pipeline', uuid);
      // Its own history is gone, so the log is the record.
      logger.info('Pipeline purged', { pipelineId: id, actor: call.origin.actor.name, reason: call.body.reason });
      return stringifyJson({ id, purged: true });
    },
  } satisfies Partial<Handlers>;
}
