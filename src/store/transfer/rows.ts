/** Reads and writes any table in pages. Postgres prints and parses their JSON, so no value passes through JavaScript. */

import { sql } from 'drizzle-orm';
import { MIB } from '../../common/time/units.ts';
import type { Queryable } from '../database/index.ts';
import { inSchema, type Table } from './catalog.ts';

const PAGE_ROWS = 2000;
/** A page ends with the row that reaches this. */
const PAGE_BYTES = MIB;

export interface Page {
  table: string;
  count: number;
  /** A JSON list of objects, on one line. */
  rows: string;
}

export async function countRows(database: Queryable, table: string): Promise<number> {
  const [row] = await database.query<{ count: number }>(sql`select count(*) from ${inSchema(table)}`);
  return row?.count ?? 0;
}

export async function hasRows(database: Queryable, table: string): Promise<boolean> {
  return (await database.query(sql`select from ${inSchema(table)} limit 1`)).length > 0;
}

/** A cursor gives the rows' places and sizes, by which they are then read. The places hold for one snapshot. */
export async function* readPages(snapshot: Queryable, { name, wideColumns }: Table): AsyncGenerator<Page> {
  const sizes = wideColumns.map((column) => sql` + coalesce(octet_length(${sql.identifier(column)}::text), 0)`);
  await snapshot.query(
    sql`declare places no scroll cursor for select ctid as place, 0 ${sql.join(sizes)} as bytes from ${inSchema(name)}`,
  );
  async function read(places: string[]): Promise<Page> {
    const [page] = await snapshot.query<Omit<Page, 'table'>>(sql`
      select count(*), '[' || string_agg(to_json(stored.*)::text, ',') || ']' as rows
      from ${inSchema(name)} stored where ctid = any(${sql.param(places)}::tid[])`);
    return { table: name, ...(page as Omit<Page, 'table'>) };
  }

  for (;;) {
    const next = await snapshot.query<{ place: string; bytes: number }>(sql.raw(`fetch ${PAGE_ROWS} from places`));
    if (next.length === 0) break;
    const places: string[] = [];
    let pageBytes = 0;
    for (const { place, bytes } of next) {
      places.push(place);
      pageBytes += bytes;
      if (pageBytes < PAGE_BYTES) continue;
      yield await read(places.splice(0));
      pageBytes = 0;
    }
    if (places.length > 0) yield await read(places);
  }
  await snapshot.query(sql`close places`);
}

export async function writePage(transaction: Queryable, { name, columns }: Table, rows: string): Promise<void> {
  const list = sql.join(
    columns.map((column) => sql.identifier(column)),
    sql`, `,
  );
  await transaction.query(sql`
    insert into ${inSchema(name)} (${list}) overriding system value
    select ${list} from json_populate_recordset(null::${inSchema(name)}, ${rows}::json)`);
}
