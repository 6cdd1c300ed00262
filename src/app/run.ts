import { RUN_WAIT } from '../api/routes/integrations.ts';
import { Refusal } from '../common/errors.ts';
import { publicId } from '../common/ids.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Init, Origin } from '../rules/commands.ts';
import type { Runtime } from '../runtime/types.ts';
import type { Database } from '../store/database/index.ts';
import { requireMayRead } from './access.ts';
import type { FormReader, UseCases } from './call.ts';
import { restedFor } from './rested.ts';
import { redactorFor } from './reveal.ts';
import { runOutcome } from './run-outcome.ts';
import { submit } from './submit.ts';
import { Uploads } from './uploads.ts';

export function runUseCases(runtime: Runtime, database: Database) {
  async function startWithForm(init: Init & { plan: { name: string } }, origin: Origin, readForm: FormReader) {
    // Before any file is read. A deprecated plan may still answer a repeat.
    const [plan] = await runtime.plans.resolve([init.plan]);
    if (plan instanceof Refusal) throw plan;
    const repeatedAs = init.correlationId
      ? ['correlation', init.plan.name, init.correlationId]
      : origin.idempotencyKey !== undefined && ['idempotency', origin.actor.name, origin.idempotencyKey];
    const uploads = new Uploads(database, repeatedAs || undefined);
    try {
      return await submit(runtime, { ...init, params: await readForm(uploads) }, origin);
    } catch (error) {
      await uploads.giveUp();
      throw error;
    }
  }

  return {
    async runPlan({ id: planName, body, query, origin, connection }) {
      const rested = restedFor(runtime, query.wait ?? RUN_WAIT, connection);
      const init = { op: 'init', plan: { name: planName }, correlationId: query.correlationId } as const;
      const answer =
        'readForm' in body
          ? await startWithForm(init, origin, body.readForm)
          : await submit(runtime, { ...init, params: await body.readJson() }, origin);
      // A repeated correlationId may name a pipeline that someone else started, with other permissions.
      requireMayRead(origin.actor, answer.pipeline as Pipeline);
      const pipeline = await rested(answer.pipeline as Pipeline);
      return {
        pipelineId: publicId('pipeline', pipeline.id),
        outcome: runOutcome(pipeline, redactorFor(query, pipeline)),
      };
    },
  } satisfies Partial<UseCases>;
}
