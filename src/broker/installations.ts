/**
 * Installations with different databases may share a virtual host, and so the reply queue. Each therefore has a second
 * reply queue of its own, and a report of an unknown task goes round those. The last installation to get it parks it.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { MINUTE_MS } from '../common/time/units.ts';
import type { Warn } from '../common/warnings.ts';
import { INSTALLATIONS_EXCHANGE, ownReplyQueue } from './names.ts';
import type { Publisher } from './publisher.ts';
import type { Delivery, Destination, Reply } from './types.ts';

const EVERYONE: Destination = { kind: 'fanout', name: INSTALLATIONS_EXCHANGE };
/** How long the others get to answer a greeting, before a report may be parked for want of them. */
const ANSWER_MS = 1000;
const RETRY_MS = 500;

const HEADER = 'x-shiftline-installations';
const note = z.object({
  /**
   * `hello` asks the others for a `welcome`. `parked` is a copy of a report that its sender has parked, for an
   * installation that it has not met because that one has been down all along.
   */
  kind: z.enum(['hello', 'welcome', 'report', 'parked']),
  /** The installations that have had it. */
  from: z.array(z.guid()).nonempty(),
});
type Note = z.infer<typeof note>;

/** What the database knows. */
export interface InstallationRegistry {
  id: string;
  others(): Promise<string[]>;
  /** Resolves to whether it is new. */
  remember(otherId: string): Promise<boolean>;
}

export class Installations {
  private introduced = () => {};
  private readonly answered = new Promise<void>((resolve) => {
    this.introduced = resolve;
  });

  constructor(
    private readonly registry: InstallationRegistry,
    private readonly publisher: Publisher,
    private readonly isMissing: (queue: string) => Promise<boolean>,
    private readonly warn: Warn,
  ) {}

  /** Call it on each new connection, once this installation's own queue is there to take the answers. */
  introduce(): void {
    void this.greet('hello').then(() => setTimeout(this.introduced, ANSWER_MS).unref());
  }

  /** For a message from the queue that all installations read. */
  fromSharedQueue(delivery: Delivery, handler: (reply: Reply) => void): void {
    handler(Object.assign(delivery, { passOn: () => this.passOn(delivery, []) }));
  }

  fromOwnQueue(delivery: Delivery, handler: (reply: Reply) => void): void {
    const { kind = 'report', from = [] } = note.safeParse(delivery.headers?.[HEADER]).data ?? {};
    if (kind !== 'report' && from[0] === this.registry.id) delivery.ack();
    else if (kind === 'hello' || kind === 'welcome') void this.meet(delivery, kind, from[0] as string);
    else if (kind === 'report') handler({ ...delivery, passOn: () => this.passOn(delivery, from) });
    else handler({ ...delivery, passOn: async () => finish(delivery, 'copied') });
  }

  private async meet(delivery: Delivery, kind: Note['kind'], otherId: string): Promise<void> {
    if (await this.untilAnswered(() => this.registry.remember(otherId)))
      this.warn('Another installation shares this virtual host', { reason: `it reads ${ownReplyQueue(otherId)}` });
    if (kind === 'hello') await this.greet('welcome');
    delivery.ack();
  }

  /** Expires, because an installation that was down greets the others itself when it is back. */
  private greet(kind: Note['kind']): Promise<unknown> {
    const options = { expiration: MINUTE_MS, headers: this.headers(kind) };
    return this.publisher.send(EVERYONE, Buffer.alloc(0), options);
  }

  private async passOn(delivery: Delivery, from: string[]): Promise<boolean> {
    await this.answered;
    for (const other of await this.untilAnswered(this.registry.others)) {
      const queue = ownReplyQueue(other);
      // Deleting its queue is how an installation is retired.
      if (from.includes(other) || (await this.isMissing(queue))) continue;
      const outcome = await delivery.copyTo({ kind: 'queue', name: queue }, this.headers('report', from));
      if (outcome !== 'refused') return finish(delivery, outcome);
    }
    const outcome = await delivery.copyTo(EVERYONE, this.headers('parked'));
    return outcome === 'failed' && finish(delivery, outcome);
  }

  /** Waits through an outage of the database, without keeping a stopped service from exiting. */
  private async untilAnswered<T>(query: () => Promise<T>): Promise<T> {
    for (; ; await sleep(RETRY_MS, undefined, { ref: false })) {
      const [outcome] = await Promise.allSettled([query()]);
      if (outcome.status === 'fulfilled') return outcome.value;
    }
  }

  private headers(kind: Note['kind'], from: string[] = []) {
    return { [HEADER]: { kind, from: [this.registry.id, ...from] } };
  }
}

/** Acknowledges a report that has a copy elsewhere, and leaves any other on its queue. */
function finish(delivery: Delivery, outcome: 'copied' | 'failed'): true {
  if (outcome === 'copied') delivery.ack();
  else delivery.requeue();
  return true;
}
