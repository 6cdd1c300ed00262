import type { RefusalEnvelope } from '../../api/answers.ts';
import type { ErrorCode } from '../../common/errors.ts';
import type { Failure } from '../../common/fields.ts';
import type { Json } from '../../common/json.ts';

/** The service's codes, `UNREACHABLE` where no answer came from it, and `STILL_RUNNING` for a run that outlasts its wait. */
export type ShiftlineErrorCode = ErrorCode | 'UNREACHABLE' | 'STILL_RUNNING';

const TRANSIENT: ShiftlineErrorCode[] = ['OVERLOADED', 'INTERNAL', 'UNAVAILABLE', 'UNREACHABLE'];

interface Particulars {
  cause?: unknown;
  details?: Json | undefined;
  requestId?: string | undefined;
  retryAfterMs?: number | undefined;
  isTransient?: boolean;
  pipelineId?: string | undefined;
  failure?: Failure | undefined;
}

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
    particulars: Particulars = {},
  ) {
    super(message, particulars);
    this.details = particulars.details ?? null;
    this.pipelineId = particulars.pipelineId;
    this.failure = particulars.failure;
    this.requestId = particulars.requestId;
    this.retryAfterMs = particulars.retryAfterMs;
    this.isTransient = particulars.isTransient ?? TRANSIENT.includes(code);
  }
}

export function errorOf({ status, error }: RefusalEnvelope, retryAfterMs?: number): ShiftlineError {
  const { requestId, pipelineId, ...rest } = error;
  const failure = status === 'PIPELINE_FAILED' ? rest : undefined;
  return new ShiftlineError(status, error.message, {
    details: error.details,
    requestId,
    retryAfterMs,
    pipelineId,
    failure,
  });
}
