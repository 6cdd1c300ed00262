/** The bytes of the messages that the broker has not yet confirmed, and how the queues share the memory for them. */

import { EventEmitter, once } from 'node:events';
import { MIB } from '../common/time/units.ts';

const SHARED_BYTES = 48 * MIB;
/**
 * A queue may hold this many times what is left of the shared bytes, as a port may in a network switch. So one busy
 * queue can use most of them, and one that has stopped confirming never takes them all.
 */
const SHARE_OF_FREE = 3;
/** The rest up to this limit is for queues that hold nothing. */
const MAX_BYTES = 64 * MIB;

export class Unconfirmed {
  private total = 0;
  private readonly byQueue = new Map<string, number>();
  private readonly changes = new EventEmitter();

  get isFull(): boolean {
    return this.total >= MAX_BYTES;
  }

  isWithinShare(queueName: string): boolean {
    const held = this.byQueue.get(queueName);
    return held === undefined || held < SHARE_OF_FREE * (SHARED_BYTES - this.total);
  }

  count(queueName: string, change: number): void {
    const held = (this.byQueue.get(queueName) ?? 0) + change;
    if (held > 0) this.byQueue.set(queueName, held);
    else this.byQueue.delete(queueName);
    this.total += change;
    if (change < 0) this.changes.emit('fall');
  }

  async untilNotFull(): Promise<void> {
    while (this.isFull) await once(this.changes, 'fall');
  }

  async untilEmpty(): Promise<void> {
    while (this.total > 0) await once(this.changes, 'fall');
  }
}
