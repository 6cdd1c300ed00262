/** The outcomes of a batch's commands, from when each is known until it has been sent. */

import { MIB } from '../common/time/units.ts';
import type { RequestMemory } from '../runtime/request-memory.ts';

/** The length at which outcomes are sent, rather than joined with more. */
const GROUP_CHARACTERS = MIB;

/** `text` is the command's `data`. It must be counted in the request's memory, and is released here once sent. */
export type Outcome = { error: unknown } | { text: string };
/** For an answer that did not fit in memory. It is called once the answers before it have been sent. */
export type Postponed = () => Promise<Outcome>;

export interface OutcomeGroup {
  members: { index: number; outcome: Outcome }[];
  isLast: boolean;
}

export class BatchOutcomes {
  private readonly ready: { index: number; outcome: Outcome | Postponed }[] = [];
  private unknown: number;
  private wake = () => {};

  constructor(
    count: number,
    private readonly isInOrder: boolean,
    private readonly memory: RequestMemory,
  ) {
    this.unknown = count;
  }

  add(index: number, outcome: Outcome | Postponed): void {
    this.unknown -= 1;
    if (this.memory.isClosed) return;
    this.ready.push({ index, outcome });
    if (this.unknown === 0) this.memory.countBodyAsAnswer();
    if (this.isInOrder && this.unknown > 0) return;
    if (this.isInOrder) this.ready.sort((left, right) => left.index - right.index);
    this.wake();
  }

  /** Take the next group only once the last one has been sent. */
  async *groups(): AsyncGenerator<OutcomeGroup> {
    for (let isLast = false; !isLast; ) {
      if (this.unknown > 0 && (this.isInOrder || this.ready.length === 0)) {
        // Waits a tick, so that the outcomes of one commit go out in one write.
        await new Promise<void>((resolve) => (this.wake = resolve));
        await new Promise((resolve) => process.nextTick(resolve));
      }
      const { members, length } = await this.takeGroup();
      isLast = this.unknown === 0 && this.ready.length === 0;
      yield { members, isLast };
      this.memory.countAnswer(-length);
    }
  }

  private async takeGroup() {
    const [first] = this.ready;
    if (typeof first?.outcome === 'function') first.outcome = await first.outcome();
    const members: OutcomeGroup['members'] = [];
    let length = 0;
    for (const { index, outcome } of this.ready) {
      if (typeof outcome === 'function' || length > GROUP_CHARACTERS) break;
      members.push({ index, outcome });
      if ('text' in outcome) length += outcome.text.length;
    }
    this.ready.splice(0, members.length);
    return { members, length };
  }
}
