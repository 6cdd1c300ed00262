/** Keeps the broker's bindings as the exchange triggers need them. Every replica does so, and none leads. */

import { setTimeout as sleep } from 'node:timers/promises';
import { type Context, Loop } from '../../background/loop.ts';
import type { Broker } from '../../broker/index.ts';
import { reasonOf } from '../../broker/refusals.ts';
import { SECOND_MS } from '../../common/time/units.ts';
import { sparingWarnings } from '../../common/warnings.ts';
import { groupBy } from '../../plan/maps.ts';
import { type BindingState, leaseRetired, readBindings, releaseRetired } from '../../store/plans/bindings.ts';

/** RabbitMQ does not tell when a binding goes with its exchange, so each is made again this often. */
const REBIND_MS = 2 * SECOND_MS;
/** A replica may make a binding just after another has removed it. So it is removed again for this long. */
const RETIRED_MS = 10 * SECOND_MS;
const LEASE_MS = 10 * SECOND_MS;
const LEASE_POLL_MS = 20;
const MAX_LEASE_POLLS = 250;

export type Unbound = { exchange: string; reason: string };

export class Bindings {
  private readonly loop: Loop;

  constructor(
    private readonly context: Context,
    private readonly broker: Broker,
    /** Is told the exchanges whose queues are to be consumed. */
    follow: (exchanges: string[]) => Promise<void>,
  ) {
    this.loop = new Loop(context, 'binding exchanges', REBIND_MS, async () => {
      const all = byExchange(await readBindings(context.database));
      const isInUse = await Promise.all(all.map(([exchange, bindings]) => this.isInUse(exchange, bindings)));
      await follow(all.filter((_, index) => isInUse[index]).map(([exchange]) => exchange));
      const warn = sparingWarnings(context.logger);
      for (const { exchange, reason } of await this.update(all))
        warn('Cannot bind to the exchange of a trigger', { queue: broker.exchangeQueues.nameOf(exchange), reason });
    });
    broker.onReady(() => this.loop.runSoon());
  }

  /** After a change of the plan's versions. Resolves once its bindings exist, or to why they do not. */
  async updateFor(planName: string): Promise<Unbound[]> {
    const { database } = this.context;
    let bindings = await readBindings(database, planName);
    if (bindings.length === 0) return [];
    // A replica that holds a lease may be about to remove what the plan now needs.
    for (let polls = 0; polls < MAX_LEASE_POLLS && bindings.some(({ isLeased }) => isLeased); polls++) {
      await sleep(LEASE_POLL_MS);
      bindings = await readBindings(database, planName);
    }
    this.loop.runSoon();
    return this.update(byExchange(bindings));
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async update(all: [string, BindingState[]][]): Promise<Unbound[]> {
    const updates = all.map(async ([exchange, bindings]) => {
      const keys = bindings.filter(({ retiredAt }) => retiredAt === null).map(({ routingKey }) => routingKey);
      const error = await this.broker.exchangeQueues.bind(exchange, keys).catch((error: Error) => error);
      if (error) return [{ exchange, reason: reasonOf(error) }];
      // Only now, so that a message which both an old and a new binding match is never without one.
      if (keys.length < bindings.length) await this.removeRetired(exchange);
      return [];
    });
    return (await Promise.all(updates)).flat();
  }

  private async removeRetired(exchange: string): Promise<void> {
    const { database, clock } = this.context;
    const { exchangeQueues } = this.broker;
    const [leasedUntil, longAgo] = [clock.now() + LEASE_MS, clock.now() - RETIRED_MS];
    const retired = await leaseRetired(database, exchange, leasedUntil);
    const isGone = async () => {
      await exchangeQueues.unbind(exchange, retired.unwanted);
      return retired.mayDeleteQueue ? exchangeQueues.deleteIfIdle(exchange) : exchangeQueues.isEmpty(exchange);
    };
    // After a failure, the next pass tries again.
    await releaseRetired(database, exchange, leasedUntil, (await isGone().catch(() => false)) ? longAgo : 0);
  }

  /** A queue that no plan needs any more is consumed until it is empty. */
  private async isInUse(exchange: string, bindings: BindingState[]): Promise<boolean> {
    const longAgo = this.context.clock.now() - RETIRED_MS;
    if (bindings.some(({ retiredAt }) => retiredAt === null || retiredAt > longAgo)) return true;
    return !(await this.broker.exchangeQueues.isEmpty(exchange));
  }
}

function byExchange(bindings: BindingState[]): [string, BindingState[]][] {
  return [...groupBy(bindings, ({ exchange }) => exchange)];
}
