/** Delivers outbox messages: from memory straight after their commit, and from the table where that did not happen. */

import { NIL } from 'uuid';
import { coalesce, inGroups } from '../../background/coalesce.ts';
import { FairLoop } from '../../background/fair-loop.ts';
import { type Context, logFailure } from '../../background/loop.ts';
import { weigh } from '../../common/json/weight.ts';
import { Refusal } from '../../common/model/errors.ts';
import { MIB } from '../../common/time/units.ts';
import { SYSTEM } from '../../engine/draft.ts';
import type { HideInChildren, OutboxEntry } from '../../engine/effects.ts';
import { hidesForEndedChildren } from '../../engine/secrets/adopt.ts';
import type { CommandSink, Origin } from '../../rules/commands.ts';
import { type Cursor, findListeners, SIGNAL_PAGE, signalAddress } from '../../store/coordination/signals.ts';
import {
  deleteOutboxMessages,
  findNextOutboxMessages,
  releaseOutboxMessages,
  type StoredOutboxEntry,
  takeOutboxMessages,
} from '../../store/outboxes/messages.ts';
import { listTasks } from '../../store/queries/tasks.ts';
import { NO_PLAN } from '../../store/schema/shared.ts';
import type { Events } from '../triggers/events.ts';

/** Beyond this, outbox messages wait in the table, since plans can start children faster than they run. */
export const OUTBOX_LIMIT = { count: 1000, bytes: 16 * MIB };
const CHILD_PAGE = 200;

type Offer = { planName: string; youngerThan: string; isRetaken?: boolean };

export class OutboxDispatcher {
  private readonly underWay = new Set<string>();
  private readonly loop: FairLoop;
  private lastRead: Promise<unknown> = Promise.resolve();
  private isStopping = false;

  constructor(
    private readonly context: Context,
    private readonly queue: CommandSink,
    private readonly events: Events,
  ) {
    const { database, clock } = context;
    this.loop = new FairLoop(context, {
      name: 'taking outbox messages',
      limit: OUTBOX_LIMIT,
      findNextDue: () => findNextOutboxMessages(database),
      take: async (planName, room) => {
        const entries = await takeOutboxMessages(database, planName, room, clock.now());
        for (const entry of entries) this.start(entry, planName, entry.bytes);
        return entries.length;
      },
    });
  }

  /** For an outbox message that has just been committed, with the plan that wrote it. */
  post(entry: OutboxEntry, planName = NO_PLAN): void {
    if (this.loop.admits(planName)) this.start(entry, planName, weigh(entry.outboxMessage));
    else void this.leaveInTable(entry.id);
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await this.loop.stop();
  }

  /** If this fails, the messages are taken when their writer's time for them is up. */
  private readonly leaveInTable = coalesce(async (ids: string[]) => {
    const { database, clock, logger } = this.context;
    await releaseOutboxMessages(database, ids, clock.now()).catch((error) =>
      logFailure(logger, 'releasing outbox messages', error),
    );
    this.loop.runSoon();
  });

  private start(entry: StoredOutboxEntry, planName: string, bytes: number): void {
    // A plan that continues as new would otherwise keep the service from ever stopping.
    if (this.isStopping || this.underWay.has(entry.id)) return;
    this.underWay.add(entry.id);
    void this.loop.hold(planName, bytes, async () => {
      // An outbox message that could not be delivered stays in the table.
      await this.deliver(entry, planName).catch((error) => {
        if (!(error instanceof Refusal)) logFailure(this.context.logger, 'delivering an outbox message', error);
      });
      this.underWay.delete(entry.id);
    });
  }

  private async deliver({ id, afterId, outboxMessage, isRetaken }: StoredOutboxEntry, planName: string) {
    const origin = { actor: SYSTEM, isRetaken };
    switch (outboxMessage.op) {
      case 'event':
        await this.events.deliver({ id, event: outboxMessage }, () => this.commandsPerMessage(planName), isRetaken);
        return this.remove(id);
      case 'offerSignals': {
        const { name, key, youngerThan = NIL } = outboxMessage;
        await this.offerSignals({ planName, youngerThan, isRetaken }, signalAddress(name, key));
        return this.remove(id);
      }
      case 'hideInChildren':
        await this.hideInChildren(outboxMessage, planName, origin);
        return this.remove(id);
      case 'held':
        return this.queue.submit(outboxMessage.command, { ...outboxMessage.origin, isRetaken }, { id });
      default:
        return this.queue.submit(outboxMessage, origin, { id, afterId });
    }
  }

  /** For a message that stands for many commands: how many it may have in the command queue at once. */
  private commandsPerMessage(planName: string): number {
    return OUTBOX_LIMIT.count / 4 / this.loop.countOf(planName);
  }

  private readonly remove = coalesce((ids: string[]) => deleteOutboxMessages(this.context.database, ids));

  private async hideInChildren(outboxMessage: HideInChildren, planName: string, origin: Origin): Promise<void> {
    const unlessPurged = (error: unknown) => {
      if (!(error instanceof Refusal) || error.code !== 'NOT_FOUND') throw error;
    };
    let cursor: string | undefined;
    do {
      const { hides, nextCursor } = await this.readHides(outboxMessage, cursor);
      await inGroups(
        hides,
        () => this.commandsPerMessage(planName),
        (hide) => this.queue.submit(hide, origin).catch(unlessPurged),
      );
      cursor = nextCursor ?? undefined;
    } while (cursor);
  }

  /** One page is read at a time, however many of these messages are under way, since tasks can be large. */
  private readHides(outboxMessage: HideInChildren, cursor: string | undefined) {
    const { pipelineId } = outboxMessage;
    const read = this.lastRead.then(async () => {
      const page = await listTasks(this.context.database, { pipelineId }, { limit: CHILD_PAGE, cursor });
      return { hides: hidesForEndedChildren(outboxMessage, page.items), nextCursor: page.nextCursor };
    });
    this.lastRead = read.catch(() => {});
    return read;
  }

  /**
   * A new signal and a new listener each post an offer. Whichever commits last, its offer sees both. Listeners are
   * woken oldest first, a page at a time, for as long as a signal is left.
   */
  private readonly offerSignals = coalesce(async (offers: Offer[], address) => {
    const origin = { actor: SYSTEM, isRetaken: offers.some(({ isRetaken }) => isRetaken) };
    const planName = offers[0]?.planName ?? NO_PLAN;
    const [earliest] = offers.map(({ youngerThan }) => youngerThan).sort();
    let listeners: string[] = [];
    do {
      if (this.isStopping) throw new Refusal('UNAVAILABLE', 'The service is stopping.');
      listeners = (await this.findListeners({ address, afterId: listeners.at(-1) ?? earliest })).get(address) ?? [];
      await inGroups(
        listeners,
        () => this.commandsPerMessage(planName) * offers.length,
        (pipelineId) => this.queue.submit({ op: 'wake', pipelineId }, origin),
      );
    } while (listeners.length === SIGNAL_PAGE);
  });

  private readonly findListeners = coalesce(async (cursors: Cursor[]) => {
    const pages = await findListeners(this.context.database, cursors);
    return new Map(pages.map(({ address, pipelineIds }) => [address, pipelineIds]));
  });
}
