/** What a consumer tells the service about a task, in the form of a batch's commands. */
import type { Message } from '../../api/answers.ts';
import { INDETERMINATE } from '../../common/model/errors.ts';
import { isShift, isTaskFailure, type ShiftData } from './handler.ts';

const MAX_ERROR_LENGTH = 10_000;

type AttemptId = Pick<Message, 'taskId' | 'attempt'>;
interface FailureReport extends AttemptId {
  op: 'fail';
  error: { message: string; code?: string | undefined; category?: string | undefined; details?: unknown };
  retryable: boolean;
}
/** It holds the handler's data unchecked. `encodeJson` later refuses whatever is not JSON. */
export type Report =
  | (AttemptId & { op: 'complete'; result: unknown })
  | (AttemptId & ShiftData & { op: 'shift'; pipelineId: string; toState: string })
  | FailureReport;

export function successReport({ taskId, attempt, pipelineId }: Message, outcome: unknown): Report {
  if (!isShift(outcome)) return { op: 'complete', taskId, attempt, result: outcome };
  const { params, result } = outcome.data;
  return { op: 'shift', taskId, attempt, pipelineId, toState: outcome.toState, params, result };
}

export function failureReport({ taskId, attempt }: AttemptId, thrown: unknown): FailureReport {
  const { message, code } = Object(thrown);
  const error = {
    message: (typeof message === 'string' && message ? message : describe(thrown)).slice(0, MAX_ERROR_LENGTH),
    code: typeof code === 'string' ? code : undefined,
  };
  if (!isTaskFailure(thrown)) return { op: 'fail', taskId, attempt, error, retryable: true };
  const { category, details, retryable } = thrown;
  return { op: 'fail', taskId, attempt, error: { ...error, category, details }, retryable };
}

/** What to send when the service refuses a report. Running the handler again would only repeat its work. */
export function refusalReport(about: AttemptId | Report, refusal: { code: string; message: string }): FailureReport {
  const report = failureReport(about, refusal);
  // If a success was refused, the handler's work is done all the same, and may have to be undone.
  const mayHaveRun = 'op' in about && (about.op !== 'fail' || about.error.category === INDETERMINATE);
  return { ...report, error: { ...report.error, category: mayHaveRun ? INDETERMINATE : undefined }, retryable: false };
}

function describe(thrown: unknown): string {
  const isPlainObject = typeof thrown === 'object' && thrown !== null && !('stack' in thrown);
  return isPlainObject ? 'The handler threw an object that has no message.' : String(thrown);
}
