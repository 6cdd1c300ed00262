/** Looks after tasks that were sent and have not been reported: resends those that are lost, and marks the overdue. */

import { type Context, Loop, logFailure } from '../background/loop.ts';
import type { Broker } from '../broker/index.ts';
import { REPLY_QUEUE } from '../broker/names.ts';
import { Semaphore } from '../common/semaphore.ts';
import { MINUTE_MS, SECOND_MS } from '../common/time/units.ts';
import { type Draft, SYSTEM } from '../engine/draft.ts';
import { isForeignTask, type Task } from '../engine/model.ts';
import { isExchangeLane } from '../plan/amqp.ts';
import type { Queryable } from '../store/database/index.ts';
import { readQueue, recordReported } from '../store/outboxes/queues.ts';
import { resendPage } from '../store/outboxes/resend.ts';
import type { Attempt } from '../store/outboxes/tasks.ts';
import {
  forgetPastOverdue,
  lockSilent,
  moveToGroup,
  readWatchedQueues,
  recordHeard,
  WATCH_PAGE,
  type WatchedQueue,
  type WatchedTask,
} from '../store/outboxes/watch.ts';
import { type Generations, NO_GENERATION } from './generations.ts';
import { nextSight, type Remedy, type Resending, type Sight, type Sweep, sweepsFor } from './watch-rules.ts';

const LOOK_MS = SECOND_MS;
const RECORD_MS = 500;
const QUEUES_PER_LOOK = 200;
const MAX_SWEEPS_AT_ONCE = 2;

const CAUSES: Record<Resending, string> = {
  resendLost: 'Its queue was deleted, or lost with the disk of the broker.',
  resendIdle: 'Its queue had neither messages nor consumers for 20 s.',
  resendImported: 'Its store was imported, and the service has no broker.',
};
const isResending = (remedy: Remedy): remedy is Resending => remedy in CAUSES;

interface WatcherOptions {
  overdueAfterMs: number;
  /** Undefined where consumers poll. */
  published: { broker: Broker; generations: Generations; onResent(): void } | undefined;
}

export class Watcher {
  /** Not yet recorded: heartbeats and claims by task, and the latest release among reported tasks by queue. */
  private heard = new Map<string, Attempt & { time: number; value?: number }>();
  private reported = new Map<string, number>();
  /** Of the queues that this round of looks, and the one before, has come to. */
  private sights = new Map<string, Sight>();
  private earlierSights = new Map<string, Sight>();
  private afterName = '';
  private readonly sweeping = new Map<string, Promise<void>>();
  private readonly sweepSlots = new Semaphore(MAX_SWEEPS_AT_ONCE);
  private readonly loops: Loop[];
  private isStopping = false;

  constructor(
    private readonly context: Context,
    private readonly options: WatcherOptions,
  ) {
    this.loops = [
      new Loop(context, 'recording heartbeats', RECORD_MS, () => this.record()),
      new Loop(context, 'watching for lost tasks', LOOK_MS, () => this.look()),
      new Loop(context, 'tidying overdue tasks', MINUTE_MS, () => forgetPastOverdue(context.database)),
    ];
  }

  heardOf(task: Task): void {
    const { id, attempt } = task;
    const value = isForeignTask(task) ? NO_GENERATION : undefined;
    this.heard.set(id, { id, attempt, time: this.context.clock.now(), value });
  }

