import { readAct } from '../api/acts.ts';
import { requireUuid } from '../api/fields.ts';
import type { Act } from '../engine/operator/act.ts';
import { dryRun } from '../rehearsal/dry-run.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Database } from '../store/database/index.ts';
import { requireOutline } from '../store/pipelines/read.ts';
import type { Call, UseCases } from './call.ts';
import { targetOf } from './migration.ts';
import { fullPipelineText, submit } from './submit.ts';

export function actUseCases(runtime: Runtime, database: Database) {
  async function perform({ id, origin }: Call, act: Act): Promise<string> {
    const { pipeline } = await submit(runtime, { ...act, pipelineId: requireUuid('pipeline', id) }, origin);
    return fullPipelineText(runtime, pipeline);
  }

  return {
    cancelPipeline: (call) => perform(call, { ...readAct(call.body), op: 'cancel' }),
    pausePipeline: (call) => perform(call, { ...readAct(call.body), op: 'pause' }),
    resumePipeline: (call) => perform(call, { ...readAct(call.body), op: 'resume' }),
    retryPipeline: (call) => perform(call, { ...readAct(call.body), op: 'retry' }),
    forcePipeline: (call) => perform(call, { ...readAct(call.body), op: 'force' }),

    async migratePipeline(call) {
      const { dryRun: isDryRun, ...body } = readAct(call.body);
      const target = await targetOf(
        runtime.plans,
        body.planId,
        async () => (await requireOutline(database, call.id)).planName,
      );
      const act = { ...body, op: 'migrate' as const, planId: target.id };
      if (!isDryRun) return perform(call, act);
      const command = { ...act, pipelineId: requireUuid('pipeline', call.id) };
      return fullPipelineText(runtime, await dryRun(database, runtime.plans, command, call.origin.actor));
    },
  } satisfies Partial<UseCases>;
}
