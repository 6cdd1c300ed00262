import { randomBytes } from 'node:crypto';
import type pg from 'pg';
import type { Logger } from 'winston';
import { Client } from './client.ts';
import { REQUIRE_WRITABLE, whyReadOnly } from './writable.ts';

const CHANNEL = 'shiftline';
/** Postgres takes payloads below 8,000 bytes, and the sender's id is part of that. */
const MAX_PAYLOAD_BYTES = 7900;
const MAX_WAITING = 10_000;
const CHECK_EVERY_MS = 1000;

// Nobody needs a hint to be durable, so its commit waits for neither the disk nor a standby.
const NOTIFY = `select set_config('synchronous_commit', 'off', true), count(pg_notify('${CHANNEL}', payload))
  from unnest($1::text[]) as payload`;

/** Hints between replicas, by LISTEN and NOTIFY on a connection of their own, which also notices outages. */
export class ReplicaNews {
  /** Starts each payload, so that we can ignore our own. A backend's process id would not do behind a pooler. */
  private readonly senderId = randomBytes(8).toString('hex');
  private readonly listeners: ((payload: string) => void)[] = [];
  private readonly waiting = new Set<string>();
  private client: pg.Client | undefined;
  private timer: NodeJS.Timeout | undefined;
  private exchanging: Promise<void> | undefined;
  /** These two are set during an outage. */
  private outage: string | undefined;
  private onRecovery: (() => void) | undefined;
  private closed = false;

  /** `onOutage` is called on each failure, and returns a function to call if the next try succeeds. */
  constructor(
    private readonly config: pg.ClientConfig,
    private readonly logger: Logger,
    private readonly onOutage: () => () => void,
  ) {}

  async start(): Promise<void> {
    // A connection that only listens would never notice that its server is gone.
    this.timer = setInterval(() => this.wake(), CHECK_EVERY_MS).unref();
    this.wake();
    await this.exchanging;
  }

  listen(listener: (payload: string) => void): void {
    this.listeners.push(listener);
  }

  send(payload: string): void {
    if (Buffer.byteLength(payload) > MAX_PAYLOAD_BYTES || payload.includes('\0')) {
      this.logger.warn('News for other replicas was dropped: NOTIFY cannot carry it', { length: payload.length });
    } else if (this.client && this.waiting.size < MAX_WAITING) {
      this.waiting.add(this.senderId + payload);
      this.wake();
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    clearInterval(this.timer);
    await this.exchanging;
    await this.client?.end();
  }

  private wake(): void {
    if (this.closed) return;
    this.exchanging ??= this.exchange();
  }

  /** Connects if need be, then sends all that waits, in one statement at a time. */
  private async exchange(): Promise<void> {
    try {
      const client = await (this.client ?? this.connect());
      if (this.onRecovery) this.logger.info('Postgres is reachable again');
      this.onRecovery?.();
      this.onRecovery = this.outage = undefined;
      do {
        const payloads = [...this.waiting];
        this.waiting.clear();
        await (payloads.length > 0 ? client.query(NOTIFY, [payloads]) : client.query(REQUIRE_WRITABLE));
      } while (this.waiting.size > 0);
    } catch (error) {
      const outage = whyReadOnly(error) ? 'Postgres takes no writes' : 'Postgres is unreachable';
      if (outage !== this.outage) this.logger.warn(outage, { reason: (error as Error).message });
      this.outage = outage;
      this.onRecovery = this.onOutage();
      void this.client?.end();
      this.client = undefined;
    } finally {
      this.exchanging = undefined;
    }
  }

  private async connect(): Promise<pg.Client> {
    const client = new Client(this.config);
    client.on('notification', ({ payload = '' }) => {
      if (payload.startsWith(this.senderId)) return;
      for (const listener of this.listeners) listener(payload.slice(this.senderId.length));
    });
    await client.connect();
    this.client = client;
    await client.query(`${REQUIRE_WRITABLE}; listen ${CHANNEL}`);
    return client;
  }
}
