/**
 * Changed copies of the two values that every command replaces several times. Naming each field gives all copies one
 * hidden class and one allocation, where a spread grows its copy key by key. The compiler keeps the lists whole.
 */
import type { Pipeline, Task } from './model.ts';

export function changedPipeline(pipeline: Pipeline, changes: Partial<Pipeline>): Pipeline {
  const copy = {
    id: pipeline.id,
    planId: pipeline.planId,
    planName: pipeline.planName,
    state: pipeline.state,
    phase: pipeline.phase,
    sequence: pipeline.sequence,
    params: pipeline.params,
    results: pipeline.results,
    correlationId: pipeline.correlationId,
    createdAt: pipeline.createdAt,
    updatedAt: pipeline.updatedAt,
    endedAt: pipeline.endedAt,
    enteredAt: pipeline.enteredAt,
    output: pipeline.output,
    error: pipeline.error,
    problem: pipeline.problem,
    initiator: pipeline.initiator,
    idempotencyKey: pipeline.idempotencyKey,
    parent: pipeline.parent,
    deadlineAt: pipeline.deadlineAt,
    pausedAt: pipeline.pausedAt,
    visit: pipeline.visit,
    entered: pipeline.entered,
    visits: pipeline.visits,
    resultSequences: pipeline.resultSequences,
    round: pipeline.round,
    dataBytes: pipeline.dataBytes,
    signals: pipeline.signals,
    fanOuts: pipeline.fanOuts,
    undoTop: pipeline.undoTop,
    reversible: pipeline.reversible,
    ending: pipeline.ending,
    secrets: pipeline.secrets,
    trace: pipeline.trace,
  } satisfies Record<keyof Pipeline, unknown>;
  return Object.assign(copy, changes);
}

export function changedTask(task: Task, changes: Partial<Task>): Task {
  const copy = {
    id: task.id,
    pipelineId: task.pipelineId,
    name: task.name,
    queueName: task.queueName,
    addressName: task.addressName,
    status: task.status,
    attempt: task.attempt,
    sequence: task.sequence,
    role: task.role,
    createdAt: task.createdAt,
    updatedAt: task.updatedAt,
    payload: task.payload,
    policy: task.policy,
    optional: task.optional,
    heldBy: task.heldBy,
    dueAt: task.dueAt,
    releasedAt: task.releasedAt,
    startedAt: task.startedAt,
    claimId: task.claimId,
    permits: task.permits,
    forgivenAttempts: task.forgivenAttempts,
    unhandledSince: task.unhandledSince,
    awaitsPerson: task.awaitsPerson,
    interrupted: task.interrupted,
    outcomeUnknown: task.outcomeUnknown,
    unreported: task.unreported,
    voided: task.voided,
    succeeded: task.succeeded,
    result: task.result,
    echoes: task.echoes,
    error: task.error,
    shiftedTo: task.shiftedTo,
    element: task.element,
    child: task.child,
    childSecrets: task.childSecrets,
    undo: task.undo,
    reportedParts: task.reportedParts,
    trace: task.trace,
  } satisfies Record<keyof Task, unknown>;
  return Object.assign(copy, changes);
}
