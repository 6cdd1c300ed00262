/** A server that answers and takes no writes: a standby, or a primary with `default_transaction_read_only`. */

import { sql } from 'drizzle-orm';
import { READ_ONLY_CODE, SERVER_KIND, WRITABLE } from '../../postgres/client.ts';
import type { Queryable } from './index.ts';

/** It fails as a write would, so the connection is discarded, and the next one may reach a new primary. */
export const REQUIRE_WRITABLE = `
  do $$ declare kind text := ${SERVER_KIND}; begin
    if kind <> '${WRITABLE}' then raise sqlstate '${READ_ONLY_CODE}' using message = 'it is ' || kind; end if;
  end $$`;

export const requireWritable = (database: Queryable) => database.query(sql.raw(REQUIRE_WRITABLE));

/** If an error is that of a read-only server, a sentence that says so. Anyone may be shown it, so it names no host. */
export function whyReadOnly(error: unknown): string | undefined {
  const { code, message } = error as NodeJS.ErrnoException;
  if (code !== READ_ONLY_CODE) return undefined;
  return `The database takes no writes: it is ${/a read-only (standby|primary)/.exec(message)?.[0] ?? 'read-only'}.`;
}
