import type { Json } from '../json/exact.ts';
import { type IdKind, publicId } from './ids.ts';

export const HTTP_STATUS_BY_CODE = {
  BAD_REQUEST: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  INVALID_TRANSITION: 409,
  PARAM_CONFLICT: 409,
  STALE_TASK: 409,
  WRONG_PHASE: 409,
  PLAN_DEPRECATED: 409,
  IDEMPOTENCY_CONFLICT: 409,
  TOO_LARGE: 413,
  INVALID_PLAN: 422,
  INVALID_PARAMS: 422,
  EXPRESSION_FAILED: 422,
  OVERLOADED: 429,
  INTERNAL: 500,
  /** A pipeline whose error has a category answers with that category's status instead. */
  PIPELINE_FAILED: 502,
  UNAVAILABLE: 503,
} as const;

export type ErrorCode = keyof typeof HTTP_STATUS_BY_CODE;

/** The code of a failure report from a consumer that lacks the task's handler. */
export const UNKNOWN_ADDRESS = 'UNKNOWN_ADDRESS';

/** The code of a task that has ended its consumer's process too often. */
export const CONSUMER_CRASHED = 'CONSUMER_CRASHED';

/** The code of a task whose reply meets its action's `failWhen`. */
export const REJECTED = 'REJECTED';

/** The code of an attempt whose answer is no JSON, or is not in its action's format. */
export const UNREADABLE_REPLY = 'UNREADABLE_REPLY';

/** An expected error, such as a bad request. Its message and details are meant for the caller, and safe to show. */
export class Refusal extends Error {
  override readonly name = 'Refusal';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: Json = null,
  ) {
    super(message);
  }
}

export function notFound(kind: IdKind, uuid: string): Refusal {
  return new Refusal('NOT_FOUND', `There is no ${kind} ${publicId(kind, uuid)}.`);
}

/** The category of a failure whose work may have succeeded anyway. Its attempt is treated as never reported. */
export const INDETERMINATE = 'indeterminate';
