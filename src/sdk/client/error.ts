import type { RefusalEnvelope } from '../../api/answers.ts';
import type { ErrorCode } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';

/** The service's codes, and `UNREACHABLE` where no answer came from it. */
export type ShiftlineErrorCode = ErrorCode | 'UNREACHABLE';

const TRANSIENT: ShiftlineErrorCode[] = ['OVERLOADED', 'INTERNAL', 'UNAVAILABLE', 'UNREACHABLE'];

interface Particulars extends ErrorOptions {
  details?: Json | undefined;
  requestId?: string | undefined;
  retryAfterMs?: number | undefined;
  isTransient?: boolean;
}

export class ShiftlineError extends Error {
  override readonly name = 'ShiftlineError';
  readonly details: Json;
  /** Finds the request in the service's log. */
  readonly requestId: string | undefined;
  readonly retryAfterMs: number | undefined;
  /** The same call may succeed later. It may also have taken effect already. */
  readonly isTransient: boolean;

  constructor(
    readonly code: ShiftlineErrorCode,
    message: string,
    particulars: Particulars = {},
  ) {
    super(message, particulars);
    this.details = particulars.details ?? null;
    this.requestId = particulars.requestId;
    this.retryAfterMs = particulars.retryAfterMs;
    this.isTransient = particulars.isTransient ?? TRANSIENT.includes(code);
  }
}

export function errorOf({ status, error }: RefusalEnvelope, retryAfterMs?: number): ShiftlineError {
  return new ShiftlineError(status, error.message, {
    details: error.details,
    requestId: error.requestId,
    retryAfterMs,
  });
}
