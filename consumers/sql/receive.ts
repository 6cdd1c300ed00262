/**
 * New rows start pipelines. No cursor can say which rows are new, since keys commit out of order: a ledger of the keys
 * that have been taken does. A cursor only makes the usual poll cheap, and is dropped every so often.
 */
import pg from 'pg';
import { parseJson } from 'shiftline/client';
import { defineReceiver, type Incoming, type Outcome } from 'shiftline/host';
import { z } from 'zod';
import { assertDistinctColumns, connection, Database } from './database.ts';

const LEDGER = `receiver text, key text, pipeline_id text, reason text,
  received_at timestamptz not null default now(), primary key (receiver, key)`;
const BATCH = 500;
/** Between passes over all rows, as a multiple of a pass's time: they take a twentieth of one connection at most. */
const REST_FACTOR = 20;

type Row = { key: string | null; row: string };

export const receiver = defineReceiver({
  options: z.strictObject({ ...connection, query: z.string(), key: z.string().default('id') }),
  async open(options, { name, plan, logger }) {
    const database = new Database(options, 1, logger);
    const id = `${plan}/${name}`;
    const key = `shiftline_row.${pg.escapeIdentifier(options.key)}`;
    const source = `(${options.query.replace(/[\s;]+$/, '')}\n) as shiftline_row`;
    const unseen = `not exists (select from shiftline_received as seen where seen.receiver = $1 and seen.key = ${key}::text)`;
    const select = (condition: string, limit = BATCH) =>
      `select ${key}::text as key, row_to_json(shiftline_row)::text as row from ${source}
       where ${condition} and ${unseen} order by ${key} limit ${limit}`;
    const highest = `select ${key}::text as key from ${source} where ${key} is not null order by ${key} desc limit 1`;
    assertDistinctColumns((await database.query(`select * from ${source} limit 0`)).fields);
    await database.ensureTable('shiftline_received', LEDGER);
    await database.query(select('true', 0), [id]);

    let cursor: string | undefined;
    let lastRead: string | undefined;
    /** `nextAt` is set once the pass has reached the last row. */
    let pass: { spentMs: number; nextAt?: number } = { spentMs: 0 };
    let hasWarned = false;

    async function read(): Promise<Incoming[]> {
      const startedAt = performance.now();
      if (startedAt >= (pass.nextAt ?? Infinity)) [cursor, pass] = [undefined, { spentMs: 0 }];
      const { rows } = await (cursor === undefined
        ? database.query<Row>(select('true'), [id])
        : database.query<Row>(select(`${key} > $2`), [id, cursor]));
      const records = rows.flatMap(({ key, row }) => (key === null ? [] : [{ key, data: parseJson(row) }]));
      if (records.length < rows.length && !hasWarned) {
        hasWarned = true;
        logger.warn('Rows are left waiting because their key is null', { receiver: name, key: options.key });
      }
      lastRead = records.at(-1)?.key;
      if (pass.nextAt !== undefined) return records;
      pass.spentMs += performance.now() - startedAt;
      if (records.length < BATCH) {
        pass.nextAt = performance.now() + REST_FACTOR * pass.spentMs;
        // Until the next pass, look only beyond the rows that are there now.
        cursor = lastRead = (await database.query<Row>(highest)).rows[0]?.key ?? undefined;
      }
      return records;
    }

    async function settle(outcomes: Outcome[]): Promise<void> {
      const column = (of: (outcome: Outcome) => string | undefined) => outcomes.map((outcome) => of(outcome) ?? null);
      await database.query(
        `insert into shiftline_received (receiver, key, pipeline_id, reason)
         select $1, * from unnest($2::text[], $3::text[], $4::text[]) on conflict do nothing`,
        [
          id,
          column(({ record }) => record.key),
          column(({ pipelineId }) => pipelineId),
          column(({ reason }) => reason),
        ],
      );
      cursor = lastRead;
    }

    return { read, settle, close: () => database.close() };
  },
});
