import type { RefusalEnvelope } from '../../api/answers.ts';
import type { Json } from '../../common/json/exact.ts';
import type { ErrorCode } from '../../common/model/errors.ts';
import type { Failure } from '../../common/model/fields.ts';

/** The service's codes, `UNREACHABLE` if it gave no answer, and `STILL_RUNNING` if a run outlasts its wait. */
export type ShiftlineErrorCode = ErrorCode | 'UNREACHABLE' | 'STILL_RUNNING';

const TRANSIENT: ShiftlineErrorCode[] = ['OVERLOADED', 'INTERNAL', 'UNAVAILABLE', 'UNREACHABLE'];

type ErrorFields = Partial<Omit<ShiftlineError, 'name' | 'code' | 'message' | 'stack'>>;

/** What a failed call rejects with. */
export class ShiftlineError extends Error {
  override readonly name = 'ShiftlineError';
  readonly details: Json;
  /** Finds the request in the service's log. */
  readonly requestId: string | undefined;
  readonly retryAfterMs: number | undefined;
  /** The same call may succeed later. It may also have taken effect already. */
  readonly isTransient: boolean;
  /** With `PIPELINE_FAILED` and `STILL_RUNNING`. */
  readonly pipelineId: string | undefined;
  /** With `PIPELINE_FAILED`: the pipeline's error. */
  readonly failure: Failure | undefined;

  constructor(
    readonly code: ShiftlineErrorCode,
    message: string,
    fields: ErrorFields = {},
  ) {
    super(message, fields);
    this.details = fields.details ?? null;
    this.pipelineId = fields.pipelineId;
    this.failure = fields.failure;
    this.requestId = fields.requestId;
    this.retryAfterMs = fields.retryAfterMs;
    this.isTransient = fields.isTransient ?? TRANSIENT.includes(code);
  }
}

export function errorOf({ status, error }: RefusalEnvelope, retryAfterMs?: number): ShiftlineError {
  const { requestId, pipelineId, ...rest } = error;
  const { message, details } = rest;
  const failure = status === 'PIPELINE_FAILED' ? rest : undefined;
  return new ShiftlineError(status, message, { details, requestId, retryAfterMs, pipelineId, failure });
}
