/** Turns a batch's decisions into the rows that its commit writes. */

import type { JsonObject } from '../../common/json/exact.ts';
import { stringifyJson } from '../../common/json/exact.ts';
import { merge } from '../../common/json/merge.ts';
import { TimeSlice } from '../../common/time/time-slice.ts';
import { changedTask } from '../../engine/copies.ts';
import type { Draft } from '../../engine/draft.ts';
import type { Effect } from '../../engine/effects.ts';
import type { TaskMessage } from '../../engine/message.ts';
import type { Pipeline } from '../../engine/model.ts';
import { isQueueTask, type Task } from '../../engine/model.ts';
import { wakeAt } from '../../engine/transitions/timers.ts';
import { Unread } from '../../engine/unread.ts';
import { isPinned } from '../../engine/working-set.ts';
import { type Batch, type Decision, isNewlyReleased } from '../../rules/batch.ts';
import { digest } from '../../rules/idempotency.ts';
import { pastListenerRow, signalAddress, signalRow, usedSignalRecord } from '../coordination/signals.ts';
import { blanking, type Known, writeDetail } from '../data/details.ts';
import { DataWriter } from '../data/writer.ts';
import { addFileKeys, fileIdsIn } from '../files/files.ts';
import { retentionEnd } from '../housekeeping/retention.ts';
import { outboxRow } from '../outboxes/messages.ts';
import type { Snapshot } from '../pipelines/load.ts';
import { lookupKeys, newLastingKeys, withdrawnKeys } from '../pipelines/lookups.ts';
import { MAX_PAYLOAD_READ_AT_ONCE, TASK_FIELDS, TRANSACTION_FIELDS, unreadPayload } from '../rows.ts';
import { noWrites, type Writes } from './index.ts';

/** A pipeline and its changed tasks as they would be loaded after the commit. */
export type Written = Known & Pick<Snapshot, 'largestTask'> & { tasks: Task[] };

const TASK_COLUMNS = blanking<Task>('id', 'pipelineId', 'sequence', 'queueName', 'status', 'attempt', 'payload');

/** `attempted` holds the pipelines to be written. From `sendAt` on, any replica may send the new messages. */
export async function writesOf(batch: Batch<Snapshot>, sendAt: number) {
  const slice = new TimeSlice();
  const writes = noWrites();
  writes.idempotencyRecords = [...batch.idempotencyRecords.values()];
  writes.deliveredOutboxMessages = batch.deliveredOutboxMessages;
  for (const entry of batch.newOutboxMessages)
    writes.newOutboxMessages.push({ ...outboxRow(entry, batch.world.now), owner: null });
  for (const { key, signal, bytes } of batch.signals.added) {
    const row = signalRow(key, signal);
    writes.newSignals.push(row);
    writes.signalKeys.push({ address: row.address, sentBytes: bytes, expiresAt: row.expiresAt });
    for (const id of fileIdsIn(row.payload)) writes.keptFiles.push({ id, expiresAt: row.expiresAt });
  }
  const attempted = new Map<Decision<Snapshot>, Written>();
  for (const decision of batch.decisions.values()) {
    const { draft, before, hasDependents } = decision;
    const isChanged = draft.pipeline !== before?.pipeline || draft.changedTasks.size + draft.effects.length > 0;
    if (!isChanged && !hasDependents) continue;
    const rows = beginDraft(writes, decision);
    for (const task of draft.changedTasks.values()) {
      addTask(rows, task, sendAt);
      if (slice.isOver) await slice.next();
    }
    attempted.set(decision, finishDraft(rows));
    if (slice.isOver) await slice.next();
  }
  for (const row of writes.extendedSignals) row.usedIds = writes.usedSignals.map(({ id }) => id).join();
  return { writes, attempted };
}

/** A draft whose rows are being added. */
interface DraftRows {
  writes: Writes;
  draft: Draft;
  writer: DataWriter;
  fileKeys: Set<string>;
  written: Written;
}

function beginDraft(writes: Writes, decision: Decision<Snapshot>): DraftRows {
  const { draft, before } = decision;
  const version = (before?.version ?? 0) + 1;
  const writer = new DataWriter(draft, before?.pipeline, version);
  const fileKeys = new Set<string>();
  const { detailFrom, referencedBytes, detail } = addPipeline(writes, writer, decision, version);
  addFileKeys(fileKeys, detail);
  addLookups(writes, draft, before?.pipeline);
  const written = { pipeline: draft.pipeline, version, detailFrom, referencedBytes, tasks: [], largestTask: 0 };
  return { writes, draft, writer, fileKeys, written };
}

function finishDraft({ writes, draft, writer, fileKeys, written }: DraftRows): Written {
  addEffects(writes, writer, draft);
  const { id } = draft.pipeline;
  for (const row of writer.rows) {
    addFileKeys(fileKeys, row.value);
    writes.data.push(row);
  }
  for (const key of fileKeys) writes.newLookups.push({ key, pipelineId: id });
  return written;
}

