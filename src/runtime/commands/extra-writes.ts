/** What a batch writes beside its drafts, so that each request and outbox message takes effect once. */

import { Refusal } from '../../common/errors.ts';
import { merge } from '../../common/merge.ts';
import { newId } from '../../common/new-id.ts';
import { answerToRefused } from '../../engine/children.ts';
import type { World } from '../../engine/draft.ts';
import type { OutboxEntry, OutboxMessage } from '../../engine/effects.ts';
import type { Decision } from '../../store/commit/add-draft.ts';
import { noWrites } from '../../store/commit/index.ts';
import { outboxRow } from '../../store/outboxes/messages.ts';
import type { Answer } from '../types.ts';
import type { BatchItem, BatchReads } from './gather.ts';
import type { Job } from './job.ts';

/** One pipeline's part in a batch. */
export interface Slot extends Decision {
  /**
   * A row that must commit with the pipeline or not at all, such as an idempotency record, depends on its being
   * written.
   */
  hasDependents: boolean;
}

export function usedBefore(label: string): Refusal {
  const other = label === 'correlation id' ? ', or by another caller with sensitive params' : '';
  const message = `This ${label} was first used with another body${other}. Repeat that body, or use a new ${label}.`;
  return new Refusal('IDEMPOTENCY_CONFLICT', message);
}

export class ExtraWrites {
  /** Starts with the rows that belong to no draft. */
  readonly writes = noWrites();
  /** The outbox messages among those. */
  readonly outboxMessages: OutboxEntry[] = [];

  constructor(
    private readonly idempotencyRecords: BatchReads['idempotencyRecords'],
    private readonly world: World,
  ) {}

  /** Refuses a key that comes again with another body. */
  isRepeat({ idempotencyRecords }: BatchItem): boolean {
    let isRepeat = false;
    for (const { key, fingerprint, label } of idempotencyRecords) {
      const first = this.idempotencyRecords.get(key);
      if (first && first.fingerprint !== fingerprint) throw usedBefore(label);
      isRepeat ||= first !== undefined;
    }
    return isRepeat;
  }

  addIdempotencyRecords({ idempotencyRecords }: BatchItem, subjectId: string, slot: Slot | undefined): void {
    for (const { label: _, ...idempotencyRecord } of idempotencyRecords) {
      if (this.idempotencyRecords.has(idempotencyRecord.key)) continue;
      this.idempotencyRecords.set(idempotencyRecord.key, merge(idempotencyRecord, { subjectId }));
      this.writes.idempotencyRecords.push(merge(idempotencyRecord, { subjectId, owner: slot ? subjectId : null }));
      if (slot) slot.hasDependents = true;
    }
  }

  closeOutboxMessage(
    { command }: Job,
    outboxMessage: NonNullable<Job['outboxMessage']>,
    slot: Slot | undefined,
    outcome: Answer | Error,
  ) {
    // After a bug, or ahead of the outbox message that starts its pipeline, it stays and is delivered again.
    if (outcome instanceof Error && (!(outcome instanceof Refusal) || (!slot && outboxMessage.afterId))) return;
    this.writes.deliveredOutboxMessages.push({ id: outboxMessage.id, owner: slot?.draft.pipeline.id ?? null });
    if (slot) slot.hasDependents = true;
    const answer = outcome instanceof Refusal && answerToRefused(command as OutboxMessage, outcome);
    if (answer) this.post(answer);
  }

  post(outboxMessage: OutboxMessage): void {
    const posted = { id: newId(), outboxMessage };
    this.outboxMessages.push(posted);
    this.writes.newOutboxMessages.push({ ...outboxRow(posted, this.world.now), owner: null });
  }
}
