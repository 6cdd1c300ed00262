import pg from 'pg';
import { parseJson } from 'shiftline/client';
import type { Logger } from 'shiftline/consumer';
import { durationMs, period } from 'shiftline/host';
import { postgresConfig } from 'shiftline/postgres';
import { z } from 'zod';
import { refusal } from '../common.ts';

const CONNECT_MS = 30_000;
const READ_ONLY = '25006';
const {
  INT8,
  NUMERIC,
  FLOAT4,
  FLOAT8,
  JSON: JSON_TYPE,
  JSONB,
  BOOL,
  INT2,
  INT4,
  TIMESTAMP,
  TIMESTAMPTZ,
} = pg.types.builtins;

export const connection = {
  url: z.string().regex(/^postgres(ql)?:\/\//, 'must read postgres://user:password@host/database'),
  timeout: period('1ms').default('30s'),
};

const exact = (text: string) => parseJson(text, 'value');
const number = (text: string) => (/\d$/.test(text) ? exact(text) : text);
const isoTime = (text: string) => text.replace(/^(\S+) (\S+)$/, '$1T$2').replace(/(T.*[+-]\d\d)$/, '$1:00');
/** pg's own parsers round numbers inside JSON, and move dates into the local zone. Other types stay as text. */
const PARSERS = new Map<number, (text: string) => unknown>([
  ...[INT2, INT4, INT8, NUMERIC, FLOAT4, FLOAT8].map((type) => [type, number] as const),
  [JSON_TYPE, exact],
  [JSONB, exact],
  [BOOL, (text) => text === 't'],
  [TIMESTAMP, isoTime],
  [TIMESTAMPTZ, isoTime],
]);
const types = { getTypeParser: (type: number) => PARSERS.get(type) ?? String } as pg.CustomTypesConfig;

/**
 * It keeps nothing in a session and sends no settings as it connects, so it works through a pooler in any mode. Each
 * query therefore runs in a transaction, which sets its own time limits.
 */
export class Database {
  private readonly pool: pg.Pool;
  private readonly limits: string;

  constructor({ url, timeout }: { url: string; timeout: string }, max: number, logger: Logger) {
    const config = postgresConfig(url, { max, types, keepAlive: true, connectionTimeoutMillis: CONNECT_MS });
    this.pool = new pg.Pool(config).on('error', ({ message }) =>
      logger.warn('A database connection was lost', { reason: message }),
    );
    // The second is for a host that vanishes, which must not keep its task's row locked.
    this.limits = (['statement_timeout', 'idle_in_transaction_session_timeout'] as const)
      .map((name) => `set local ${name} = ${config[name] ?? durationMs(timeout)}`)
      .join('; ');
  }

  async transaction<Result>(work: (client: pg.PoolClient) => Promise<Result>, begin = 'begin'): Promise<Result> {
    const client = await this.pool.connect();
    let isBroken = false;
    try {
      await client.query(`${begin}; ${this.limits}`);
      const result = await work(client);
      await client.query('commit');
      return result;
    } catch (error) {
      // After a failover, a new connection may reach the new primary.
      isBroken = (error as pg.DatabaseError).code === READ_ONLY;
      await client.query('rollback').catch(() => {
        isBroken = true;
      });
      throw error;
    } finally {
      client.release(isBroken);
    }
  }

  query<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<pg.QueryResult<Row>> {
    return this.transaction((client) => client.query<Row>(text, values));
  }

  /** Looks first, since `if not exists` needs the right to create even where the table is there. */
  ensureTable(table: string, columns: string): Promise<void> {
    return this.transaction(async (client) => {
      if ((await client.query('select to_regclass($1) as found', [table])).rows[0].found) return;
      await client.query('select pg_advisory_xact_lock(hashtext($1))', [table]);
      await client.query(`create table if not exists ${table} (${columns})`);
    });
  }

  close(): Promise<void> {
    return this.pool.end();
  }
}

/** A row becomes an object, in which the later column would replace the earlier. */
export function assertDistinctColumns(fields: pg.FieldDef[]): void {
  const names = fields.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated === undefined) return;
  throw refusal(
    'DUPLICATE_COLUMN',
    'invalid',
    `Two columns are named ${JSON.stringify(repeated)}. Rename one with "as".`,
  );
}