function addPipeline(writes: Writes, writer: DataWriter, decision: Decision<Snapshot>, version: number) {
  const { pipeline, plan } = decision.draft;
  const { id, planId, planName, state, phase, sequence, revision, correlationId } = pipeline;
  const { detailFrom, referencedBytes, detail } = writeDetail(writer, pipeline, version, decision.before);
  const row = {
    id,
    version,
    planId,
    planName,
    state,
    phase,
    sequence,
    correlationId,
    wakeAt: wakeAt(pipeline),
    leasedUntil: null,
    setAside: pipeline.setAside ? stringifyJson(pipeline.setAside) : null,
    enteredAt: pipeline.enteredAt,
    createdAt: pipeline.createdAt,
    updatedAt: pipeline.updatedAt,
    endedAt: pipeline.endedAt,
    purgeAt: retentionEnd(pipeline, plan),
    revision,
    detailFrom,
    referencedBytes,
    detail,
    assumed: decision.isPlanAssumed,
  };
  (decision.before ? writes.changedPipelines : writes.newPipelines).push(row);
  return row;
}

function addTask({ writes, draft, writer, fileKeys, written }: DraftRows, task: Task, sendAt: number): void {
  const { id, pipelineId, sequence, queueName, status, attempt } = task;
  const stored = draft.storedTasks.get(id);
  const detail = writer.printDetail(changedTask(task, TASK_COLUMNS), TASK_FIELDS);
  const payload =
    task.payload === null || task.payload === stored?.payload
      ? undefined
      : isQueueTask(task)
        ? writer.printMessage(task.payload as TaskMessage)
        : writer.printChildParams(task.payload as JsonObject);
  // A message that is not in memory is left to the relay's next look at the outbox.
  const firstSendAt = task.payload instanceof Unread ? draft.now : sendAt;
  const row = {
    id,
    owner: pipelineId,
    pipelineId,
    sequence,
    pinned: isPinned(task),
    queueName,
    status,
    attempt,
    sendAt: isNewlyReleased(draft, task) ? firstSendAt : null,
    leaseMs: null,
    dueAt: task.dueAt ?? null,
    leasedUntil: null,
    planName: draft.pipeline.planName,
    releasedAt: task.releasedAt ?? null,
    payload: payload?.text ?? null,
    payloadReferencedBytes: payload?.referencedBytes ?? 0,
    referencedBytes: detail.referencedBytes,
    detail: detail.text,
  };
  (stored ? writes.changedTasks : writes.newTasks).push(row);

  const payloadBytes = payload ? payload.text.length + payload.referencedBytes : 0;
  const isKept = payloadBytes <= MAX_PAYLOAD_READ_AT_ONCE;
  const columns = { id, pipelineId, sequence, queueName, status, attempt };
  written.tasks.push(
    isKept && detail.referencedBytes === 0
      ? task
      : { ...detail.record, ...columns, payload: isKept ? task.payload : unreadPayload(id, payloadBytes) },
  );
  written.largestTask = Math.max(written.largestTask, detail.text.length + (isKept ? payloadBytes : 0));
  addFileKeys(fileKeys, detail.text);
}

function addLookups(writes: Writes, { pipeline, plan }: Draft, before: Pipeline | undefined): void {
  const [keys, oldKeys] = [lookupKeys(pipeline), before ? lookupKeys(before) : []];
  const row = (key: string) => ({ key, pipelineId: pipeline.id, owner: pipeline.id });
  for (const key of keys) if (!oldKeys.includes(key)) writes.newLookups.push(row(key));
  for (const key of oldKeys) if (!keys.includes(key)) writes.oldLookups.push(row(key));
  for (const key of newLastingKeys(pipeline, plan, before)) writes.newLookups.push(row(key));
  for (const key of withdrawnKeys(pipeline, before)) writes.oldLookups.push(row(key));
}

function addEffects(writes: Writes, writer: DataWriter, { effects, pipeline, now }: Draft): void {
  const { id: pipelineId, id: owner } = pipeline;
  // The parts of one statement cannot see each other's rows, so a permit that is asked for and returned in the same
  // commit could not be deleted. It is left out instead.
  let asked: Map<string, Extract<Effect, { kind: 'permitAsked' }>> | undefined;
  for (const effect of effects) {
    switch (effect.kind) {
      case 'transaction': {
        const { id, pipelineId: _, sequence, createdAt, ...detail } = effect.transaction;
        const { text, referencedBytes } = writer.printDetail(detail, TRANSACTION_FIELDS);
        writes.transactions.push({ id, pipelineId, sequence, createdAt, referencedBytes, detail: text });
        break;
      }
      case 'data':
        // The writer has made its rows.
        break;
      case 'journal': {
        const { id, pipelineId: _, ...detail } = effect.entry;
        writes.journal.push({ id, pipelineId, detail: stringifyJson(detail) });
        break;
      }
      case 'outbox':
        writes.newOutboxMessages.push(
          merge(outboxRow(effect, now, pipeline.planName), { senderId: pipelineId, owner }),
        );
        break;
      case 'signalUsed':
        writes.usedSignals.push({ id: effect.id, owner });
        writes.idempotencyRecords.push({ ...usedSignalRecord(effect.id, now), subjectId: pipelineId, owner });
        break;
      case 'signalsExtended':
        writes.extendedSignals.push({ ...effect, address: signalAddress(effect.name, effect.key), owner });
        break;
      case 'keyLeft': {
        const row = pastListenerRow(signalAddress(effect.name, effect.key), pipeline, now);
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
    writes.newPermits.push({ id, pipelineId, taskId, ...terms, granted: false, expiresAt: null });
  }
}
