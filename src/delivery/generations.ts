/**
 * A queue's generation rises each time that the queue is deleted, or lost with the broker's disk. A sent task is stamped
 * with it, so those of an earlier generation are known to have lost their messages.
 */

import { LRUCache } from 'lru-cache';
import { coalesce } from '../background/coalesce.ts';
import type { Context } from '../background/loop.ts';
import type { Broker } from '../broker/index.ts';
import { bindWatchExchange, hasExchange, watchExchange } from '../broker/watch.ts';
import { Semaphore } from '../common/semaphore.ts';
import { MINUTE_MS } from '../common/time/units.ts';
import { within } from '../common/time/within.ts';
import { sparingWarnings } from '../common/warnings.ts';
import { endGeneration, markBound, type QueueRow, readQueue } from '../store/outboxes/queues.ts';

/** How often a queue is checked while messages go to it. */
const CHECK_EVERY_MS = 250;
/** A message that is sent this soon after a deletion may be taken for lost, and be sent twice. */
const TRUSTED_MS = 2 * CHECK_EVERY_MS;
const BIND_TIMEOUT_MS = 2000;
const MAX_QUEUES = 10_000;
/** Leaves the database's connections to commits. */
const MAX_UPDATES_AT_ONCE = 2;

export interface Stamp {
  generation?: number;
  /** The check that gives `generation` is under way. */
  isPending?: boolean;
}

/**
 * For a message to an exchange, or to a service that knows nothing of Shiftline. It is never taken for lost, and
 * Shiftline binds nothing to its queue.
 */
export const NO_GENERATION = -1;

interface Known {
  row?: QueueRow;
  stamp: Stamp;
  /** As it was when this replica last declared the queue. */
  stampOfDeclaration?: Stamp;
  /** When the check behind `stamp` began. */
  stampedAt: number;
  /** When the latest check began. */
  checkedAt: number;
  bindRefusedAt: number;
}

export class Generations {
  private readonly known = new LRUCache<string, Known>({ max: MAX_QUEUES });
  private readonly updating = new Semaphore(MAX_UPDATES_AT_ONCE);

  constructor(
    private readonly context: Context,
    private readonly broker: Broker,
  ) {
    // A new queue is bound before it gets a message, or a deletion in its first moments would go unnoticed.
    broker.afterDeclaring(async (queue) => {
      const known = this.known.get(queue);
      if (!known) return;
      const stamped = this.restamp(queue, true);
      known.stampOfDeclaration = known.stamp;
      await within(BIND_TIMEOUT_MS, stamped);
    });
  }

  /** For a message that is published now. Publishing never waits for the check. */
  stampFor(queue: string): Stamp {
    const known = this.knownOf(queue);
    const now = performance.now();
    if (now - known.stampedAt > TRUSTED_MS) void this.restamp(queue, false);
    else if (now - known.checkedAt > CHECK_EVERY_MS) void this.check(queue);
    return known.stamp;
  }

  /** For a message that found its queue missing, and went to a new one. */
  stampAfterLoss(queue: string): Stamp {
    return this.known.get(queue)?.stampOfDeclaration ?? this.stampFor(queue);
  }

  /** The queue's generation, or undefined if the broker or the database does not answer. */
  async check(queue: string, wasMissing = false): Promise<number | undefined> {
    const known = this.knownOf(queue);
    const startedAt = performance.now();
    known.checkedAt = startedAt;
    const generation = await this.checkTogether(wasMissing, queue).catch(() => undefined);
    if (generation !== undefined && startedAt >= known.stampedAt)
      Object.assign(known, { stamp: { generation }, stampedAt: startedAt });
    return generation;
  }

  /** Gives the queue a pending stamp at once, and resolves when that has its generation. */
  private async restamp(queue: string, wasMissing: boolean): Promise<void> {
    const known = this.knownOf(queue);
    // If the check fails, the last known generation is the safer guess: a repeat is better than a loss.
    const lastKnown = known.row?.generation;
    const stamp = { isPending: true };
    Object.assign(known, { stamp, stampedAt: performance.now() });
    const generation = (await this.check(queue, wasMissing)) ?? lastKnown;
    Object.assign(stamp, { generation, isPending: false });
  }

  private readonly checkTogether = coalesce(async (wasMissing: boolean[], queue) => {
    const known = this.knownOf(queue);
    const { row } = known;
    if (row?.isBound && (await hasExchange(this.broker, watchExchange(row.id, row.generation)))) return row.generation;
    known.row = await this.updating.run(() => this.update(queue, known, wasMissing.includes(true)));
    return known.row.generation;
  });

  /** Ends the stored generation if its queue has gone, and binds the current one if that can be done. */
  private async update(queue: string, known: Known, wasMissing: boolean): Promise<QueueRow> {
    const { database, logger } = this.context;
    let row = await readQueue(database, queue);
    if (row.isBound && (await hasExchange(this.broker, watchExchange(row.id, row.generation)))) return row;
    const state = await this.broker.inspect(queue);
    if (row.isBound || wasMissing || state === 'missing') {
      await endGeneration(database, row);
      row = await readQueue(database, queue);
    }
    if (row.isBound || typeof state !== 'object' || performance.now() - known.bindRefusedAt < MINUTE_MS) return row;
    if (await bindWatchExchange(this.broker, watchExchange(row.id, row.generation), queue)) {
      await markBound(database, row);
      return readQueue(database, queue);
    }
    known.bindRefusedAt = performance.now();
    sparingWarnings(logger)('The deletion of a queue may go unnoticed', {
      queue,
      reason: 'RabbitMQ refuses to bind it',
    });
    return row;
  }

  private knownOf(queue: string): Known {
    let known = this.known.get(queue);
    if (!known) {
      known = { stamp: {}, stampedAt: -Infinity, checkedAt: -Infinity, bindRefusedAt: -Infinity };
      this.known.set(queue, known);
    }
    return known;
  }
}
