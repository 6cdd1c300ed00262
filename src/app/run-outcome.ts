import type { PendingAnswer } from '../api/routes/integrations.ts';
import { API_PREFIX } from '../api/routes.ts';
import { HTTP_STATUS_BY_CODE, Refusal } from '../common/errors.ts';
import type { Failure } from '../common/fields.ts';
import { publicId } from '../common/ids.ts';
import { own, stringifyJson } from '../common/json.ts';
import { hasEnded } from '../common/statuses.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Redactor } from '../redaction/redactor.ts';

const HTTP_STATUS_BY_CATEGORY = { invalid: 422, not_found: 404, conflict: 409, forbidden: 403 };

/** The answer to a run that failed or was cancelled: the pipeline's own error. */
export class PipelineFailed extends Refusal {
  readonly httpStatus: number;
  readonly particulars: Pick<Failure, 'code' | 'category'> & { pipelineId: string };

  constructor({ id, phase, error = { message: `The pipeline has ${phase}.` } }: Pipeline, redactor: Redactor) {
    const { message, code, category, details } = redactor.failure(error);
    super('PIPELINE_FAILED', message, details);
    this.httpStatus = own(HTTP_STATUS_BY_CATEGORY, error.category ?? '') ?? HTTP_STATUS_BY_CODE.PIPELINE_FAILED;
    this.particulars = { code, category, pipelineId: publicId('pipeline', id) };
  }
}

/** What the caller of a plan is told, over HTTP and MCP alike: its output as JSON text, or where to look later. */
export function runOutcome(pipeline: Pipeline, redactor: Redactor): string | PendingAnswer {
  if (pipeline.phase === 'completed') return stringifyJson(redactor.output(pipeline.output ?? null));
  if (hasEnded(pipeline.phase)) throw new PipelineFailed(pipeline, redactor);
  const pipelineId = publicId('pipeline', pipeline.id);
  return { pipelineId, statusUrl: `${API_PREFIX}/pipeline/${pipelineId}`, phase: pipeline.phase };
}
