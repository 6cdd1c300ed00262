import type { ChannelModel } from 'amqplib';
import { within } from '../common/time/within.ts';
import { Connection, type ConnectionOptions } from './connection.ts';
import { ConsumerChannels } from './consumer-channels.ts';
import { Subscription, type SubscriptionHost } from './subscription.ts';

/** Some hosted brokers close a connection whose consumers' prefetches add up to more. */
const MAX_PREFETCH = 999;
/** Leaves each queue a prefetch of at least 1, beside those that the service fixes for its reply queues. */
const MAX_QUEUES = 400;
const CLOSE_TIMEOUT_MS = 1000;
const CHECK_EVERY_MS = 1000;
/** Further subscriptions take turns, so that many idle queues are no burden on the broker. */
const CHECKS_AT_ONCE = 4;

interface Demand {
  prefetch: number;
  isFixed: boolean;
}

/** One connection, whose subscriptions share its channels and its prefetch. */
export class ConsumingConnection {
  readonly connection: Connection;
  private readonly subscriptions = new Map<Subscription, Demand>();
  private channels: ConsumerChannels | undefined;
  /** The most that a prefetch may be unless it is fixed. */
  private share = MAX_PREFETCH;
  private rebalancing: NodeJS.Immediate | undefined;
  private toCheck: Subscription[] = [];
  private readonly checking = setInterval(() => this.checkSome(), CHECK_EVERY_MS).unref();

  constructor(options: ConnectionOptions) {
    const opened = async (model: ChannelModel) => {
      await options.opened?.(model);
      this.channels = new ConsumerChannels(model);
      this.rebalance();
    };
    this.connection = new Connection({ ...options, opened });
  }

  get hasRoom(): boolean {
    return this.subscriptions.size < MAX_QUEUES;
  }

  add(queue: string, demand: Demand, host: Pick<SubscriptionHost, 'declare' | 'receive' | 'warn'>): Subscription {
    const subscription: Subscription = new Subscription(queue, {
      ...host,
      channels: () => (this.channels?.model === this.connection.model ? this.channels : undefined),
      prefetch: () => (demand.isFixed ? demand.prefetch : Math.min(demand.prefetch, this.share)),
      stopped: () => this.subscriptions.delete(subscription) && this.rebalanceSoon(),
    });
    this.subscriptions.set(subscription, demand);
    this.rebalanceSoon();
    return subscription;
  }

  async close(): Promise<void> {
    clearInterval(this.checking);
    for (const subscription of this.subscriptions.keys()) subscription.abandon();
    if (this.channels) await within(CLOSE_TIMEOUT_MS, this.channels.close());
    await this.connection.close();
  }

  private checkSome(): void {
    if (this.toCheck.length === 0) this.toCheck = [...this.subscriptions.keys()];
    for (const subscription of this.toCheck.splice(0, CHECKS_AT_ONCE)) void subscription.check();
  }

  /** Queues often come and go many at a time. */
  private rebalanceSoon(): void {
    this.rebalancing ??= setImmediate(() => {
      this.rebalancing = undefined;
      this.rebalance();
    });
  }

  private rebalance(): void {
    const fixed = [...this.subscriptions.values()].filter(({ isFixed }) => isFixed);
    const left = fixed.reduce((rest, { prefetch }) => rest - prefetch, MAX_PREFETCH);
    this.share = Math.max(1, Math.floor(left / Math.max(1, this.subscriptions.size - fixed.length)));
    for (const subscription of this.subscriptions.keys()) subscription.update();
  }
}
