/** Keyset paging: a page costs the same however deep it lies, and rows that arrive meanwhile shift nothing. */
import { and, asc, desc, getTableColumns, lt, type SQL, sql } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
import { NIL } from 'uuid';
import type { Page } from '../../api/answers.ts';
import { Refusal } from '../../common/model/errors.ts';
import { isUuid } from '../../common/model/ids.ts';
import { MIB } from '../../common/time/units.ts';
import type { Queryable } from '../database/index.ts';

/** A page of large rows ends early: a thousand rows of 4 MiB would not fit in memory. */
export const PAGE_BYTES = 8 * MIB;

export interface PageRequest {
  limit: number;
  cursor?: string;
  /** In place of `PAGE_BYTES`. */
  maxBytes?: number;
}

export interface Listing<Row> {
  table: PgTable;
  columns: Record<keyof Row, PgColumn | SQL.Aliased>;
  /** The uuid and integer columns that order the rows, and tell them apart. */
  keys: PgColumn[];
  direction: 'ascending' | 'descending';
  /** The text columns that can be large, and those that count the bytes that a row refers to. */
  large: PgColumn[];
}

export function listing<Table extends PgTable>(
  table: Table,
  direction: Listing<unknown>['direction'],
  keys: PgColumn[],
  large: PgColumn[],
) {
  return { table, columns: getTableColumns(table), keys, direction, large } as unknown as Listing<
    Table['$inferSelect']
  >;
}

export async function readPage<Row>(
  { orm }: Queryable,
  { table, columns, keys, direction, large }: Listing<Row>,
  filters: (SQL | undefined)[],
  { limit, cursor, maxBytes = PAGE_BYTES }: PageRequest,
): Promise<Page<Row>> {
  const order = keys.map(direction === 'ascending' ? asc : desc);
  const inOrder = sql`order by ${sql.join(order, sql`, `)}`;
  const sizes = large.map((column) => (column.dataType === 'string' ? sql`octet_length(${column})` : column));
  const size = sql.join(sizes, sql` + `);
  const pastCursor = cursor
    ? sql`${keys} ${direction === 'ascending' ? sql`>` : sql`<`} ${keyValuesOf(cursor, keys)}`
    : undefined;

  const candidates = orm
    .select({
      ...(columns as Record<string, PgColumn>),
      bytesBefore: sql`sum(${size}) over (${inOrder} rows unbounded preceding) - (${size})`.as('bytes_before'),
      nextCursor: sql<string | null>`case when lead(true) over (${inOrder} rows unbounded preceding)
        then concat_ws('.', ${sql.join(keys, sql`, `)}) end`.as('next_cursor'),
    })
    .from(table)
    .where(and(...filters, pastCursor))
    .orderBy(...order)
    .limit(limit)
    .as('candidates');
  const rows = await orm
    .select()
    .from(candidates)
    .where(lt(candidates.bytesBefore, maxBytes))
    .orderBy(candidates.bytesBefore);

  return {
    items: rows.map(({ bytesBefore, nextCursor, ...row }) => row as Row),
    nextCursor: rows.at(-1)?.nextCursor ?? null,
  };
}

export function keyValuesOf(cursor: string, keys: PgColumn[]): string[] {
  const values = cursor.split('.');
  const fits = (key: PgColumn, value = '') => (key.getSQLType() === 'uuid' ? isUuid(value) : /^\d{1,9}$/.test(value));
  if (values.length === keys.length && keys.every((key, index) => fits(key, values[index]))) return values;
  throw new Refusal('BAD_REQUEST', 'cursor must be the nextCursor of an earlier page of the same list.');
}

/** `read` makes the page's items from its rows. */
export async function readItems<Row, Item>(
  db: Queryable,
  { items, nextCursor }: Page<Row>,
  read: (db: Queryable, rows: Row[]) => Promise<Item[]>,
): Promise<Page<Item>> {
  return { items: await read(db, items), nextCursor };
}

export function mapPage<Row, Item>(page: Page<Row>, convert: (row: Row) => Item): Page<Item> {
  return { items: page.items.map(convert), nextCursor: page.nextCursor };
}

/** A filter that applies only where the caller gave a value. */
export function given<Value>(
  compare: (column: PgColumn, value: Value) => SQL,
  column: PgColumn,
  value: Value | undefined,
): SQL | undefined {
  return value === undefined ? undefined : compare(column, value);
}

/** For a list that is ordered by one uuid column. */
export function idInCursor(cursor: string | undefined, key: PgColumn): string | undefined {
  return cursor ? keyValuesOf(cursor, [key])[0]?.toLowerCase() : undefined;
}

export function isAmong(column: PgColumn, ids: SQL): SQL {
  return sql`${column} = any(array(${ids}))`;
}

/**
 * A query for the highest `count` ids among many index ranges. `ranges` is a query with a row for each, which
 * `idsIn(limit, floor)` sees as `range`, and reads downwards as far as `floor`. A first pass takes a few from each to
 * learn how far down the answer can reach, so that 200 ranges do not each give a whole page.
 */
export function newestAmong(ranges: SQL, count: number, idsIn: (limit: SQL, floor: SQL) => SQL): SQL {
  const lowest = sql.raw(`'${NIL}'::uuid`);
  const few = sql`(select 2 * ${count}::int / greatest(count(*), 1) + 1 from ranges)`;
  return sql`
    with ranges as materialized (${ranges}),
    floor as materialized (
      select coalesce((select found.id from ranges range, lateral (${idsIn(few, lowest)}) found
        order by found.id desc offset ${count - 1} limit 1), ${lowest}) as id)
    select found.id from ranges range, lateral (${idsIn(sql`${count}`, sql`(select id from floor)`)}) found
    order by found.id desc limit ${count}`;
}
