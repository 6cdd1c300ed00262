/** A pipeline, its tasks and its history as users see them. No view of their data can be had without its redactor. */

import type { PipelineSummary, TaskAnswer, TransactionAnswer } from '../api/answers.ts';
import { stringifyJson } from '../common/json/exact.ts';
import { stringifyWithData } from '../common/json/printed.ts';
import { publicId } from '../common/model/ids.ts';
import { isoTime } from '../common/time/duration.ts';
import type { Transaction } from '../engine/history.ts';
import type { Pipeline, TaskWithOutcome } from '../engine/model.ts';
import { isLive } from '../engine/working-set.ts';
import { isForeign } from '../plan/amqp.ts';
import { type Redactor, redactorOf } from '../redaction/redactor.ts';

export function pipelineText(pipeline: Pipeline, redactor: Redactor = redactorOf(pipeline)): string {
  return stringifyWithData({
    id: publicId('pipeline', pipeline.id),
    planId: publicId('plan', pipeline.planId),
    planName: pipeline.planName,
    currentStatus: pipeline.state,
    phase: pipeline.phase,
    sequence: pipeline.sequence,
    params: redactor.params(pipeline.params),
    results: redactor.results(pipeline.results, 'current'),
    output: pipeline.parent
      ? redactor.searchedOutput(pipeline.output ?? null)
      : redactor.output(pipeline.output ?? null),
    error: redactor.failure(pipeline.setAside?.cause ?? pipeline.problem ?? pipeline.error ?? null),
    correlationId: pipeline.correlationId,
    parentId: pipeline.parent ? publicId('pipeline', pipeline.parent.pipelineId) : null,
    createdAt: isoTime(pipeline.createdAt),
    updatedAt: isoTime(pipeline.updatedAt),
  } satisfies PipelineSummary);
}

export function taskText(task: TaskWithOutcome, redactor: Redactor, more?: Pick<TaskAnswer, 'retryBy'>): string {
  const { format, exchange, routingKey } = task.policy?.amqp ?? {};
  return stringifyJson({
    id: publicId('task', task.id),
    pipelineId: publicId('pipeline', task.pipelineId),
    name: task.name,
    queueName: task.queueName,
    addressName: task.addressName,
    format: isForeign(format) ? format : undefined,
    exchange,
    // Only a task that is under way loses its key if that becomes sensitive later.
    routingKey: (isLive(task) && task.shownRoutingKey) || routingKey,
    status: task.status,
    attempt: task.attempt,
    sequence: task.sequence,
    result: task.result === undefined ? null : redactor.taskResult(task),
    error: redactor.failure(task.error ?? null),
    heldBy: task.heldBy ?? null,
    dueAt: task.dueAt === undefined ? null : isoTime(task.dueAt),
    childId: task.child?.pipelineId ? publicId('pipeline', task.child.pipelineId) : null,
    createdAt: isoTime(task.createdAt),
    updatedAt: isoTime(task.updatedAt),
    unfinishedRuns:
      task.status === 'open' ? task.runs?.flatMap(({ state }) => (state === 'ended' ? [] : state)) : undefined,
    retryBy: more?.retryBy,
  } satisfies TaskAnswer);
}

export function transactionText(transaction: Transaction, redactor: Redactor): string {
  return stringifyJson({
    id: publicId('transaction', transaction.id),
    pipelineId: publicId('pipeline', transaction.pipelineId),
    sequence: transaction.sequence,
    fromState: transaction.fromState,
    toState: transaction.toState,
    params: redactor.params(transaction.params),
    results: redactor.results(transaction.results ?? {}, transaction),
    cause: transaction.cause,
    actor: transaction.actor,
    createdAt: isoTime(transaction.createdAt),
  } satisfies TransactionAnswer);
}
