import { type Context, Loop } from '../../background/loop.ts';
import { findWaitingKeys, grantPermits, KEY_PAGE } from '../../store/coordination/permits.ts';
import type { OutboxDispatcher } from './outbox-dispatcher.ts';

/** A replica looks at the keys that its own commits touch. The sweep finds those that a dead replica never got to. */
const SWEEP_MS = 1000;

export class Admission {
  /** When to look at each key next. */
  private readonly dueAt = new Map<string, number>();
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

  lookAt(key: string, time = 0): void {
    this.dueAt.set(key, Math.min(time, this.dueAt.get(key) ?? Infinity));
    this.granting.runBy(time);
  }

  async stop(): Promise<void> {
    await Promise.all([this.granting.stop(), this.sweeping.stop()]);
  }

  private async grant(): Promise<void> {
    const now = this.context.clock.now();
    const keys: string[] = [];
    for (const [key, time] of this.dueAt) {
      if (time <= now && keys.length < KEY_PAGE) keys.push(key);
      else this.granting.runBy(time);
    }
    if (keys.length === 0) return;
    for (const key of keys) this.dueAt.delete(key);

    const { outboxMessages, lookAgainAt } = await grantPermits(this.context.database, keys, now);
    for (const [key, time] of lookAgainAt) if (time !== null) this.lookAt(key, time);
    await Promise.all(outboxMessages.map((outboxMessage) => this.outboxDispatcher.deliver(outboxMessage)));
  }

  private async sweep(): Promise<void> {
    const keys = await findWaitingKeys(this.context.database, this.sweptUpTo);
    for (const key of keys) this.lookAt(key);
    this.sweptUpTo = keys[KEY_PAGE - 1] ?? '';
  }
}
