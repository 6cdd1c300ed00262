/** What a batch writes beside its drafts, so that each request and letter takes effect once. */

import { Refusal } from '../../common/errors.ts';
import { merge } from '../../common/merge.ts';
import { newId } from '../../common/new-id.ts';
import { answerToRefused } from '../../engine/children.ts';
import type { World } from '../../engine/draft.ts';
import type { Letter, PostedLetter } from '../../engine/effects.ts';
import type { Decision } from '../../store/commit/add-draft.ts';
import { noWrites } from '../../store/commit/index.ts';
import { letterRow } from '../../store/outboxes/letters.ts';
import type { Answer } from '../types.ts';
import type { Case, Facts } from './gather.ts';
import type { Job } from './job.ts';

/** One pipeline's part in a batch. */
export interface Slot extends Decision {
  /** A row that must commit with the pipeline or not at all, such as a receipt, depends on its being written. */
  hasDependents: boolean;
}

export function usedBefore(label: string): Refusal {
  const other = label === 'correlation id' ? ', or by another caller with sensitive params' : '';
  const message = `This ${label} was first used with another body${other}. Repeat that body, or use a new ${label}.`;
  return new Refusal('IDEMPOTENCY_CONFLICT', message);
}

export class Bookkeeping {
  /** Starts with the rows that belong to no draft. */
  readonly writes = noWrites();
  /** The letters among those. */
  readonly letters: PostedLetter[] = [];

  constructor(
    private readonly receipts: Facts['receipts'],
    private readonly world: World,
  ) {}

  /** Refuses a key that comes again with another body. */
  isRepeat({ receipts }: Case): boolean {
    let isRepeat = false;
    for (const { key, fingerprint, label } of receipts) {
      const first = this.receipts.get(key);
      if (first && first.fingerprint !== fingerprint) throw usedBefore(label);
      isRepeat ||= first !== undefined;
    }
    return isRepeat;
  }

  leaveReceipts({ receipts }: Case, subjectId: string, slot: Slot | undefined): void {
    for (const { label: _, ...receipt } of receipts) {
      if (this.receipts.has(receipt.key)) continue;
      this.receipts.set(receipt.key, merge(receipt, { subjectId }));
      this.writes.receipts.push(merge(receipt, { subjectId, owner: slot ? subjectId : null }));
      if (slot) slot.hasDependents = true;
    }
  }

  closeLetter({ command }: Job, letter: NonNullable<Job['letter']>, slot: Slot | undefined, outcome: Answer | Error) {
    // After a bug, or ahead of the letter that starts its pipeline, it stays and is delivered again.
    if (outcome instanceof Error && (!(outcome instanceof Refusal) || (!slot && letter.afterId))) return;
    this.writes.deliveredLetters.push({ id: letter.id, owner: slot?.draft.pipeline.id ?? null });
    if (slot) slot.hasDependents = true;
    const answer = outcome instanceof Refusal && answerToRefused(command as Letter, outcome);
    if (answer) this.post(answer);
  }

  post(letter: Letter): void {
    const posted = { id: newId(), letter };
    this.letters.push(posted);
    this.writes.newLetters.push({ ...letterRow(posted, this.world.now), owner: null });
  }
}
