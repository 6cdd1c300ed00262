/** Queue and exchange triggers. A message is acknowledged once its commands are committed, and parked if one is refused. */

import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { readJson } from '../../api/read-json.ts';
import { logFailure } from '../../background/loop.ts';
import { ROUTING_KEY_HEADER } from '../../broker/copy.ts';
import type { Broker, Delivery } from '../../broker/index.ts';
import { REPLAY_HEADER } from '../../broker/parking-format.ts';
import { plainHeaders } from '../../broker/plain-headers.ts';
import { lazy } from '../../common/lazy.ts';
import { Refusal } from '../../common/model/errors.ts';
import { quote } from '../../common/text/suggest.ts';
import { TimeSlice } from '../../common/time/time-slice.ts';
import { readTraceContext } from '../../common/tracing/trace-context.ts';
import { type Decoded, withDecoded } from '../../delivery/content-encoding.ts';
import type { Source } from '../../plan/trigger-schema.ts';
import { firingsOf, type Incoming, matching, type Subscriber, willPass } from '../../rules/triggers.ts';
import { describeFailure } from '../../store/database/index.ts';
import { findSoleRoutingKey } from '../../store/plans/bindings.ts';
import { findSubscribers } from '../../store/plans/triggers.ts';
import { fire, type TriggerContext } from './start.ts';

const QUEUE_PREFETCH = 100;
const PAUSE_MS = 500;
/** On a parked message: the firings that took effect, and that a replay must not repeat. */
const DONE_HEADER = 'shiftline-done';
/** On a parked message: the key of the binding that brought it, where its own routing key does not tell. */
const BINDING_HEADER = 'shiftline-binding';

type BrokerSource = 'queue' | 'exchange';

export class BrokerTriggers {
  private readonly consumers = new Map<string, SourceConsumer>();

  constructor(
    private readonly context: TriggerContext,
    private readonly broker: Broker,
    private readonly kind: BrokerSource,
  ) {}

  /** Consumes these queues or exchanges, and no others. */
  async follow(names: string[]): Promise<void> {
    const { context, broker, kind, consumers } = this;
    for (const name of names.filter((each) => !consumers.has(each)))
      consumers.set(name, new SourceConsumer(context, broker, { kind, name }));
    const wanted = new Set(names);
    const unwanted = [...consumers].filter(([name]) => !wanted.has(name));
    for (const [name] of unwanted) consumers.delete(name);
    await Promise.all(unwanted.map(([, consumer]) => consumer.stop()));
  }

  /** For a shutdown. */
  async stop(): Promise<void> {
    if (this.kind === 'queue') await this.follow([]);
    else for (const consumer of this.consumers.values()) consumer.hold();
  }
}

interface Held {
  delivery: Delivery;
  /** Its place in the order of delivery. */
  number: number;
  done: Set<unknown>;
  bindingKey: string | undefined;
}

interface Routes {
  subscribers: Subscriber[];
  soleBindingKey?: string;
}

const isTransient = (error: unknown) =>
  error instanceof Refusal ? willPass(error) : describeFailure(error)?.kind === 'unavailable';

/** Submits one source's messages in their order, without waiting for each commit. */
class SourceConsumer {
  private readonly subscription: ReturnType<Broker['consume']>;
  private readonly waiting: Held[] = [];
  private delivered = 0;
  private isDraining = false;
  private mustPause = false;
  private state: 'running' | 'holding' | 'stopped' = 'running';

  constructor(
    private readonly context: TriggerContext,
    broker: Broker,
    private readonly source: Source & { kind: BrokerSource },
  ) {
    const { kind, name } = source;
    const receive = (delivery: Delivery) => this.receive(delivery);
    this.subscription =
      kind === 'queue' ? broker.consume(name, QUEUE_PREFETCH, receive) : broker.consumeExchange(name, receive);
  }

  stop(): Promise<void> {
    this.state = 'stopped';
    return this.subscription.stop();
  }

  /**
   * Submits no more, and keeps the messages until the connection closes. After a cancel, another replica would get newer
   * messages before these had been put back.
   */
  hold(): void {
    this.state = 'holding';
  }

  private receive(delivery: Delivery): void {
    const { [DONE_HEADER]: noted, [BINDING_HEADER]: bindingKey } = delivery.headers ?? {};
    const done = new Set(Array.isArray(noted) ? noted : []);
    this.add({ delivery, number: this.delivered++, done, bindingKey: bindingKey?.toString() });
  }

  private add(held: Held): void {
    this.waiting.push(held);
    if (!this.isDraining) void this.drain();
  }

  /** A message is held through an outage: a quorum queue would count each return, and drop it in the end. */
  private tryLater(held: Held): void {
    this.mustPause = true;
    this.add(held);
  }

