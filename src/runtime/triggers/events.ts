/**
 * An event travels as an outbox message. Delivering it starts the subscribed plans and publishes it. What the broker
 * does not confirm moves to a table of its own, so that an outage holds up neither subscribers nor other outbox
 * messages.
 */

import { coalesce, inGroups } from '../../background/coalesce.ts';
import { Loop } from '../../background/loop.ts';
import type { Broker } from '../../broker/index.ts';
import type { JsonObject } from '../../common/json/exact.ts';
import { publicId } from '../../common/model/ids.ts';
import { MIB } from '../../common/time/units.ts';
import { within } from '../../common/time/within.ts';
import { deleteUnsentEvents, type PostedEvent, shelveEvents, takeUnsentEvents } from '../../store/outboxes/events.ts';
import { findPlanTriggers } from '../../store/plans/triggers.ts';
import { parseStored } from '../../store/rows.ts';
import { startTriggered, type TriggerContext } from './start.ts';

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
    const [sent] = await Promise.all([this.publish([posted]), this.startSubscribers(posted, atOnce, isRetaken)]);
    if (this.broker && sent.size === 0) await this.shelve(posted);
  }

  async stop(): Promise<void> {
    await this.resending?.stop();
  }

  private async startSubscribers({ id, event }: PostedEvent, atOnce: () => number, isRetaken?: boolean) {
    const plans = (await this.findSubscribers(event.name)).get(event.name);
    if (!plans) return;
    const params = parseStored<JsonObject>(event.data);
    const firing = { kind: 'event', params, once: publicId('event', id), isRetaken } as const;
    const failures: unknown[] = [];
    await inGroups(
      plans,
      () => Math.min(atOnce(), MAX_CHARACTERS_AT_ONCE / event.data.length),
      // A plan that fails to start must not keep the later ones from starting.
      (planName) => startTriggered(this.context, planName, firing).catch((error) => failures.push(error)),
    );
    if (failures.length > 0) throw failures[0];
  }

  private readonly findSubscribers = coalesce(async (names: string[]) => {
    const plans = new Map<string, string[]>();
    for (const { key, planName } of await findPlanTriggers(this.context.database, 'event', [...new Set(names)]))
      plans.get(key)?.push(planName) ?? plans.set(key, [planName]);
    return plans;
  });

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
