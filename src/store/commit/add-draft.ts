/** Turns a batch's decisions into the rows that its commit writes. */

import { stringifyJson } from '../../common/json/exact.ts';
import { merge } from '../../common/json/merge.ts';
import { printOnce } from '../../common/json/printed.ts';
import type { Draft } from '../../engine/draft.ts';
import type { Effect } from '../../engine/effects.ts';
import type { Pipeline } from '../../engine/model.ts';
import { originOf } from '../../engine/transitions/keys.ts';
import { wakeAt } from '../../engine/transitions/timers.ts';
import { isPinned, oldestSequenceNeeded } from '../../engine/working-set.ts';
import { type Batch, type Decision, isNewlyReleased } from '../../rules/batch.ts';
import { digest } from '../../rules/idempotency.ts';
import { pastListenerRow, signalAddress, signalRow, usedSignalRecord } from '../coordination/signals.ts';
import { addFileKeys, fileIdsIn } from '../files/files.ts';
import { retentionEnd } from '../housekeeping/retention.ts';
import { outboxRow } from '../outboxes/messages.ts';
import type { Snapshot, Versions } from '../pipelines/load.ts';
import { lookupKeys, newLastingKeys, withdrawnKeys } from '../pipelines/lookups.ts';
import { pipelineDetail, taskDetail, transactionDetail } from '../rows.ts';
import { noWrites, type Writes } from './index.ts';

/** `attempted` holds the pipelines to be written. From `sendAt` on, any replica may send the new messages. */
export function writesOf(batch: Batch<Snapshot>, sendAt: number) {
  const writes = noWrites();
  writes.idempotencyRecords = [...batch.idempotencyRecords.values()];
  writes.deliveredOutboxMessages = batch.deliveredOutboxMessages;
  for (const entry of batch.newOutboxMessages)
    writes.newOutboxMessages.push({ ...outboxRow(entry, batch.world.now), owner: null });
  for (const { key, signal } of batch.newSignals) {
    const row = signalRow(key, signal);
    writes.newSignals.push({ ...row, owner: null });
    for (const id of fileIdsIn(row.payload)) writes.keptFiles.push({ id, expiresAt: row.expiresAt });
  }
  const attempted = new Map<Decision<Snapshot>, Versions>();
  for (const decision of batch.decisions.values()) {
    const { draft, before, hasDependents } = decision;
    const isChanged = draft.pipeline !== before?.pipeline || draft.changedTasks.size + draft.effects.length > 0;
    if (isChanged || hasDependents) attempted.set(decision, addDraft(writes, decision, sendAt));
  }
  return { writes, attempted };
}

function addDraft(writes: Writes, decision: Decision<Snapshot>, sendAt: number): Versions {
  const { draft, before } = decision;
  const versions = nextVersions(draft, before);
  const fileKeys = new Set<string>();
  addPipeline(writes, decision, versions, fileKeys);
  addLookups(writes, draft, before?.pipeline);
  for (const task of draft.changedTasks.values()) {
    const { id, pipelineId, sequence, queueName, status, attempt, payload } = task;
    const row = {
      id,
      owner: pipelineId,
      pipelineId,
      version: versions.version,
      sequence,
      pinned: isPinned(task),
      queueName,
      status,
      attempt,
      sendAt: isNewlyReleased(draft, task) ? sendAt : null,
      leaseMs: null,
      dueAt: task.dueAt ?? null,
      releasedAt: task.releasedAt ?? null,
      payload: payload === draft.storedTasks.get(id)?.payload ? null : payload,
      detail: taskDetail(task),
    };
    addFileKeys(fileKeys, row.detail);
    (draft.storedTasks.has(id) ? writes.changedTasks : writes.newTasks).push(row);
  }
  const { id } = draft.pipeline;
  for (const key of fileKeys) writes.newLookups.push({ key, pipelineId: id, owner: id });
  addEffects(writes, draft);
  return versions;
}

function nextVersions(draft: Draft, before: Snapshot | undefined): Versions {
  const version = (before?.version ?? 0) + 1;
  const tasksFromSequence = oldestSequenceNeeded(draft.pipeline);
  const keepsOlderRows = before && (before.tasksFromSequence === tasksFromSequence || needsUnwrittenTask(draft));
  return { version, tasksFromSequence, tasksFromVersion: keepsOlderRows ? before.tasksFromVersion : version };
}

