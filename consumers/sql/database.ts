import pg from 'pg';
import { parseJson } from 'shiftline/client';
import type { Logger } from 'shiftline/consumer';
import { durationMs, period } from 'shiftline/host';
import { z } from 'zod';
import { refusal } from '../common.ts';

const CONNECT_MS = 30_000;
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

export function connect({ url, timeout }: { url: string; timeout: string }, max: number, logger: Logger): pg.Pool {
  const timeoutMs = durationMs(timeout);
  return (
    new pg.Pool({
      connectionString: url,
      max,
      types,
      keepAlive: true,
      connectionTimeoutMillis: CONNECT_MS,
      statement_timeout: timeoutMs,
      // A host that vanishes must not keep its task's row locked.
      idle_in_transaction_session_timeout: timeoutMs,
    })
      .on('error', ({ message }) => logger.warn('A database connection was lost', { reason: message }))
      // The query in progress rejects with the same error.
      .on('connect', (client) => client.on('error', () => {}))
  );
}

export async function inTransaction<Result>(
  pool: pg.Pool,
  begin: string,
  work: (client: pg.PoolClient) => Promise<Result>,
): Promise<Result> {
  const client = await pool.connect();
  let isBroken = false;
  try {
    await client.query(begin);
    const result = await work(client);
    await client.query('commit');
    return result;
  } catch (error) {
    await client.query('rollback').catch(() => {
      isBroken = true;
    });
    throw error;
  } finally {
    client.release(isBroken);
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

/** Looks first, since `if not exists` needs the right to create even where the table is there. */
export async function ensureTable(pool: pg.Pool, table: string, columns: string): Promise<void> {
  if ((await pool.query('select to_regclass($1) as found', [table])).rows[0].found) return;
  await inTransaction(pool, 'begin', async (client) => {
    await client.query('select pg_advisory_xact_lock(hashtext($1))', [table]);
    await client.query(`create table if not exists ${table} (${columns})`);
  });
}
