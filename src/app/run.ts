/** A plan as one call: it starts a pipeline, waits for it, and answers with its output or its error. */

import { type PendingAnswer, RUN_WAIT } from '../api/routes/integrations.ts';
import { API_PREFIX } from '../api/routes.ts';
import { own, stringifyJson } from '../common/json/exact.ts';
import { HTTP_STATUS_BY_CODE, Refusal } from '../common/model/errors.ts';
import type { Failure } from '../common/model/fields.ts';
import { publicId } from '../common/model/ids.ts';
import { hasEnded } from '../common/model/statuses.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Redactor } from '../redaction/redactor.ts';
import type { Init } from '../rules/commands.ts';
import type { Sources } from '../runtime/insight/sources.ts';
import { requireMayRead } from './access.ts';
import type { Call, FormReader, UseCases } from './call.ts';
import { Uploads } from './files.ts';
import { submit, waitAfterStart, waiterFor } from './submit.ts';
import { redactorFor } from './views.ts';

export function runUseCases({ runtime, database }: Sources) {
  async function startWithForm(init: Init & { plan: { name: string } }, call: Call, readForm: FormReader) {
    const { origin } = call;
    // Refuse an unknown plan before storing any file. A deprecated one passes, as the request may be a repeat.
    const [plan] = await runtime.plans.resolve([init.plan]);
    if (plan instanceof Refusal) throw plan;
    const requestIdentity = init.correlationId
      ? ['correlation', init.plan.name, init.correlationId]
      : origin.idempotencyKey !== undefined && ['idempotency', origin.actor.name, origin.idempotencyKey];
    const uploads = new Uploads(database, requestIdentity || undefined);
    try {
      return await submit(runtime, { ...init, params: await readForm(uploads) }, call);
    } catch (error) {
      await uploads.discard();
      throw error;
    }
  }

  return {
    async runPlan(call) {
      const { id: planName, body, query, origin, connection } = call;
      const waitFor = waiterFor(runtime, query.wait ?? RUN_WAIT, connection);
      const init = { op: 'init', plan: { name: planName }, correlationId: query.correlationId } as const;
      const answer =
        'readForm' in body
          ? await startWithForm(init, call, body.readForm)
          : await submit(runtime, { ...init, params: await body.readJson() }, call);
      // A repeated correlationId may name a pipeline that someone else started, with other permissions.
      requireMayRead(origin.actor, answer.pipeline as Pipeline);
      const pipeline = await waitAfterStart(waitFor, answer.pipeline as Pipeline, connection);
      return {
        pipelineId: publicId('pipeline', pipeline.id),
        outcome: runOutcome(pipeline, redactorFor(query, pipeline)),
      };
    },
  } satisfies Partial<UseCases>;
}

const HTTP_STATUS_BY_CATEGORY = { invalid: 422, not_found: 404, conflict: 409, forbidden: 403 };

/** The answer to a run that failed or was cancelled: the pipeline's own error. */
export class PipelineFailed extends Refusal {
  readonly httpStatus: number;
  readonly errorFields: Pick<Failure, 'code' | 'category'> & { pipelineId: string };

  constructor({ id, phase, error = { message: `The pipeline has ${phase}.` } }: Pipeline, redactor: Redactor) {
    const { message, code, category, details } = redactor.failure(error);
    super('PIPELINE_FAILED', message, details);
    this.httpStatus = own(HTTP_STATUS_BY_CATEGORY, error.category ?? '') ?? HTTP_STATUS_BY_CODE.PIPELINE_FAILED;
    this.errorFields = { code, category, pipelineId: publicId('pipeline', id) };
  }
}

/** The answer for HTTP and MCP: the output as JSON text or, if the pipeline has not ended, where to ask later. */
export function runOutcome(pipeline: Pipeline, redactor: Redactor): string | PendingAnswer {
  if (pipeline.phase === 'completed') return stringifyJson(redactor.output(pipeline.output ?? null));
  if (hasEnded(pipeline.phase)) throw new PipelineFailed(pipeline, redactor);
  const pipelineId = publicId('pipeline', pipeline.id);
  return { pipelineId, statusUrl: `${API_PREFIX}/pipeline/${pipelineId}`, phase: pipeline.phase };
}
