/**
 * An event travels as an outbox message. Delivering it fires the subscribed plans' triggers and publishes it. What the broker
 * does not confirm moves to a table of its own, so that an outage holds up neither subscribers nor other outbox
 * messages.
 */

import { coalesce, inGroups } from '../../background/coalesce.ts';
import { Loop } from '../../background/loop.ts';
import type { Broker } from '../../broker/index.ts';
import { publicId } from '../../common/model/ids.ts';
import { MIB } from '../../common/time/units.ts';
import { within } from '../../common/time/within.ts';
import { eventMessage, firingsOf, matching, type Subscriber } from '../../rules/triggers.ts';
import { deleteUnsentEvents, type PostedEvent, shelveEvents, takeUnsentEvents } from '../../store/outboxes/events.ts';
import { EVENT_PATTERNS, findSubscribers } from '../../store/plans/triggers.ts';
import { fire, type TriggerContext } from './start.ts';

const IDLE_MS = 2000;
/** The params of the starts that one event has in the command queue at once. */
const MAX_CHARACTERS_AT_ONCE = 4 * MIB;
const CONFIRM_TIMEOUT_MS = 1000;
/** Past this, an event is not published now, and waits in the table of unsent ones. */
const MAX_UNCONFIRMED_CHARACTERS = 24 * MIB;

export class Events {
  private unconfirmedCharacters = 0;
  private readonly resending: Loop | undefined;

  constructor(
    private readonly context: TriggerContext,
    private readonly broker: Broker | undefined,
  ) {
    this.resending = broker && new Loop(context, 'publishing events', IDLE_MS, () => this.resend());
    broker?.onReady(() => this.resending?.runSoon());
  }

  /** Once this resolves, the outbox message may be deleted. `atOnce` tells how many plans to start together. */
  async deliver(posted: PostedEvent, atOnce: () => number, isRetaken?: boolean): Promise<void> {
    const [sent] = await Promise.all([this.publish([posted]), this.fireTriggers(posted, atOnce, isRetaken)]);
    if (this.broker && sent.size === 0) await this.shelve(posted);
  }

  async stop(): Promise<void> {
    await this.resending?.stop();
  }

  private async fireTriggers({ id, event }: PostedEvent, atOnce: () => number, isRetaken?: boolean) {
    const { context } = this;
    const found = await this.findSubscribers(event.name);
    const message = { ...eventMessage(id, event), isRetaken };
    const candidates = [event.name, EVENT_PATTERNS].flatMap((key) => found.get(key) ?? []);
    const failures: unknown[] = [];
    const fireAll = (subscriber: Subscriber) =>
      // A plan that fails to start must not keep the later ones from starting.
      firingsOf(subscriber, message, context.clock.now()).map((firing) =>
        fire(context, firing, message).catch((error) => failures.push(error)),
      );
    await inGroups(
      matching(candidates, message.source, event.name),
      () => Math.min(atOnce(), MAX_CHARACTERS_AT_ONCE / event.data.length),
      (subscriber) => Promise.all(fireAll(subscriber)),
    );
    if (failures.length > 0) throw failures[0];
  }

  private readonly findSubscribers = coalesce((names: string[]) =>
    findSubscribers(this.context.database, 'event', [...names, EVENT_PATTERNS]),
  );

  private readonly shelve = coalesce((events: PostedEvent[]) =>
    shelveEvents(this.context.database, events, this.context.clock.now()),
  );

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
