import { createHash } from 'node:crypto';
import { fillPlaceholders, type SQL } from 'drizzle-orm';
import { PgDialect } from 'drizzle-orm/pg-core';

export const dialect = new PgDialect();

export interface Statement {
  readonly name: string;
  readonly text: string;
  /** Puts the placeholders' values in the order of the text's parameters. */
  bind(values: Record<string, unknown>): unknown[];
}

/** Compiles a template whose values are `sql.placeholder(name)`. Call it once, at module level. */
export function statement(sql: SQL): Statement {
  const { sql: text, params } = dialect.sqlToQuery(sql);
  return {
    name: `shiftline_${createHash('sha256').update(text).digest('hex').slice(0, 24)}`,
    text,
    bind: (values) => fillPlaceholders(params, values),
  };
}
