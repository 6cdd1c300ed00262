/**
 * Settings, prepared statements, LISTEN and the version guard all live in a session. Behind a pooler in transaction
 * mode they would be lost, and would reach its other clients, so this check runs before anything is set.
 */

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { within } from '../../common/time/within.ts';
import { PostgresClient, type PostgresConfig } from '../../postgres/client.ts';

/**
 * Which backends answer a client proves nothing beside other traffic. But only a client that keeps its session between
 * transactions can be notified while it is idle.
 */
export async function requireOwnSessions(config: PostgresConfig, timeoutMs: number): Promise<void> {
  const [listener, notifier] = [new PostgresClient(config), new PostgresClient(config)];
  try {
    await listener.connect();
    const { rows } = await listener.query('select pg_backend_pid() as pid');
    // Postgres tells a new client its real process id, and a pooler invents one.
    if (rows[0].pid === (listener as unknown as { processID: number }).processID) return;

    const channel = `shiftline_${randomBytes(8).toString('hex')}`;
    await listener.query(`listen ${channel}`);
    const heard = once(listener, 'notification');
    heard.catch(() => {});
    const sent = notifier.connect().then(() => notifier.query(`notify ${channel}`));
    if (!(await within(timeoutMs, sent)))
      throw new Error(
        "it is a pooler that has no second connection to give; raise the pool's size to 11 for each replica",
      );
    if (await within(timeoutMs * 0.3, heard)) return;
    throw new Error(
      'it is a pooler in transaction or statement mode, and Shiftline needs sessions of its own; ' +
        "use your provider's direct or session-mode address, or give the database pool_mode=session in PgBouncer",
    );
  } finally {
    await Promise.all([listener.end(), notifier.end()]);
  }
}
