/** Delivers outbox messages: from memory straight after their commit, and from the table where that did not happen. */

import { type Context, Loop } from '../../background/loop.ts';
import { Refusal } from '../../common/model/errors.ts';
import { SYSTEM } from '../../engine/draft.ts';
import type { HideInChildren, OutboxEntry } from '../../engine/effects.ts';
import { hidesForEndedChildren } from '../../engine/secrets/adopt.ts';
import type { CommandSink } from '../../rules/commands.ts';
import { type Cursor, findListeners, SIGNAL_PAGE, signalAddress } from '../../store/coordination/signals.ts';
import { deleteOutboxMessages, OUTBOX_PAGE, takeOverdueOutboxMessages } from '../../store/outboxes/messages.ts';
import { listTasks } from '../../store/queries/tasks.ts';
import type { Events } from '../triggers/events.ts';

const RECOVERY_MS = 1000;
/** Beyond this many, new outbox messages wait in the table, since plans can start children faster than they run. */
export const MAX_UNDER_WAY = 20_000;
const ORIGIN = { actor: SYSTEM };

export class OutboxDispatcher {
  private readonly underWay = new Set<string>();
  /** The listeners that are to be woken, by the id of the outbox message that asked for it. */
  private offers = new Map<string, Cursor>();
  private readonly recovery: Loop;
  private readonly offering: Loop;
  private isStopping = false;

  constructor(
    private readonly context: Context,
    private readonly queue: CommandSink,
    private readonly events: Events,
  ) {
    this.recovery = new Loop(context, 'recovering outbox messages', RECOVERY_MS, () => this.recover());
    this.offering = new Loop(context, 'offering signals', RECOVERY_MS, () => this.offerSignals());
  }

  /** For an outbox message that has just been committed. */
  post(outboxMessage: OutboxEntry): void {
    if (this.underWay.size < MAX_UNDER_WAY) void this.deliver(outboxMessage);
  }

  /** Never rejects: an outbox message that could not be delivered stays in the table. */
  async deliver({ id, afterId, outboxMessage }: OutboxEntry): Promise<void> {
    // A plan that continues as new would otherwise keep the service from ever stopping.
    if (this.isStopping || this.underWay.has(id)) return;
    if (outboxMessage.op === 'event') return this.events.take(id, outboxMessage);
    if (outboxMessage.op === 'offerSignals') {
      const { name, key, youngerThan } = outboxMessage;
      this.offers.set(id, { address: signalAddress(name, key), afterId: youngerThan });
      this.offering.runSoon();
      return;
    }
    this.underWay.add(id);
    const delivery =
      outboxMessage.op === 'hideInChildren'
        ? this.hideInChildren(id, outboxMessage)
        : this.queue.submit(outboxMessage, ORIGIN, { id, afterId });
    await delivery.catch(() => {});
    this.underWay.delete(id);
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all([this.recovery.stop(), this.offering.stop()]);
  }

  private async hideInChildren(id: string, outboxMessage: HideInChildren): Promise<void> {
    const unlessPurged = (error: unknown) => {
      if (!(error instanceof Refusal) || error.code !== 'NOT_FOUND') throw error;
    };
    let cursor: string | undefined;
    do {
      const page = await listTasks(
        this.context.database,
        { pipelineId: outboxMessage.pipelineId },
        { limit: OUTBOX_PAGE, cursor },
      );
      const hides = hidesForEndedChildren(outboxMessage, page.items);
      await Promise.all(hides.map((hide) => this.queue.submit(hide, ORIGIN).catch(unlessPurged)));
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
    await deleteOutboxMessages(this.context.database, [id]);
  }

  private async recover(): Promise<void> {
    const outboxMessages = await takeOverdueOutboxMessages(this.context.database, this.context.clock.now());
    await Promise.all(outboxMessages.map((outboxMessage) => this.deliver(outboxMessage)));
    if (outboxMessages.length === OUTBOX_PAGE) this.recovery.runSoon();
  }

  /**
   * A new signal and a new listener each post an offer. Whichever commits last, its offer sees both. Listeners are
   * woken oldest first, a page at a time, for as long as a signal is left.
   */
  private async offerSignals(): Promise<void> {
    const { offers } = this;
    if (offers.size === 0) return;
    this.offers = new Map();
    const earliest = new Map<string, Cursor>();
    for (const offer of offers.values()) {
      const known = earliest.get(offer.address);
      if (!known || (offer.afterId ?? '') < (known.afterId ?? '')) earliest.set(offer.address, offer);
    }
    let cursors = [...earliest.values()];
    while (cursors.length > 0) {
      const pages = await findListeners(this.context.database, cursors);
      const listeners = pages.flatMap(({ pipelineIds }) => pipelineIds);
      await Promise.all(listeners.map((pipelineId) => this.queue.submit({ op: 'wake', pipelineId }, ORIGIN)));
      cursors = pages
        .filter(({ pipelineIds }) => pipelineIds.length === SIGNAL_PAGE)
        .map(({ address, pipelineIds }) => ({ address, afterId: pipelineIds.at(-1) }));
    }
    await deleteOutboxMessages(this.context.database, [...offers.keys()]);
  }
}
