/**
 * Fills an empty store from an export, in one transaction. It makes the tables as they were at the export, loads them,
 * and then applies the later migrations, so an export of any earlier version can be imported.
 */

import { sql } from 'drizzle-orm';
import type { Queryable, Store } from '../store/database/index.ts';
import { applyMigrations, countApplied, DATA_LOG, lockMigrations, readMigrations } from '../store/database/migrate.ts';
import { findUnguardedSessions, NEWER_DATABASE, tryVersionLock } from '../store/database/version-guard.ts';
import { continueFeed } from '../store/feed/positions.ts';
import { markImported } from '../store/outboxes/watch.ts';
import { inSchema, listTables, type Table, writeSequences } from '../store/transfer/catalog.ts';
import { keepInstallation } from '../store/transfer/installation.ts';
import { hasRows, writePage } from '../store/transfer/rows.ts';
import { checkExport, readExport } from './file.ts';
import { type Transfer, withStore } from './transfer.ts';

/** Tables that can have rows in a store that nobody has used. */
const BOOKKEEPING = ['feed_offsets', 'installations'];

export async function importStore(transfer: Transfer) {
  const { path, config, onProgress } = transfer;
  const latest = readMigrations().length;
  const header = await checkExport(path, latest).catch(({ message }) => {
    throw new Error(`Cannot import ${path}: ${message}.`);
  });

  return withStore(transfer, true, (store) =>
    store.pool.transaction(async (transaction) => {
      await requireUnused(transaction, store, latest);
      const tables = new Map((await makeTables(transaction, header.migrations)).map((table) => [table.name, table]));
      let rows = 0;
      for await (const page of readExport(path)) {
        const table = tables.get(page.table);
        if (!table) throw new Error(`the file has a table ${page.table}, which is not one of Shiftline's`);
        await writePage(transaction, table, page.rows);
        await store.trimLog?.(transaction);
        rows += page.count;
        onProgress(rows, header.rows);
      }
      if (rows !== header.rows) throw new Error('the file changed while it was read');
      await writeSequences(transaction, header.sequences);

      while (await applyMigrations(transaction, latest)) await store.trimLog?.(transaction);
      await continueFeed(transaction, header.nextTransactionId);
      await keepInstallation(transaction, header.databaseName);
      await transaction.query(sql`analyze ${namesOf(await listTables(transaction))}`);
      // Only the service's own settings tell whether it will have a broker, so it decides what becomes of them.
      return { rows, sent: config.AMQP_URL ? 0 : await markImported(transaction) };
    }),
  );
}

const namesOf = (tables: Table[]) =>
  sql.join(
    tables.map(({ name }) => inSchema(name)),
    sql`, `,
  );

/** No replica can start from here on until the transaction ends. */
async function requireUnused(transaction: Queryable, { isShared }: Store, latest: number): Promise<void> {
  await lockMigrations(transaction);
  const applied = await countApplied(transaction);
  if (applied > latest) throw new Error(NEWER_DATABASE);
  const mayHaveUnguarded = isShared && applied > 0 && applied <= DATA_LOG;
  const isInUse =
    !(await tryVersionLock(transaction, 'exclusive')) ||
    (mayHaveUnguarded && (await findUnguardedSessions(transaction)).length > 0);
  if (isInUse) throw new Error('a replica or an export is running on it; stop them all first');
  for (const { name } of await listTables(transaction)) {
    if (!BOOKKEEPING.includes(name) && (await hasRows(transaction, name)))
      throw new Error(`it already has data, in the table ${name}; import into a new database or DATA_DIR`);
  }
}

/** Gives empty tables, as `level` migrations leave them. */
async function makeTables(transaction: Queryable, level: number): Promise<Table[]> {
  if ((await countApplied(transaction)) > level)
    await transaction.query(sql`drop table shiftline.migrations, ${namesOf(await listTables(transaction))}`);
  while (await applyMigrations(transaction, level));
  const tables = await listTables(transaction);
  // The file has its own copy of any row that a migration inserts.
  await transaction.query(sql`truncate ${namesOf(tables)}`);
  return tables;
}
