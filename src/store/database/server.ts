import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import { type Clock, systemClock } from '../../common/time/clock.ts';
import { MINUTE_MS } from '../../common/time/units.ts';
import { addressOf, postgresConfig } from '../../postgres/client.ts';
import { Client } from './client.ts';
import { asDatabaseError, describeFailure, reasonOf } from './failure.ts';
import type { Database, Store } from './index.ts';
import { type MigrationOptions, migrate, readMigrations } from './migrate.ts';
import { Pool } from './pool.ts';
import { requireOwnSessions } from './pooler.ts';
import { ReplicaNews } from './replica-news.ts';
import { guardSession, NAME_SESSION } from './version-guard.ts';
import { REQUIRE_WRITABLE, whyReadOnly } from './writable.ts';

const MAX_CONNECTIONS = 10;
const LOOK_AGAIN_MS = 1000;

type Server = ReturnType<typeof serverAt>;

/** Connects to a Postgres server, waits until it takes writes, and migrates it. */
export async function openServer(
  url: string,
  timeoutMs: number,
  clock: Clock,
  options: MigrationOptions,
): Promise<Database> {
  const server = serverAt(url, timeoutMs);
  const { config, description } = server;
  const untimed = untimedPool(server, clock);
  try {
    await waitUntilWritable(server, options);
    await requireOwnSessions({ ...config, query_timeout: timeoutMs }, timeoutMs);
    await requireUnicode(untimed);
    await migrate(untimed, options, true);
  } catch (error) {
    throw cannotUse(server, error);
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
  const shortMs = timeoutMs * 0.3;
  const connectionTimeoutMillis = config.url.parameters.connect_timeout ? config.connectionTimeoutMillis : shortMs;
  const shortTimeouts = { ...config, query_timeout: shortMs, connectionTimeoutMillis };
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

export async function openServerStore(url: string, timeoutMs: number, isForWriting: boolean): Promise<Store> {
  const server = serverAt(url, timeoutMs);
  const pool = untimedPool(server, systemClock);
  try {
    if (isForWriting) await requireWritable(server);
    await requireOwnSessions({ ...server.config, query_timeout: timeoutMs }, timeoutMs);
    await requireUnicode(pool);
  } catch (error) {
    await pool.close();
    throw cannotUse(server, error);
  }
  return { pool, description: server.description, isShared: true, close: () => pool.close() };
}

function serverAt(url: string, timeoutMs: number) {
  try {
    const config = postgresConfig(url, {
      fallback_application_name: 'shiftline',
      connectionTimeoutMillis: timeoutMs / 2,
      keepAlive: true,
      keepAliveInitialDelayMillis: timeoutMs,
    });
    const wanted = config.url.parameters.target_session_attrs;
    if (wanted && /standby|read-only/.test(wanted))
      throw new Error(`target_session_attrs is ${wanted}, and Shiftline must write; remove it, or make it read-write`);
    return { config, timeoutMs, description: `Postgres at ${addressOf(config)}` };
  } catch (error) {
    throw new Error(`DATABASE_URL cannot be used: ${(error as Error).message}.`);
  }
}

const idleLimit = (ms: number) => `set idle_in_transaction_session_timeout = ${ms};`;

/** A migration, or the wait for another replica's, takes as long as it takes, unless that replica freezes. */
function untimedPool({ config }: Server, clock: Clock): Pool {
  const setUp = `${NAME_SESSION} ${idleLimit(MINUTE_MS)} set statement_timeout = 0; set lock_timeout = 0;`;
  return new Pool({ ...config, query_timeout: undefined }, setUp, clock);
}

function cannotUse({ description }: Server, error: unknown): Error {
  const reason = reasonOf(error);
  // A reason with a second clause has its own advice.
  const needsAdvice = describeFailure(error) && !/[;.] /.test(reason);
  const advice = needsAdvice ? ' Check DATABASE_URL, and that the server is running.' : '';
  return new Error(`Cannot use ${description}: ${reason}.${advice}`);
}

/** It asks on a connection that sets nothing, as this may yet turn out to be a pooler. */
async function requireWritable({ config, timeoutMs }: Server): Promise<void> {
  const client = new Client({ ...config, query_timeout: timeoutMs });
  try {
    await client.connect();
    await client.query(REQUIRE_WRITABLE);
  } catch (error) {
    throw asDatabaseError(error);
  } finally {
    await client.end();
  }
}

async function waitUntilWritable(server: Server, { logger, onWait }: MigrationOptions): Promise<void> {
  for (let isWaiting = false; ; await sleep(LOOK_AGAIN_MS)) {
    try {
      return await requireWritable(server);
    } catch (error) {
      // A failover may well break a connection or two.
      if (isWaiting) continue;
      const reason = whyReadOnly(error);
      if (!reason) throw error;
      isWaiting = true;
      logger.warn('The start waits until Postgres takes writes', { reason: (error as Error).message });
      await onWait?.(reason);
    }
  }
}

async function requireUnicode(pool: Pool): Promise<void> {
  const [row] = await pool.operations.query<{ name: string }>(sql`select current_setting('server_encoding') as name`);
  // SQL_ASCII converts nothing, so it keeps UTF-8 intact.
  if (row?.name !== 'UTF8' && row?.name !== 'SQL_ASCII') {
    throw new Error(`its encoding, ${row?.name}, cannot hold every script; create the database with ENCODING 'UTF8'`);
  }
}
