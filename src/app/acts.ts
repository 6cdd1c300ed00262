/** An operator's commands. Those over many pipelines are in jobs.ts. */

import { setTimeout as delay } from 'node:timers/promises';
import { NIL } from 'uuid';
import { readAct } from '../api/acts.ts';
import { requireUuid } from '../api/fields.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { Refusal } from '../common/model/errors.ts';
import { publicId } from '../common/model/ids.ts';
import { didYouMean, quote } from '../common/text/suggest.ts';
import { parseDuration } from '../common/time/duration.ts';
import { MARKED_WITHIN_MS } from '../delivery/relay.ts';
import type { Act } from '../engine/operator/act.ts';
import type { StateMap } from '../engine/operator/migrate.ts';
import type { CompiledPlan } from '../plan/compile.ts';
import { dryRun } from '../rehearsal/dry-run.ts';
import type { RequestKey } from '../rules/idempotency.ts';
import { unknownPlan } from '../rules/plans.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { claimIdempotencyKey, findIdempotencyRecords } from '../store/coordination/idempotency.ts';
import { purgePipelines } from '../store/housekeeping/purge.ts';
import { resendTasks } from '../store/outboxes/resend.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import type { PlanCatalog } from '../store/plans/catalog.ts';
import { type Call, requestKeyOf, type UseCases } from './call.ts';
import type { Reads } from './reads.ts';
import { fullPipelineText, submit } from './submit.ts';

export function actUseCases({ runtime, database, broker, logger }: Sources, reads: Reads) {
  async function perform(call: Call, act: Act): Promise<string> {
    const { pipeline } = await submit(runtime, { ...act, pipelineId: requireUuid('pipeline', call.id) }, call);
    return fullPipelineText(runtime, pipeline);
  }

  /** Skips the work for a repeated request. The key is stored afterwards, as interrupted work is safe to repeat. */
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
    cancelPipeline: (call) => perform(call, { ...readAct(call.body), op: 'cancel' }),
    pausePipeline: (call) => perform(call, { ...readAct(call.body), op: 'pause' }),
    resumePipeline: (call) => perform(call, { ...readAct(call.body), op: 'resume' }),
    retryPipeline: (call) => perform(call, { ...readAct(call.body), op: 'retry' }),
    forcePipeline: (call) => perform(call, { ...readAct(call.body), op: 'force' }),

    async migratePipeline(call) {
      const { dryRun: isDryRun, ...body } = readAct(call.body);
      const readPlanName = async () => (await requireOutline(database, call.id)).planName;
      const target = await migrationTarget(runtime.plans, body.planId, readPlanName);
      const act = { ...body, op: 'migrate' as const, planId: target.id };
      if (!isDryRun) return perform(call, act);
      const command = { ...act, pipelineId: requireUuid('pipeline', call.id) };
      return reads.answer('page', call.connection, async () =>
        fullPipelineText(runtime, await dryRun(database, runtime.plans, command, call.origin.actor)),
      );
    },

    async resendTasks(call) {
      const { queueName, since, dryRun = false, reason } = call.body;
      const actor = call.origin.actor.name;
      const until = database.now();
      const request = { queueName, since: timeOf(since, until), until, dryRun, actor, reason };
      const count = await once(requestKeyOf(call, 'resendTasks'), async () => {
        // Only tasks that are marked as sent are resent, so wait until those that were just published have been marked.
        if (broker) await delay(MARKED_WITHIN_MS);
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
        // The pipeline's history is deleted too, so the log is the only record of who purged it.
        logger.info('Pipeline purged', { pipelineId: id, actor: call.origin.actor.name, reason });
      });
      return stringifyJson({ id, purged: true });
    },
  } satisfies Partial<UseCases>;
}

function timeOf(since: string | undefined, now: number): number {
  if (since === undefined) return 0;
  const agoMs = parseDuration(since);
  return agoMs === undefined ? Date.parse(since) : now - agoMs;
}

/** The version that was asked for, or else the plan's newest that is not deprecated. */
export async function migrationTarget(
  plans: PlanCatalog,
  planId: string | undefined,
  readPlanName: () => Promise<string>,
): Promise<CompiledPlan> {
  const ref = planId === undefined ? { name: await readPlanName() } : { id: requireUuid('plan', planId) };
  const [resolved = unknownPlan(ref)] = await plans.resolve([ref]);
  if (resolved instanceof Refusal) throw resolved;
  if (!resolved.refusal) return plans.get(resolved.id);
  const message =
    planId === undefined
      ? `Every version of ${quote(resolved.name)} is deprecated. Register one to migrate to.`
      : 'That version is deprecated. Migrate to a live one.';
  throw new Refusal('PLAN_DEPRECATED', message);
}

/** Refuses a mistyped state once, before any work, rather than for each of many pipelines. */
export function assertStateMapFits({ states }: CompiledPlan, stateMap: StateMap = {}): void {
  for (const [from, to] of Object.entries(stateMap)) {
    if (states.has(to)) continue;
    const message = `stateMap leads ${quote(from)} to ${quote(to)}, which the new version lacks.`;
    throw new Refusal('BAD_REQUEST', message + didYouMean(to, states.keys()));
  }
}
