/** Answers from services that know nothing of Shiftline. Each attempt's first answer counts, and no other. */

import type { Json } from '../../common/json/exact.ts';
import { REJECTED, type Refusal } from '../../common/model/errors.ts';
import type { Failure } from '../../common/model/fields.ts';
import { quote } from '../../common/text/suggest.ts';
import { sensitiveAt } from '../../plan/sensitive-paths.ts';
import type { Complete, ServiceAnswer } from '../commands.ts';
import type { Draft } from '../draft.ts';
import { guardHolds } from '../evaluate.ts';
import type { Task } from '../model.ts';
import { messageOf } from '../secrets/messages.ts';
import { hide } from '../secrets/paths.ts';
import { rememberSecretsIn } from '../secrets/taint.ts';
import { failLastAttempt } from './outcomes.ts';
import { complete, fail, heartbeat, isOpenAttempt, reportedAttempt } from './reports.ts';

const awaitsAnswer = (task: Task, attempt: number) =>
  isOpenAttempt(task, attempt) || task.unreported?.includes(attempt);

/** Attempts that share a correlation id cannot be told apart, so an answer goes to the one that is still wanted. */
function answeredAttempt(task: Task, given: number): number {
  if (given !== task.repeatsAttempt) return given;
  if (task.status === 'open') return task.attempt;
  return task.unreported?.find((attempt) => attempt >= given) ?? task.attempt;
}

export function answer(draft: Draft, task: Task, given: ServiceAnswer): Refusal | undefined {
  const { taskId, error, result, isPartial } = given;
  const attempt = answeredAttempt(task, given.attempt);
  if (!task.policy?.amqp || !awaitsAnswer(task, attempt)) return undefined;
  if (error) return fail(draft, withoutPartialResult(draft, task), { op: 'fail', taskId, attempt, error });
  if (!isPartial) {
    const value = result === undefined ? draft.read(task.result ?? null) : result;
    return completeUnlessRejected(draft, task, { op: 'complete', taskId, attempt, result: value });
  }
  if (result !== undefined && !task.succeeded) draft.updateTask(taskId, { result });
  return isOpenAttempt(task, attempt) ? heartbeat(draft, task, { op: 'heartbeat', taskId, attempt }) : undefined;
}

/** Throws if `failWhen` cannot be evaluated. A report by hand that gives no result is taken at its word. */
export function completeUnlessRejected(draft: Draft, task: Task, report: Complete): Refusal | undefined {
  const { taskId, result } = report;
  const error = result === undefined ? undefined : rejectionOf(draft, task, result);
  if (!error) return complete(draft, task, report);
  const attempt = reportedAttempt(task, report.attempt);
  const refusal = fail(draft, withoutPartialResult(draft, task), {
    op: 'fail',
    taskId,
    attempt,
    error,
    retryable: false,
  });
  // It came after a timeout, and the retry that waits would only ask again for what has been declined.
  if (task.status === 'held' && task.unreported?.includes(attempt)) failLastAttempt(draft, taskId, error, false);
  return refusal;
}

/** The task's error, if the reply meets its `failWhen`. */
export function rejectionOf(draft: Draft, task: Task, reply: Json): Failure | undefined {
  const { name, policy } = task;
  const failWhen = policy?.amqp?.failWhen;
  if (failWhen === undefined) return undefined;
  if (!guardHolds(draft, failWhen, { ...messageOf(draft, task)?.amqp?.locals, reply })) return undefined;
  const paths = { marks: sensitiveAt(draft.pipeline.secrets?.marks, 'results', name) };
  rememberSecretsIn(draft, reply, paths);
  const message = `The service rejected ${quote(name)}: its reply meets ${quote(failWhen)}.`;
  return { message, code: REJECTED, details: hide(reply, paths) };
}

function withoutPartialResult(draft: Draft, task: Task): Task {
  return task.succeeded || task.result === undefined ? task : draft.updateTask(task.id, { result: undefined });
}
