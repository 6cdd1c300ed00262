import type { SQL } from 'drizzle-orm';
import type { NodePgDatabase } from 'drizzle-orm/node-postgres';
import type { Statement } from './statement.ts';

export interface Queryable {
  /** The time by the service's clock. Stored times never come from Postgres's own. */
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
