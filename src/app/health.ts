import { sql } from 'drizzle-orm';
import type { Broker } from '../broker/index.ts';
import { Refusal } from '../common/errors.ts';
import { within } from '../common/within.ts';
import type { Database } from '../store/database/index.ts';

const PROBE_TIMEOUT_MS = 3000;

export function readinessCheck(database: Database, broker: Broker | undefined) {
  // It needs no key, so callers share one probe and cannot use up the connections.
  let probe: Promise<boolean> | undefined;
  async function answers(): Promise<boolean> {
    const rows = await database.query(sql`select 1`).catch(() => undefined);
    probe = undefined;
    return rows !== undefined;
  }

  // Commands are accepted while the broker is down, so only the database decides.
  return async () => {
    probe ??= answers();
    const isUp = await within(PROBE_TIMEOUT_MS, probe);
    const health = { database: isUp ? 'up' : 'down', broker: broker ? (broker.canPublish ? 'up' : 'down') : 'none' };
    if (!isUp) throw new Refusal('UNAVAILABLE', 'The database does not answer.', health);
    return JSON.stringify(health);
  };
}