  /** Notes a report that has ended the task's attempt. */
  committed({ storedTasks, now }: Draft, { id, queueName, status }: Task & { queueName: string }): void {
    const before = storedTasks.get(id);
    if (before?.status !== 'open' || status === 'open') return;
    this.heard.delete(id);
    const hasTimedOut = (before.dueAt ?? Infinity) <= now;
    if (status === 'abandoned' || hasTimedOut) return;
    this.reported.set(queueName, Math.max(before.releasedAt ?? before.createdAt, this.reported.get(queueName) ?? 0));
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.loops.map((loop) => loop.stop()));
    await Promise.all(this.sweeping.values());
    await this.record().catch((error) => logFailure(this.context.logger, 'recording heartbeats', error));
  }

  private async record(): Promise<void> {
    const { heard, reported } = this;
    [this.heard, this.reported] = [new Map(), new Map()];
    await recordHeard(this.context.database, [...heard.values()]);
    if (this.options.published) await recordReported(this.context.database, reported);
  }

  private async look(): Promise<void> {
    const { database } = this.context;
    const queues = await readWatchedQueues(database, this.afterName, QUEUES_PER_LOOK).catch((error) => {
      // Reports and heartbeats could not be taken meanwhile, so what was seen of silence proves nothing.
      this.sights.clear();
      this.earlierSights.clear();
      throw error;
    });
    const replies = queues.length > 0 ? await this.options.published?.broker.inspect(REPLY_QUEUE) : undefined;
    const hasUnreadReports = typeof replies === 'object' && replies.messages > 0;
    await Promise.all(queues.map((queue) => this.lookAt(queue, hasUnreadReports)));
    this.afterName = queues[QUEUES_PER_LOOK - 1]?.name ?? '';
    if (this.afterName === '') [this.sights, this.earlierSights] = [new Map(), this.sights];
  }

  private async lookAt(queue: WatchedQueue, hasUnreadReports: boolean): Promise<void> {
    const { name, reportedThrough } = queue;
    const { published, overdueAfterMs } = this.options;
    const isExchange = isExchangeLane(name);
    const mayBeLost = queue.groups.some(({ generation, watch }) => generation !== NO_GENERATION && watch !== 'refused');
    const generation = mayBeLost && !isExchange ? await published?.generations.check(name) : undefined;
    // Its row records how far its consumers have got.
    if (published && generation === undefined && reportedThrough === 0) await readQueue(this.context.database, name);
    const state = (isExchange ? undefined : await published?.broker.inspect(name)) ?? 'unreachable';
    const now = this.context.clock.now();
    const look = { state, hasBroker: published !== undefined, generation, reportedThrough, hasUnreadReports };
    const sight = nextSight(this.earlierSights.get(name), look, now);
    this.sights.set(name, sight);

    const sweeps = sweepsFor(queue, sight, now, overdueAfterMs);
    if (sweeps.length === 0 || this.sweeping.has(name)) return;
    // It goes on beside later looks: once the first page is resent, the queue no longer looks idle.
    const sweeping = this.sweepAll(sweeps, generation)
      .catch((error) => logFailure(this.context.logger, 'watching for lost tasks', error, { queue: name }))
      .finally(() => this.sweeping.delete(name));
    this.sweeping.set(name, sweeping);
  }

  private async sweepAll(sweeps: Sweep[], generation: number | undefined): Promise<void> {
    const { database, logger } = this.context;
    for (const sweep of sweeps) {
      const { group, remedy, before } = sweep;
      let resent = 0;
      const sweepPage = async (transaction: Queryable) => {
        const page = await lockSilent(transaction, group, before);
        resent += await applyRemedy(transaction, page, sweep, generation);
        return page.length === WATCH_PAGE;
      };
      for (let hasMore = true; hasMore && !this.isStopping; ) {
        hasMore = await this.sweepSlots.run(() => database.transaction(sweepPage));
        if (resent > 0) this.options.published?.onResent();
      }
      if (resent > 0) logger.warn('Resent lost tasks', { queue: group.queueName, count: resent, cause: remedy });
    }
  }
}

/** Moves every task of the page out of its group. Returns how many it has resent. */
async function applyRemedy(
  transaction: Queryable,
  page: WatchedTask[],
  { group, remedy }: Sweep,
  generation = group.generation,
): Promise<number> {
  const [current, past] = partition(page, ({ isCurrent }) => isCurrent);
  await moveToGroup(transaction, past, { ...group, watch: null });
  if (!isResending(remedy)) {
    const [detached, wanted] = partition(current, ({ task }) => task.role === 'detached');
    await moveToGroup(transaction, detached, { ...group, watch: remedy === 'sent' ? remedy : 'ignored' });
    await moveToGroup(transaction, wanted, { ...group, watch: remedy });
    return 0;
  }
  const [lost, kept] = partition(current, ({ task, isSent }) => isSent && !isLeftToItsConsumer(task));
  const watch = remedy === 'resendImported' ? 'sent' : group.watch;
  await moveToGroup(transaction, kept, { watch, generation, mayResend: false });
  if (remedy === 'resendIdle') await moveToGroup(transaction, lost, { ...group, mayResend: false });
  const cause = { queueName: group.queueName, actor: SYSTEM.name, reason: CAUSES[remedy] };
  return resendPage(
    transaction,
    lost.map(({ task }) => task),
    cause,
  );
}

/**
 * A foreign service may not drop a repeat, and a claimed task may have run. After a heartbeat under a timeout, that
 * timeout says when silence has been too long.
 */
function isLeftToItsConsumer({ claimId, startedAt, dueAt, policy }: Task): boolean {
  return isForeignTask({ policy }) || claimId !== undefined || (startedAt !== undefined && dueAt !== undefined);
}

function partition<Item>(items: Item[], holds: (item: Item) => boolean): [Item[], Item[]] {
  return [items.filter(holds), items.filter((item) => !holds(item))];
}
