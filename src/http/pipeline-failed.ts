import { HTTP_STATUS_BY_CODE, Refusal } from '../common/errors.ts';
import type { Failure } from '../common/fields.ts';
import { publicId } from '../common/ids.ts';
import { own } from '../common/json.ts';
import type { Pipeline } from '../engine/model.ts';
import type { Redactor } from '../engine/secrets/redactor.ts';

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
