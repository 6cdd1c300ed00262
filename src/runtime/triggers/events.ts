/**
 * An event travels as an outbox message. Delivering it starts the subscribed plans and publishes it. What the broker
 * does not confirm moves to a table of its own, so that an outage holds up neither subscribers nor other outbox
 * messages.
 */

import { Loop, logFailure } from '../../background/loop.ts';
import type { Broker } from '../../broker/index.ts';
import type { JsonObject } from '../../common/json/exact.ts';
import { publicId } from '../../common/model/ids.ts';
import { MIB } from '../../common/time/units.ts';
import { within } from '../../common/time/within.ts';
import type { PlanEvent } from '../../engine/effects.ts';
import { deleteUnsentEvents, type PostedEvent, shelveEvents, takeUnsentEvents } from '../../store/outboxes/events.ts';
import { deleteOutboxMessages } from '../../store/outboxes/messages.ts';
import { findPlanTriggers } from '../../store/plans/triggers.ts';
import { parseStored } from '../../store/rows.ts';
import { startTriggered, type TriggerContext } from './start.ts';

const IDLE_MS = 2000;
const PAGE = 1000;
const MAX_CHARACTERS_AT_ONCE = 16 * MIB;
/** Past this, an event is left in its table, to be read again when its lease ends. */
const MAX_WAITING = { events: 100_000, characters: 32 * MIB };
const CONFIRM_TIMEOUT_MS = 1000;
/** Past this, an event is not published now, and waits in the table of unsent ones. */
const MAX_UNCONFIRMED_CHARACTERS = 24 * MIB;

export class Events {
  private readonly waiting = new Map<string, PlanEvent>();
  private waitingCharacters = 0;
  private unconfirmedCharacters = 0;
  private readonly delivering: Loop;
  private readonly resending: Loop | undefined;

  constructor(
    private readonly context: TriggerContext,
    private readonly broker: Broker | undefined,
  ) {
    this.delivering = new Loop(context, 'delivering events', IDLE_MS, () => this.deliver());
    this.resending = broker && new Loop(context, 'publishing events', IDLE_MS, () => this.resend());
    broker?.onReady(() => this.resending?.runSoon());
  }

  take(id: string, event: PlanEvent): void {
    const isFull = this.waiting.size >= MAX_WAITING.events || this.waitingCharacters >= MAX_WAITING.characters;
    if (isFull || this.waiting.has(id)) return;
    this.waiting.set(id, event);
    this.waitingCharacters += event.data.length;
    this.delivering.runSoon();
  }

  async stop(): Promise<void> {
    await Promise.all([this.delivering.stop(), this.resending?.stop()]);
  }

  private async deliver(): Promise<void> {
    const page: PostedEvent[] = [];
    let characters = 0;
    for (const [id, event] of this.waiting) {
      if (page.length === PAGE || characters > MAX_CHARACTERS_AT_ONCE) break;
      page.push({ id, event });
      characters += event.data.length;
    }
    if (page.length === 0) return;
    try {
      const { database } = this.context;
      const [started, sent] = await Promise.all([this.startSubscribers(page), this.publish(page)]);
      const unsent = this.broker ? started.filter((each) => !sent.has(each)) : [];
      await shelveEvents(database, unsent, this.context.clock.now());
      await deleteOutboxMessages(
        database,
        started.map(({ id }) => id),
      );
    } finally {
      // An event that failed is still in the outbox table, and is read from there again.
      for (const { id } of page) this.waiting.delete(id);
      this.waitingCharacters -= characters;
      if (this.waiting.size > 0) this.delivering.runSoon();
    }
  }

  /** Returns the events whose subscribers have all been started. */
  private async startSubscribers(page: PostedEvent[]): Promise<PostedEvent[]> {
    const { database, logger } = this.context;
    const subscribers = await findPlanTriggers(database, 'event', [...new Set(page.map(({ event }) => event.name))]);
    const outcomes = page.map(async (posted) => {
      const { id, event } = posted;
      const plans = subscribers.filter(({ key }) => key === event.name);
      const params = plans.length > 0 ? parseStored<JsonObject>(event.data) : undefined;
      const firing = { kind: 'event', params, once: publicId('event', id) } as const;
      try {
        await Promise.all(plans.map(({ planName }) => startTriggered(this.context, planName, firing)));
        return [posted];
      } catch (error) {
        logFailure(logger, 'starting a plan from an event', error, { eventId: firing.once });
        return [];
      }
    });
    return (await Promise.all(outcomes)).flat();
  }

  /** Returns those that the broker confirmed in time. */
  private async publish(page: PostedEvent[]): Promise<Set<PostedEvent>> {
    const sent = new Set<PostedEvent>();
    const { broker } = this;
    if (!broker?.canPublish) return sent;
    const confirms = page.map(async (posted) => {
      const { name, data, sourceId, planName } = posted.event;
      if (this.unconfirmedCharacters >= MAX_UNCONFIRMED_CHARACTERS) return;
      this.unconfirmedCharacters += data.length;
      const headers = { pipelineId: publicId('pipeline', sourceId), planName };
      const message = { type: name, body: data, messageId: publicId('event', posted.id), headers };
      if (await new Promise((settled) => broker.publishEvent(message, settled))) sent.add(posted);
      this.unconfirmedCharacters -= data.length;
    });
    await within(CONFIRM_TIMEOUT_MS, Promise.all(confirms));
    return sent;
  }

  private async resend(): Promise<void> {
    if (!this.broker?.canPublish || this.unconfirmedCharacters >= MAX_UNCONFIRMED_CHARACTERS) return;
    const sent = await this.publish(await takeUnsentEvents(this.context.database, this.context.clock.now()));
    await deleteUnsentEvents(this.context.database, [...sent]);
    if (sent.size > 0) this.resending?.runSoon();
  }
}
