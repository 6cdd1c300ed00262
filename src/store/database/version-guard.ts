/**
 * Keeps a running replica from using a database that another version has migrated. Each of its sessions takes a shared
 * lock, and then checks the journal. A migration ends those sessions, and their successors fail the check. To the
 * replica that is an outage, in which it acknowledges nothing and keeps its messages.
 */

import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import type { Queryable } from './index.ts';

const LOCK = `hashtextextended('shiftline.version', 0)`;
const END_AGAIN_MS = 50;
/** A replica of version 0.1.0 that has lost its sessions tries again each second. */
const LOOK_AGAIN_MS = 1200;

export const NEWER_DATABASE =
  'a newer version of Shiftline has migrated it. Run that version, or restore a backup from before the upgrade';

/** SQL for each new session of a replica that knows this many migrations. */
export const guardSession = (migrations: number) => `
  do $$ declare applied integer; begin
    if not pg_try_advisory_lock_shared(${LOCK}) then raise 'the database is being migrated'; end if;
    select count(*) into applied from shiftline.migrations;
    if applied > ${migrations} then raise 'the database cannot be used: ${NEWER_DATABASE}'; end if;
    if applied < ${migrations} then raise 'the database is from an older version. Restart Shiftline to migrate it'; end if;
  end $$;`;

/** SQL for a session that migrates, by which `findUnguardedSessions` tells it from a replica's. */
export const NAME_SESSION = `set application_name = 'shiftline migration';`;

/**
 * Takes the lock until the transaction ends, and tells whether that was possible. `shared` fails during a migration,
 * and lets a later one end this session. `exclusive` fails beside a replica, and keeps new ones out.
 */
export async function tryVersionLock(transaction: Queryable, mode: 'shared' | 'exclusive'): Promise<boolean> {
  const take = mode === 'shared' ? 'pg_try_advisory_xact_lock_shared' : 'pg_try_advisory_xact_lock';
  return (await transaction.query(sql.raw(`select where ${take}(${LOCK})`))).length > 0;
}

/** No replica has a session from when this returns until the transaction ends. */
export async function endOtherSessions(transaction: Queryable, database: Queryable): Promise<void> {
  const tryLock = sql.raw(`select pg_backend_pid() as pid where not pg_try_advisory_xact_lock(${LOCK})`);
  const [waiter] = await transaction.query<{ pid: number }>(tryLock);
  if (!waiter) return;
  // A request that waits for the lock keeps new sessions from taking it, while another connection ends its holders.
  const locked = transaction.query(sql.raw(`select pg_advisory_xact_lock(${LOCK})`)).then(() => true);
  const endHolders = sql.raw(`
    select pg_terminate_backend(pid) from pg_locks
    where locktype = 'advisory' and mode = 'ShareLock' and granted and (classid::bigint << 32 | objid::bigint) = ${LOCK}
      and database = (select oid from pg_database where datname = current_database())`);
  try {
    while (!(await Promise.race([locked, sleep(END_AGAIN_MS)]))) await database.query(endHolders);
  } catch (error) {
    // They may be another role's, and then the request would wait for ever.
    await database.query(sql`select pg_cancel_backend(${waiter.pid})`);
    throw error;
  }
}

export interface Session {
  pid: number;
  applicationName: string;
  address: string | null;
}

/**
 * Version 0.1.0 has no guard, and would park every reply once its tables had changed. So its sessions must be gone
 * first. They have its default name, or the one in our own URL; with any other, they show by what they last ran.
 */
export async function findUnguardedSessions(transaction: Queryable): Promise<Session[]> {
  async function look() {
    // A transaction would otherwise keep seeing the sessions that it saw first.
    await transaction.query(sql`select pg_stat_clear_snapshot()`);
    return transaction.query<Session>(sql`
      select pid, application_name as "applicationName", host(client_addr) as address from pg_stat_activity
      where datname = current_database() and application_name <> current_setting('application_name')
        and (query like '%"shiftline".%' or application_name in (
          'shiftline', (select nullif(reset_val, '') from pg_settings where name = 'application_name')))`);
  }
  const sessions = await look();
  return sessions.length > 0 ? sessions : sleep(LOOK_AGAIN_MS).then(look);
}
