/** Prepared statements, and the pieces of SQL that many of them share. */

import { createHash } from 'node:crypto';
import { and, type Column, fillPlaceholders, getTableColumns, lte, type SQL, sql, type Table } from 'drizzle-orm';
import { PgDialect } from 'drizzle-orm/pg-core';

export const dialect = new PgDialect();

export interface Statement {
  readonly name: string;
  readonly text: string;
  /** Puts the placeholders' values in the order of the text's parameters. */
  bind(values: Record<string, unknown>): unknown[];
}

/**
 * Compiles a template once: call it at module level. Each `param` is filled in when the statement runs. Any other value
 * in the template is a constant, and is written into the text, where the planner can use it.
 */
export function statement(template: SQL): Statement {
  const { sql: text, params } = dialect.sqlToQuery(sql`${template}`.inlineParams());
  return {
    name: `shiftline_${createHash('sha256').update(text).digest('hex').slice(0, 24)}`,
    text,
    bind: (values) => fillPlaceholders(params, values),
  };
}

/** A value that is given by name when the statement runs. */
export function param(name: string, type?: string): SQL {
  return type ? sql`${sql.placeholder(name)}::${sql.raw(type)}` : sql`${sql.placeholder(name)}`;
}

export const arrayOf = (name: string, type: string) => param(name, `${type}[]`);

/** The parameter `ids`, by which most statements name their rows. */
export const givenIds = arrayOf('ids', 'uuid');

/** A `from` list of the rows that have the given ids. `offset 0` makes Postgres look each one up by its index. */
export function rowsByIds(table: Table, alias: string): SQL {
  return sql`unnest(${givenIds}) as wanted(id),
    lateral (select * from ${table} where id = wanted.id offset 0) ${sql.raw(alias)}`;
}

/**
 * The part of a query from `from` on: the rows whose time in `column` has reached the parameter `now`, earliest first.
 * It locks them and skips those that are locked already, so that each replica gets different ones and none waits.
 */
export function fromDue(column: Column, limit: number | SQL, condition?: SQL): SQL {
  return sql`from ${column.table} where ${and(lte(column, param('now')), condition)}
    order by ${column} limit ${limit} for update skip locked`;
}

/** `alias.plan_id as "planId", …`: a select list whose rows have drizzle's own shape. */
export function selectList(table: Table, alias: string, except: string[] = []): SQL {
  const columns = Object.entries(getTableColumns(table)).filter(([key]) => !except.includes(key));
  return sql.raw(columns.map(([key, column]) => `${alias}."${column.name}" as "${key}"`).join(', '));
}

/**
 * The distinct values of an index's first column, above `after`, with one index look-up for each; `select distinct`
 * would read every entry. It defines a CTE `name(value)` for a `with recursive`, whose last row may be null.
 */
export function distinctValues(name: string, column: Column, condition: SQL, after: SQL = sql`''`): SQL {
  const next = (previous: SQL) =>
    sql`(select ${column} from ${column.table} where ${condition} and ${column} > ${previous} order by ${column} limit 1)`;
  const cte = sql.identifier(name);
  return sql`${cte}(value) as (
    select ${next(after)} union all select ${next(sql`${cte}.value`)} from ${cte} where value is not null)`;
}
