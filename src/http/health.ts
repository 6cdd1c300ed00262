import { sql } from 'drizzle-orm';
import type { Express } from 'express';
import type { Broker } from '../broker/index.ts';
import { Refusal } from '../common/errors.ts';
import { within } from '../common/within.ts';
import type { Database } from '../store/database/index.ts';
import { sendData } from './send.ts';

const PROBE_TIMEOUT_MS = 3000;

export function mountHealth(app: Express, database: Database, broker: Broker | undefined): void {
  // These routes need no key, so callers share one probe and cannot use up the connections.
  let probe: Promise<boolean> | undefined;
  async function answers(): Promise<boolean> {
    const rows = await database.query(sql`select 1`).catch(() => undefined);
    probe = undefined;
    return rows !== undefined;
  }

  app.get('/health/live', (_request, response) => sendData(response, '{"live":true}'));

  // Commands are accepted while the broker is down, so only the database decides.
  app.get('/health/ready', async (_request, response) => {
    probe ??= answers();
    const isUp = await within(PROBE_TIMEOUT_MS, probe);
    const health = { database: isUp ? 'up' : 'down', broker: broker ? (broker.canPublish ? 'up' : 'down') : 'none' };
    if (!isUp) throw new Refusal('UNAVAILABLE', 'The database does not answer.', health);
    sendData(response, JSON.stringify(health));
  });
}
