import { closeSync, existsSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { readdir, rename, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';
import { sql } from 'drizzle-orm';
import type { Logger } from 'winston';
import { syncPath } from '../../../common/sync-path.ts';
import type { Clock } from '../../../common/time/clock.ts';
import { MIB } from '../../../common/time/units.ts';
import { describeFailure, reasonOf } from '../failure.ts';
import type { Database, Queryable, Store } from '../index.ts';
import { type MigrationOptions, migrate } from '../migrate.ts';
import { Pool } from '../pool.ts';
import { Engine, EngineSocket } from './engine.ts';

const MAINTAIN_EVERY_MS = 3000;
const CHECKPOINT_AFTER_BYTES = 32 * MIB;

/** The major version of Postgres in PGlite. It cannot read the files of another. */
export const POSTGRES_MAJOR = '19';

/** Opens Postgres inside this process (PGlite), with its files in `dataDir`, and migrates it. */
export async function openEmbedded(dataDir: string, clock: Clock, options: MigrationOptions): Promise<Database> {
  const { logger } = options;
  const store = await openEmbeddedStore(dataDir, clock, logger, true);
  const { description, pool } = store;
  const { operations } = pool;
  let maintenance: Promise<unknown> | undefined;
  const timer = setInterval(() => {
    maintenance ??= maintain(operations)
      .catch((error) => logger.warn('Vacuuming failed', { reason: describeFailure(error)?.message }))
      .finally(() => {
        maintenance = undefined;
      });
  }, MAINTAIN_EVERY_MS).unref();
  async function close(): Promise<void> {
    clearInterval(timer);
    await maintenance;
    await store.close();
  }

  try {
    await migrate(pool, options, false);
  } catch (error) {
    await close();
    throw cannotUse(description, error);
  }
  return { ...operations, description, tellReplicas() {}, onReplicaNews() {}, close };
}

export async function openEmbeddedStore(
  dataDir: string,
  clock: Clock,
  logger: Logger,
  mayCreate: boolean,
): Promise<Store> {
  const directory = resolve(dataDir);
  const description = `embedded Postgres in ${directory}`;
  const cleanUps: (() => unknown)[] = [];
  const close = async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };

  try {
    const cluster = join(directory, 'postgres');
    if (existsSync(cluster)) requireSameMajor(cluster);
    else if (!mayCreate) throw new Error('there is none. Set DATA_DIR or DATABASE_URL as for the service');
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    cleanUps.push(lockDirectory(directory));
    if (!existsSync(cluster)) await createDatabase(cluster);
    const engine = new Engine(cluster, logger);
    await engine.start();
    cleanUps.push(() => engine.close());
    const pool = new Pool(
      {
        stream: () => new EngineSocket(engine),
        // Spelt out, or pg would take them from PG* variables meant for some server.
        user: 'postgres',
        database: 'postgres',
        ssl: false,
        max: 1,
        idleTimeoutMillis: 0,
        connectionTimeoutMillis: 30_000,
      },
      // PGlite has one session, so a new connection inherits whatever the last one left in it.
      'rollback; deallocate all;',
      clock,
    );
    cleanUps.push(() => pool.close());
    return { pool, description, isShared: false, trimLog, close };
  } catch (error) {
    await close();
    throw cannotUse(description, error);
  }
}

const cannotUse = (description: string, error: unknown) =>
  new Error(`Cannot use the ${description}: ${reasonOf(error)}.`);

function requireSameMajor(cluster: string): void {
  const major = readFileSync(join(cluster, 'PG_VERSION'), 'utf8').trim();
  if (major === POSTGRES_MAJOR) return;
  throw new Error(
    `its files are of Postgres ${major}, and this version of Shiftline embeds Postgres ${POSTGRES_MAJOR}. ` +
      'Nothing was changed. Run "shiftline export FILE" with the version that last used it, ' +
      'and then "shiftline import FILE" with this one and a new DATA_DIR',
  );
}

// The pinned version has no types.
const { tryLock } = createRequire(import.meta.url)('fs-native-extensions') as { tryLock(fd: number): boolean };

/**
 * Two PGlite instances on one directory silently lose each other's commits. The operating system holds this lock,
 * and drops it when the process ends, however it ends. Returns the function that releases it.
 */
function lockDirectory(directory: string): () => void {
  const descriptor = openSync(join(directory, 'lock'), 'a');
  if (tryLock(descriptor)) return () => closeSync(descriptor);
  closeSync(descriptor);
  throw new Error('another Shiftline process is using it. Stop that one, or set DATA_DIR to another directory');
}

/** Builds the database in another directory and renames it, so that a crash never leaves half of one in place. */
async function createDatabase(directory: string): Promise<void> {
  const temporary = `${directory}.new`;
  await rm(temporary, { recursive: true, force: true });
  const postgres = await PGlite.create({ fs: new NodeFS(temporary) });
  await postgres.close();

  const paths = (await readdir(temporary, { recursive: true })).map((name) => join(temporary, name));
  while (paths.length > 0) await Promise.all(paths.splice(0, 64).map(syncPath));
  await syncPath(temporary);
  await rename(temporary, directory);
  await syncPath(dirname(directory));
  await syncPath(dirname(dirname(directory)));
}

/**
 * PGlite has no background processes, so this does the work of autovacuum and the checkpointer, by thresholds
 * like theirs. Without it, dead rows and the write-ahead log would grow for ever.
 */
async function maintain(database: Queryable): Promise<void> {
  const tables = await database.query<{ name: string; vacuum: boolean }>(sql`
    select name, vacuum from (
      select relid::regclass::text as name,
        n_dead_tup > 1000 + 0.2 * reltuples or age(relfrozenxid) > 200000000 as vacuum,
        n_mod_since_analyze > 1000 + 0.5 * reltuples and relkind = 'r' as analyse_
      from pg_stat_all_tables join pg_class on oid = relid where relkind in ('r', 't')
    ) as tables where vacuum or analyse_`);
  for (const { name, vacuum } of tables) {
    // `name` was quoted by Postgres.
    await database.query(sql.raw(`${vacuum ? 'vacuum (analyze)' : 'analyze'} ${name}`));
  }
  await trimLog(database);
}

async function trimLog(database: Queryable): Promise<void> {
  const [log] = await database.query<{ bytes: number }>(
    sql`select (pg_current_wal_insert_lsn() - redo_lsn)::bigint as bytes from pg_control_checkpoint()`,
  );
  if (log && log.bytes > CHECKPOINT_AFTER_BYTES) await database.query(sql`checkpoint`);
}
