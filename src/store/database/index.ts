import type { SQL } from 'drizzle-orm';
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import type { Logger } from 'winston';
import { type Clock, systemClock } from '../../common/time/clock.ts';
import type { MigrationOptions } from './migrate.ts';
import type { Pool } from './pool.ts';
import { openServer, openServerStore } from './server.ts';
import type { Statement } from './sql.ts';

export { describeFailure } from './failure.ts';
export * from './sql.ts';
export { requireWritable, whyReadOnly } from './writable.ts';

const TIMEOUT_MS = 10_000;

export interface Queryable {
  /** The time by the service's clock, which tests can move. SQL is given it, and does not use `now()`. */
  now(): number;
  /** drizzle's query builder. Transactions begin at `Database.transaction`, which reserves a connection. */
  orm: Omit<NodePgDatabase, 'transaction'>;
  /** Runs a template once, planned for its values. */
  query<Row>(sql: SQL): Promise<Row[]>;
  /** Runs a prepared statement, planned once per connection for any values. */
  run<Row>(statement: Statement, values: Record<string, unknown>): Promise<Row[]>;
}

export interface Database extends Queryable {
  /** Where the data is, without a password. */
  description: string;
  /** Inside `work`, use only `tx`: the embedded database has a single connection. */
  transaction<T>(work: (tx: Queryable) => Promise<T>): Promise<T>;
  /** Best effort, and at most 7,900 bytes. Equal payloads sent together may arrive as one. */
  tellReplicas(payload: string): void;
  /** Hears what other replicas tell. News from the time of an outage is missed. */
  onReplicaNews(listener: (payload: string) => void): void;
  close(): Promise<void>;
}

/** A database as it is found, for work on the whole of it: nothing is migrated, and no statement has a time limit. */
export interface Store extends Pick<Database, 'description' | 'close'> {
  pool: Pool;
  /** Whether other processes can reach it. */
  isShared: boolean;
  /** Call it now and then in a transaction that writes much. */
  trimLog?(transaction: Queryable): Promise<void>;
}

interface Location {
  databaseUrl?: string | undefined;
  dataDir: string;
}

interface DatabaseOptions extends Location, MigrationOptions {
  clock?: Clock;
  /** How long a server may take over one statement. The other time limits are shares of it. */
  timeoutMs?: number;
}

/** Opens the Postgres server at `databaseUrl`, or else the embedded one in `dataDir`, and migrates it. */
export async function openDatabase(options: DatabaseOptions): Promise<Database> {
  const { databaseUrl, dataDir, clock = systemClock, timeoutMs = TIMEOUT_MS } = options;
  if (databaseUrl) return openServer(databaseUrl, timeoutMs, clock, options);
  // Loaded on demand: with a server, none of PGlite takes up memory.
  const { openEmbedded } = await import('./embedded/open.ts');
  return openEmbedded(dataDir, clock, options);
}

/** `isForWriting` makes an embedded database where there is none, and refuses a server that is read-only. */
export async function openStore(
  { databaseUrl, dataDir }: Location,
  logger: Logger,
  isForWriting: boolean,
): Promise<Store> {
  if (databaseUrl) return openServerStore(databaseUrl, TIMEOUT_MS, isForWriting);
  const { openEmbeddedStore } = await import('./embedded/open.ts');
  return openEmbeddedStore(dataDir, systemClock, logger, isForWriting);
}
