import type pg from 'pg';
import { Client } from './client.ts';
import { asDatabaseError } from './failure.ts';

async function backendOf(client: pg.Client): Promise<number> {
  return (await client.query('select pg_backend_pid() as pid')).rows[0].pid;
}

/**
 * Settings, prepared statements and LISTEN all live in a session. Behind a pooler in transaction mode they would be
 * lost, and would reach its other clients, so this runs before anything is set.
 */
export async function requireOwnSession(config: pg.ClientConfig): Promise<void> {
  const clients: pg.Client[] = [];
  async function connect(): Promise<pg.Client> {
    const client = new Client(config);
    clients.push(client);
    await client.connect();
    return client;
  }

  try {
    const client = await connect();
    const backend = await backendOf(client);
    // Only a pooler makes up the process id that it greets a client with.
    if (backend === (client as unknown as { processID: number }).processID) return;
    // A shared pool hands out its connections in turn, or else the same one to everybody.
    if ((await backendOf(client)) === backend && (await backendOf(await connect())) !== backend) return;
  } catch (error) {
    throw asDatabaseError(error);
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
  throw new Error(
    'it is a pooler in transaction or statement mode, and Shiftline needs sessions of its own; ' +
      'give its database pool_mode=session in PgBouncer, or connect to Postgres directly',
  );
}
