/** Writes one snapshot of a store to a file. It migrates nothing, so it also serves as a backup before an upgrade. */

import { existsSync } from 'node:fs';
import { sql } from 'drizzle-orm';
import { packageVersion } from '../common/package-root.ts';
import type { Queryable } from '../store/database/index.ts';
import { countApplied } from '../store/database/migrate.ts';
import { tryVersionLock } from '../store/database/version-guard.ts';
import { nextTransactionId } from '../store/feed/positions.ts';
import { listTables, readSequences, type Table } from '../store/transfer/catalog.ts';
import { countRows, readPages } from '../store/transfer/rows.ts';
import { type Header, writeExport } from './file.ts';
import { type Transfer, withStore } from './transfer.ts';

export function exportStore(transfer: Transfer, signal: AbortSignal) {
  const { path, onProgress } = transfer;
  if (existsSync(path)) throw new Error(`${path} exists. Remove it, or choose another name.`);

  return withStore(transfer, false, ({ pool }) =>
    pool.transaction(async (snapshot) => {
      await snapshot.query(sql`set transaction isolation level repeatable read, read only`);
      if (!(await tryVersionLock(snapshot, 'shared'))) throw new Error('it is being migrated or imported into');
      const tables = await listTables(snapshot);
      const header = await readHeader(snapshot, tables);

      async function* pages() {
        let done = 0;
        for (const table of tables) {
          for await (const page of readPages(snapshot, table)) {
            yield page;
            done += page.count;
            onProgress(done, header.rows);
          }
        }
      }
      await writeExport(path, header, pages(), signal);
      return { rows: header.rows };
    }),
  );
}

async function readHeader(snapshot: Queryable, tables: Table[]): Promise<Header> {
  const migrations = await countApplied(snapshot);
  if (migrations === 0) throw new Error('Shiftline has never used it');
  const [source] = await snapshot.query(
    sql`select current_database() as "databaseName", ${nextTransactionId} as "nextTransactionId"`,
  );
  let rows = 0;
  for (const { name } of tables) rows += await countRows(snapshot, name);
  const sequences = await readSequences(snapshot);
  return {
    version: packageVersion(),
    migrations,
    ...(source as Pick<Header, 'databaseName' | 'nextTransactionId'>),
    sequences,
    rows,
  };
}
