import { sql } from 'drizzle-orm';
import pg from 'pg';
import type { Clock } from '../../common/time/clock.ts';
import { MINUTE_MS } from '../../common/time/units.ts';
import { Client } from './client.ts';
import { asDatabaseError, reasonOf } from './failure.ts';
import type { Database } from './index.ts';
import { type MigrationOptions, migrate, readMigrations } from './migrate.ts';
import { Pool } from './pool.ts';
import { ReplicaNews } from './replica-news.ts';
import { guardSession, NAME_SESSION, NEWER_DATABASE } from './version-guard.ts';

const MAX_CONNECTIONS = 10;

/** Connects to a Postgres server, and migrates it. */
export async function openServer(
  url: string,
  timeoutMs: number,
  clock: Clock,
  options: MigrationOptions,
): Promise<Database> {
  const config: pg.ClientConfig = {
    connectionString: url,
    fallback_application_name: 'shiftline',
    connectionTimeoutMillis: timeoutMs / 2,
    keepAlive: true,
    keepAliveInitialDelayMillis: timeoutMs,
  };
  const description = describe(config);
  const idleLimit = (ms: number) => `set idle_in_transaction_session_timeout = ${ms};`;

  // A migration, or the wait for another replica's, takes as long as it takes, unless that replica freezes.
  const noTimeouts = 'set statement_timeout = 0; set lock_timeout = 0;';
  const untimed = new Pool(config, NAME_SESSION + idleLimit(MINUTE_MS) + noTimeouts, clock);
  try {
    await requireOwnSession({ ...config, query_timeout: timeoutMs });
    await requireUnicode(untimed);
    await migrate(untimed, options, true);
  } catch (error) {
    const reason = reasonOf(error);
    const advice = reason === NEWER_DATABASE ? '' : ' Check DATABASE_URL, and that the server is running.';
    throw new Error(`Cannot use ${description}: ${reason}.${advice}`);
  } finally {
    await untimed.close();
  }

  // A live server cancels a slow statement itself. The client's longer limit is for a server that has stopped answering.
  const pool = new Pool(
    { ...config, query_timeout: timeoutMs * 1.2, max: MAX_CONNECTIONS, idleTimeoutMillis: MINUTE_MS },
    // A replica that freezes inside a transaction must lose its locks before those who wait for them give up.
    `${idleLimit(timeoutMs / 2)} set statement_timeout = ${timeoutMs}; ${guardSession(readMigrations().length)}`,
    clock,
  );
  // Notifications wait for no lock and no disk, so their connection can tell much sooner that the server is gone.
  const shortTimeouts = { ...config, query_timeout: timeoutMs * 0.3, connectionTimeoutMillis: timeoutMs * 0.3 };
  const news = new ReplicaNews(shortTimeouts, options.logger, () => pool.watchForSilence());
  await news.start();
  return {
    ...pool.operations,
    description,
    tellReplicas: (payload) => news.send(payload),
    onReplicaNews: (listener) => news.listen(listener),
    close: async () => {
      await Promise.all([news.close(), pool.close()]);
    },
  };
}

function describe(config: pg.ClientConfig): string {
  try {
    const { host, port, database } = new pg.Client(config);
    // Then the password was read as part of the address, and must not be shown.
    if (database?.includes('@')) throw new Error('Invalid URL');
    return `Postgres at ${host}:${port}/${database}`;
  } catch (error) {
    throw new Error(
      `DATABASE_URL cannot be used: ${(error as Error).message}. It reads postgres://user:password@host:5432/database, ` +
        'with any of # / ? % in the password percent-encoded.',
    );
  }
}

async function requireUnicode(pool: Pool): Promise<void> {
  const [row] = await pool.operations.query<{ name: string }>(sql`select current_setting('server_encoding') as name`);
  // SQL_ASCII converts nothing, so it keeps UTF-8 intact.
  if (row?.name !== 'UTF8' && row?.name !== 'SQL_ASCII') {
    throw new Error(`its encoding, ${row?.name}, cannot hold every script; create the database with ENCODING 'UTF8'`);
  }
}

async function backendOf(client: pg.Client): Promise<number> {
  return (await client.query('select pg_backend_pid() as pid')).rows[0].pid;
}

/**
 * Settings, prepared statements and LISTEN all live in a session. Behind a pooler in transaction mode they would be
 * lost, and would reach its other clients, so this runs before anything is set.
 */
async function requireOwnSession(config: pg.ClientConfig): Promise<void> {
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
    // Postgres tells a new client its real process id, and a pooler invents one.
    if (backend === (client as unknown as { processID: number }).processID) return;
    // A pooler that shares sessions either changes this client's backend between queries, or gives it to another too.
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
