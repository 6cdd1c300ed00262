/** Grants permits. The plans take turns, so that one with many keys does not keep another's tasks held. */

import { type Context, Loop } from '../../background/loop.ts';
import { findWaitingKeys, grantPermits } from '../../store/coordination/permits.ts';
import type { OutboxDispatcher } from './outbox-dispatcher.ts';

const KEYS_AT_ONCE = 500;
/** A replica looks at the keys that its own commits touch. The sweep finds those that another replica never got to. */
const SWEEP_MS = 1000;
/** After each page, the sweep rests this many times as long as the page took. */
const SWEEP_REST = 9;
/** Keys are hashes, so this bounds their bytes. Those that do not fit are left to the sweep. */
const MAX_KEYS = 100_000;

export class Admission {
  /** By plan, in the order of their turns: when to look at each key next. */
  private readonly dueAt = new Map<string, Map<string, number>>();
  private sweptUpTo = '';
  private readonly granting: Loop;
  private readonly sweeping: Loop;

  constructor(
    private readonly context: Context,
    private readonly outboxDispatcher: OutboxDispatcher,
  ) {
    this.granting = new Loop(context, 'granting permits', SWEEP_MS, () => this.grant());
    this.sweeping = new Loop(context, 'finding held tasks', SWEEP_MS, () => this.sweep());
  }

  lookAt(key: string, planName: string, time = 0): void {
    const keys = this.dueAt.get(planName) ?? new Map<string, number>();
    this.dueAt.set(planName, keys);
    if (keys.size >= MAX_KEYS / this.dueAt.size && !keys.has(key)) return;
    keys.set(key, Math.min(time, keys.get(key) ?? Infinity));
    this.granting.runBy(time);
  }

  async stop(): Promise<void> {
    await Promise.all([this.granting.stop(), this.sweeping.stop()]);
  }

  private async grant(): Promise<void> {
    const now = this.context.clock.now();
    const keys = this.takeDueKeys(now);
    if (keys.length === 0) return;
    const { grants, lookAgain } = await grantPermits(this.context.database, keys, now);
    for (const { key, planName, dueAt } of lookAgain) this.lookAt(key, planName, dueAt);
    for (const { planName, ...entry } of grants) this.outboxDispatcher.post(entry, planName);
  }

  private takeDueKeys(now: number): string[] {
    const taken = new Set<string>();
    for (const [planName, keys] of [...this.dueAt]) {
      // A plan takes half of what is left, so that the next ones have room too.
      const most = taken.size + Math.ceil((KEYS_AT_ONCE - taken.size) / Math.min(2, this.dueAt.size));
      const before = keys.size;
      for (const [key, time] of keys) {
        if (time > now || taken.size >= most) {
          this.granting.runBy(time);
          if (time <= now) break;
        } else if (keys.delete(key)) taken.add(key);
      }
      // A plan that has had its turn goes to the back.
      if (keys.size < before) this.dueAt.delete(planName);
      if (keys.size > 0) this.dueAt.set(planName, keys);
    }
    return [...taken];
  }

  private async sweep(): Promise<void> {
    const { database, clock } = this.context;
    const startedAt = performance.now();
    const { keys, lastKey } = await findWaitingKeys(database, this.sweptUpTo, clock.now());
    for (const { key, planName, dueAt } of keys) this.lookAt(key, planName, dueAt);
    this.sweptUpTo = lastKey ?? '';
    if (lastKey) this.sweeping.runBy(clock.now() + SWEEP_REST * (performance.now() - startedAt));
  }
}