  private async drain(): Promise<void> {
    this.isDraining = true;
    while (this.waiting.length > 0) {
      await nextTurn();
      if (this.mustPause) await sleep(PAUSE_MS);
      this.mustPause = false;
      const group = this.waiting.splice(0).sort((left, right) => left.number - right.number);
      if (this.state === 'running') await this.submitInOrder(group);
      else if (this.state === 'stopped') for (const { delivery } of group) delivery.requeue();
    }
    this.isDraining = false;
  }

  private async submitInOrder(group: Held[]): Promise<void> {
    // The group shares one look-up. It starts after they have all arrived, so it misses no new plan.
    const routes = await this.readRoutes().catch((error) => logFailure(this.context.logger, 'finding triggers', error));
    // A queue that no plan wants any more keeps its messages, and is about to be left.
    if (!routes || (this.source.kind === 'queue' && routes.subscribers.length === 0)) {
      for (const held of group) this.tryLater(held);
      return;
    }
    const slice = new TimeSlice();
    for (const held of group) {
      if (this.state === 'holding') return;
      await new Promise<void>((submitted) =>
        withDecoded(held.delivery, (decoded) => {
          submitted();
          return this.handle(held, decoded, routes);
        }),
      );
      if (slice.isOver) await slice.next();
    }
  }

  private async readRoutes(): Promise<Routes> {
    const { database } = this.context;
    const { kind, name } = this.source;
    const [found, soleBindingKey] = await Promise.all([
      findSubscribers(database, kind, [name]),
      kind === 'exchange' ? findSoleRoutingKey(database, name) : undefined,
    ]);
    return { subscribers: found.get(name) ?? [], soleBindingKey };
  }

  private async handle(held: Held, decoded: Decoded, routes: Routes): Promise<void> {
    const { context } = this;
    const errors: unknown[] = [];
    try {
      const message = this.messageOf(held.delivery, decoded);
      const firings = this.subscribersFor(held, routes).flatMap((each) =>
        firingsOf(each, message, context.clock.now()),
      );
      const fired = firings.map(async (firing) => {
        const id = firing.planName + firing.slot;
        if (!held.done.has(id)) await fire(context, firing, message);
        held.done.add(id);
      });
      for (const outcome of await Promise.allSettled(fired))
        if (outcome.status === 'rejected') errors.push(outcome.reason);
    } catch (error) {
      errors.push(error);
    }
    if (errors.length === 0) held.delivery.ack();
    else if (errors.some(isTransient)) this.tryLater(held);
    else void this.park(held, errors[0]);
  }

  private subscribersFor(held: Held, { subscribers, soleBindingKey }: Routes): Subscriber[] {
    const { routingKey, headers } = held.delivery;
    const found = matching(subscribers, this.source, routingKey);
    if (found.length > 0) return found;
    // A fanout exchange ignores routing keys. A replayed message may have come by a binding that is long forgotten.
    if (!headers?.[REPLAY_HEADER]) held.bindingKey ??= soleBindingKey;
    const bound = held.bindingKey === undefined ? [] : matching(subscribers, this.source, held.bindingKey);
    if (bound.length > 0) return bound;
    throw new Refusal(
      'NOT_FOUND',
      `No trigger has the routing key ${quote(routingKey)}. Either it was removed while the message waited, or the ` +
        'exchange does not route by key, and its triggers must leave `routingKey` out.',
    );
  }

  private messageOf({ messageId, routingKey, headers, redelivered }: Delivery, { body, problem }: Decoded): Incoming {
    return {
      source: this.source,
      // A replay that was cut short may be repeated.
      id: messageId || headers?.[REPLAY_HEADER]?.toString(),
      routingKey,
      body: lazy(() => {
        if (problem) throw problem;
        return body.length === 0 ? null : readJson(body);
      }),
      headers: lazy(() => plainHeaders(headers)),
      trace: readTraceContext(headers),
      isRetaken: redelivered,
    };
  }

  private park({ delivery, done, bindingKey }: Held, error: unknown): Promise<void> {
    const { logger } = this.context;
    const { kind, name } = this.source;
    if (!(error instanceof Refusal)) logFailure(logger, 'firing a trigger', error, { [kind]: name });
    const { code, message } = error instanceof Refusal ? error : { code: 'INTERNAL', message: 'See the log.' };
    logger.warn('Parked a message that was for a trigger', { [kind]: name, code });
    return delivery.park(`${code}: ${message} (from the ${kind} ${name})`, {
      // A replay is published with the queue's name as its key.
      ...(kind === 'queue' && delivery.routingKey === name ? {} : { [ROUTING_KEY_HEADER]: delivery.routingKey }),
      ...(done.size > 0 && { [DONE_HEADER]: [...done] }),
      ...(bindingKey !== undefined && { [BINDING_HEADER]: bindingKey }),
    });
  }
}
