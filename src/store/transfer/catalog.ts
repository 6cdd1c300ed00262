/** The tables and sequences that a database has, whichever version migrated it. The journal of migrations is left out. */

import { sql } from 'drizzle-orm';
import type { Queryable } from '../database/index.ts';

export interface Table {
  name: string;
  /** Those that can be written. */
  columns: string[];
  /** The columns whose values can be large. */
  wideColumns: string[];
  /** The tables that its foreign keys refer to. */
  parents: string[];
}

export const inSchema = (name: string) => sql`shiftline.${sql.identifier(name)}`;

/** Each comes after its parents. */
export async function listTables(database: Queryable): Promise<Table[]> {
  const columns = sql`
    select attname::text from pg_attribute where attrelid = t.oid and attnum > 0 and not attisdropped and attgenerated = ''`;
  const tables = await database.query<Table>(sql`
    select relname as name, array(${columns}) as columns, array(${columns} and attlen = -1) as "wideColumns",
      array(select parent.relname::text from pg_constraint join pg_class parent on parent.oid = confrelid
        where conrelid = t.oid and confrelid <> t.oid) as parents
    from pg_class t where relnamespace = to_regnamespace('shiftline') and relkind = 'r' and relname <> 'migrations'
    order by relname`);
  const withParents = (table: Table): Table[] => [
    ...tables.filter(({ name }) => table.parents.includes(name)).flatMap(withParents),
    table,
  ];
  return [...new Set(tables.flatMap(withParents))];
}

/** The last value of each sequence that has been used. */
export async function readSequences(database: Queryable): Promise<Record<string, number>> {
  const rows = await database.query<{ name: string; value: number }>(sql`
    select sequencename as name, last_value as value from pg_sequences
    where schemaname = 'shiftline' and sequencename <> 'migrations_id_seq' and last_value is not null`);
  return Object.fromEntries(rows.map(({ name, value }) => [name, value]));
}

export async function writeSequences(transaction: Queryable, values: Record<string, number>): Promise<void> {
  // Unlike `setval`, this is undone if the transaction fails.
  for (const [name, value] of Object.entries(values))
    await transaction.query(sql`alter sequence ${inSchema(name)} restart with ${sql.raw(String(value + 1))}`);
}