function needsUnwrittenTask(draft: Draft): boolean {
  const oldest = oldestSequenceNeeded(draft.pipeline);
  for (const task of draft.storedTasks.values()) {
    if (!draft.changedTasks.has(task.id) && (task.sequence >= oldest || isPinned(task))) return true;
  }
  return false;
}

function addPipeline(writes: Writes, decision: Decision<Snapshot>, versions: Versions, fileKeys: Set<string>): void {
  const { pipeline, plan } = decision.draft;
  const before = decision.before?.pipeline;
  const { id, planId, planName, state, phase, sequence, correlationId, params, results } = pipeline;
  const row = {
    id,
    version: versions.version,
    tasksFromVersion: versions.tasksFromVersion,
    tasksFromSequence: versions.tasksFromSequence,
    planId,
    planName,
    state,
    phase,
    sequence,
    correlationId,
    wakeAt: wakeAt(pipeline),
    enteredAt: pipeline.enteredAt,
    createdAt: pipeline.createdAt,
    updatedAt: pipeline.updatedAt,
    endedAt: pipeline.endedAt,
    purgeAt: retentionEnd(pipeline, plan),
    params: params === before?.params ? null : printOnce(params),
    results: results === before?.results ? null : printOnce(results),
    detail: pipelineDetail(pipeline),
    assumed: decision.isPlanAssumed,
  };
  for (const text of [row.params, row.results, row.detail]) addFileKeys(fileKeys, text);
  if (before) writes.changedPipelines.push(row);
  else writes.newPipelines.push(row as Writes['newPipelines'][number]);
}

function addLookups(writes: Writes, { pipeline, plan }: Draft, before: Pipeline | undefined): void {
  const [keys, oldKeys] = [lookupKeys(pipeline), before ? lookupKeys(before) : []];
  const row = (key: string) => ({ key, pipelineId: pipeline.id, owner: pipeline.id });
  for (const key of keys) if (!oldKeys.includes(key)) writes.newLookups.push(row(key));
  for (const key of oldKeys) if (!keys.includes(key)) writes.oldLookups.push(row(key));
  for (const key of newLastingKeys(pipeline, plan, before)) writes.newLookups.push(row(key));
  for (const key of withdrawnKeys(pipeline, before)) writes.oldLookups.push(row(key));
}

function addEffects(writes: Writes, { effects, pipeline, now }: Draft): void {
  const { id: pipelineId, id: owner } = pipeline;
  // The parts of one statement cannot see each other's rows, so a permit that is asked for and returned in the same
  // commit could not be deleted. It is left out instead.
  let asked: Map<string, Extract<Effect, { kind: 'permitAsked' }>> | undefined;
  for (const effect of effects) {
    switch (effect.kind) {
      case 'transaction': {
        const { id, sequence, createdAt } = effect.transaction;
        const detail = transactionDetail(effect.transaction);
        writes.transactions.push({ id, owner, pipelineId, sequence, createdAt, detail });
        break;
      }
      case 'journal': {
        const { id, pipelineId: _, ...detail } = effect.entry;
        writes.journal.push({ id, owner, pipelineId, detail: stringifyJson(detail) });
        break;
      }
      case 'outbox':
        writes.newOutboxMessages.push(merge(outboxRow(effect, now), { senderId: pipelineId, owner }));
        break;
      case 'signalUsed':
        writes.usedSignals.push({ id: effect.id, owner });
        writes.idempotencyRecords.push({ ...usedSignalRecord(effect.id, now), subjectId: pipelineId, owner });
        break;
      case 'keyLeft': {
        const row = pastListenerRow(signalAddress(effect.name, effect.key), originOf(pipeline), now);
        writes.pastListeners.push({ ...row, owner });
        break;
      }
      case 'permitAsked':
        asked = (asked ?? new Map()).set(effect.id, effect);
        break;
      case 'permitReturned':
        if (asked?.delete(effect.id)) break;
        if (effect.used) writes.usedPermits.push({ id: effect.id, owner, expiresAt: now + (effect.limit.perMs ?? 0) });
        else writes.returnedPermits.push({ id: effect.id, owner });
        break;
      default:
        effect satisfies never;
    }
  }
  for (const { id, taskId, limit } of asked?.values() ?? []) {
    const terms = { key: digest(limit.key), max: limit.max, perMs: limit.perMs ?? null };
    writes.newPermits.push({ id, owner, pipelineId, taskId, ...terms, granted: false, expiresAt: null });
  }
}
