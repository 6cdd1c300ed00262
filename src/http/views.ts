/** From the service's values to what users see. No view of a pipeline's data can be had without its veil. */

import type { Page, PipelineSummary, PlanAnswer, TaskAnswer, TransactionAnswer } from '../api/answers.ts';
import { isoTime } from '../common/duration.ts';
import { publicId } from '../common/ids.ts';
import { stringifyJson } from '../common/json.ts';
import { stringifyWithData } from '../common/printed.ts';
import type { Pipeline, Task, Transaction } from '../engine/model.ts';
import { type Veil, veilOf } from '../engine/secrets/veil.ts';
import type { Finding } from '../plan/check/index.ts';
import type { PlanRow } from '../store/queries/plans.ts';
import { parseStored } from '../store/rows.ts';

export function withDefinition(objectText: string, definitionText: string): string {
  return `${objectText.slice(0, -1)},"planDefinition":${definitionText}}`;
}

export function pipelineText(pipeline: Pipeline, veil: Veil = veilOf(pipeline)): string {
  return stringifyWithData({
    id: publicId('pipeline', pipeline.id),
    planId: publicId('plan', pipeline.planId),
    planName: pipeline.planName,
    currentStatus: pipeline.state,
    phase: pipeline.phase,
    sequence: pipeline.sequence,
    params: veil.params(pipeline.params),
    results: veil.results(pipeline.results),
    output: pipeline.output === undefined ? null : veil.output(pipeline.output),
    error: veil.failure(pipeline.problem ?? pipeline.error ?? null),
    correlationId: pipeline.correlationId,
    parentId: pipeline.parent ? publicId('pipeline', pipeline.parent.pipelineId) : null,
    createdAt: isoTime(pipeline.createdAt),
    updatedAt: isoTime(pipeline.updatedAt),
  } satisfies PipelineSummary);
}

export function taskText(task: Task, veil: Veil): string {
  return stringifyJson({
    id: publicId('task', task.id),
    pipelineId: publicId('pipeline', task.pipelineId),
    name: task.name,
    queueName: task.queueName,
    addressName: task.addressName,
    status: task.status,
    attempt: task.attempt,
    sequence: task.sequence,
    result: task.result === undefined ? null : veil.result(task.name, task.result),
    error: veil.failure(task.error ?? null),
    heldBy: task.heldBy ?? null,
    dueAt: task.dueAt === undefined ? null : isoTime(task.dueAt),
    childId: task.child?.pipelineId ? publicId('pipeline', task.child.pipelineId) : null,
    createdAt: isoTime(task.createdAt),
    updatedAt: isoTime(task.updatedAt),
  } satisfies TaskAnswer);
}

export function transactionText(transaction: Transaction, veil: Veil): string {
  return stringifyJson({
    id: publicId('transaction', transaction.id),
    pipelineId: publicId('pipeline', transaction.pipelineId),
    sequence: transaction.sequence,
    fromState: transaction.fromState,
    toState: transaction.toState,
    params: veil.params(transaction.params),
    cause: transaction.cause,
    actor: transaction.actor,
    createdAt: isoTime(transaction.createdAt),
  } satisfies TransactionAnswer);
}

export function planText(plan: PlanRow, warnings?: Finding[]): string {
  const fields: Omit<PlanAnswer, 'planDefinition'> = {
    id: publicId('plan', plan.id),
    name: plan.name,
    version: plan.version,
    description: parseStored(plan.description),
    isDeprecated: plan.isDeprecated,
    createdAt: isoTime(plan.createdAt),
  };
  return withDefinition(stringifyJson({ ...fields, warnings }), plan.definition);
}

export function pageText<Item>(page: Page<Item>, itemText: (item: Item) => string): string {
  return `{"items":[${page.items.map((item) => itemText(item)).join()}],"nextCursor":${JSON.stringify(page.nextCursor)}}`;
}
