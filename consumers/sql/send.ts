/** Runs the config's statements. A task's id is recorded in the same transaction, so each takes effect once. */
import pg from 'pg';
import { ExactNumber, type Json, stringifyJson } from 'shiftline/client';
import { type Handler, INDETERMINATE, TaskFailure } from 'shiftline/consumer';
import { defineSender } from 'shiftline/host';
import { z } from 'zod';
import { refusal } from '../common.ts';
import { LARGEST_RESULT, LARGEST_RESULT_BYTES } from '../limits.ts';
import { assertDistinctColumns, connection, Database } from './database.ts';

const LEDGER = 'task_id text primary key, result json, sent_at timestamptz not null default now()';
/**
 * SQLSTATE classes that tell of the server and not of the data: connections, failovers, rights, deadlocks, a schema that
 * is being changed, resources, locks, shutdowns and internal errors. The rest include what a function raises.
 */
const MAY_PASS = /^(08|2[568]|3[DF]|4[02]|5[3578]|72|F0|HV|XX)/;
/** Strings, quoted names, comments and casts are matched only to be passed over. */
const TOKEN =
  /\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|\/\*.*?\*\/|(\$(?:[A-Za-z_]\w*)?\$).*?\1|::|(?<![\w\])]):([\p{L}_][\p{L}\d_]*)|(?<!\w)(\$\d+)/gsu;

const statement = z.union([z.string(), z.strictObject({ text: z.string(), readOnly: z.boolean().default(false) })]);

interface Statement {
  text: string;
  fields: string[];
  readOnly: boolean;
}

function compile(given: z.output<typeof statement>): Statement {
  const { text: written, readOnly } = typeof given === 'string' ? { text: given, readOnly: false } : given;
  const fields: string[] = [];
  const text = written.replace(TOKEN, (token, _tag, field?: string, numbered?: string) => {
    if (numbered) throw new Error(`name the input's field, as in :id, in place of ${numbered}`);
    if (field === undefined) return token;
    return `$${fields.includes(field) ? fields.indexOf(field) + 1 : fields.push(field)}`;
  });
  return { text, fields, readOnly };
}

/** Has Postgres read the statement without running it, so that a mistake keeps the module's old version. */
async function check(database: Database, { text }: Statement): Promise<void> {
  if (!/^\s*(select|insert|update|delete|merge|with|values)\b/i.test(text)) return;
  await database.transaction(async (client) => {
    await client.query(alone(`prepare shiftline_check as ${text}`, []));
    await client.query('deallocate shiftline_check');
  });
}

/** The extended protocol refuses several statements in one text. */
const alone = (text: string, values: unknown[]) => ({ text, values, queryMode: 'extended' });

function valuesOf({ fields }: Statement, input: unknown): unknown[] {
  return fields.map((field) => {
    if (!Object.hasOwn(Object(input), field)) {
      throw refusal('INVALID_INPUT', 'invalid', `The statement needs :${field}, and the input has no such field.`);
    }
    const value = (input as Record<string, Json>)[field];
    if (value instanceof ExactNumber) return value.text;
    return typeof value === 'object' && value !== null ? stringifyJson(value) : value;
  });
}

/** Measures the rows as they come, and keeps none past the limit: a whole table would not fit in memory. */
async function execute(client: pg.PoolClient, { text }: Statement, values: unknown[]) {
  const rows: unknown[] = [];
  let bytes = 0;
  const { rowCount, fields } = await new Promise<pg.ResultBuilder>((resolve, reject) => {
    // With `query_timeout` in the URL, pg tells only a callback of an error. With a callback, it collects every row.
    const query = new pg.Query(alone(text, values), (error, result) => (error ? reject(error) : resolve(result)));
    client.query(query).on('row', (row, collected) => {
      collected?.rows.pop();
      if (bytes > LARGEST_RESULT_BYTES) return;
      bytes += Buffer.byteLength(stringifyJson(row)) + 1;
      rows.push(row);
    });
  });
  assertDistinctColumns(fields);
  if (bytes <= LARGEST_RESULT_BYTES) return { rowCount, rows };
  throw refusal('TOO_LARGE', 'invalid', `The rows come to more than ${LARGEST_RESULT}.`);
}

async function executeOnce(client: pg.PoolClient, compiled: Statement, values: unknown[], taskId: string) {
  // If another attempt is in progress, this waits for its outcome.
  const claim = await client.query('insert into shiftline_sent (task_id) values ($1) on conflict do nothing', [taskId]);
  if (claim.rowCount === 0) {
    return (await client.query('select result from shiftline_sent where task_id = $1', [taskId])).rows[0].result;
  }
  const result = await execute(client, compiled, values);
  await client.query('update shiftline_sent set result = $2 where task_id = $1', [taskId, stringifyJson(result)]);
  return result;
}

function handlerOf(database: Database, compiled: Statement): Handler {
  return async (input, { taskId }) => {
    const values = valuesOf(compiled, input);
    let isCommitting = false;
    try {
      if (compiled.readOnly)
        return await database.transaction((client) => execute(client, compiled, values), 'begin read only');
      return await database.transaction(async (client) => {
        const result = await executeOnce(client, compiled, values, taskId);
        isCommitting = true;
        return result;
      });
    } catch (error) {
      const { code, message } = error as pg.DatabaseError;
      if (error instanceof pg.DatabaseError && code && !MAY_PASS.test(code))
        throw refusal(code, code === '23505' ? 'conflict' : 'invalid', message);
      // Unless it was rolled back (class 40), a commit whose answer is lost may have happened.
      if (!isCommitting || code?.startsWith('40')) throw error;
      throw new TaskFailure(message, { ...(code && { code }), category: INDETERMINATE });
    }
  };
}

export const sender = defineSender({
  options: z.strictObject({
    ...connection,
    connections: z.int().min(1).max(1000).default(10),
    statements: z.record(z.string(), statement),
  }),
  async open(options, { logger }) {
    const database = new Database(options, options.connections, logger);
    await database.query('select');
    const handlers: Record<string, Handler> = {};
    let writes = false;
    for (const [name, given] of Object.entries(options.statements)) {
      try {
        const compiled = compile(given);
        await check(database, compiled);
        handlers[name] = handlerOf(database, compiled);
        writes ||= !compiled.readOnly;
      } catch (error) {
        throw new Error(`statement ${JSON.stringify(name)}: ${(error as Error).message}`);
      }
    }
    if (writes) await database.ensureTable('shiftline_sent', LEDGER);
    return { handlers, close: () => database.close() };
  },
});
