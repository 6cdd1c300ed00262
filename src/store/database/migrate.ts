import { join } from 'node:path';
import { sql } from 'drizzle-orm';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import { packageRoot } from '../../common/package-root.ts';
import { moveDataToLog } from '../data/upgrade.ts';
import type { Pool } from './pool.ts';

const CREATE_SCHEMA = 'CREATE SCHEMA "shiftline";';

/**
 * Applies drizzle-kit's pending migrations, all or none, one replica at a time.
 *
 * The journal has drizzle's format, but lives in our own schema, so that it is dumped and dropped with the tables.
 * drizzle's migrator cannot do that, takes no lock, and needs the right to create schemas on every start.
 */
export async function migrate(pool: Pool): Promise<void> {
  const migrations = readMigrationFiles({ migrationsFolder: join(packageRoot, 'drizzle') });
  await pool.transaction(async (tx) => {
    await tx.query(sql`select pg_advisory_xact_lock(hashtextextended('shiftline.migrations', 0))`);
    const [found] = await tx.query<{ schema: boolean; journal: boolean }>(sql`
      select exists (select from pg_namespace where nspname = 'shiftline') as schema,
        exists (select from pg_tables where schemaname = 'shiftline' and tablename = 'migrations') as journal`);
    if (!found?.schema) await tx.query(sql.raw(CREATE_SCHEMA));
    if (!found?.journal) {
      await tx.query(
        sql`create table shiftline.migrations (id serial primary key, hash text not null, created_at bigint)`,
      );
    }

    const [latest] = await tx.query<{ at: number | null }>(sql`select max(created_at) as at from shiftline.migrations`);
    for (const { sql: steps, hash, folderMillis } of migrations) {
      if (folderMillis <= (latest?.at ?? 0)) continue;
      for (const step of steps) {
        if (step.includes('DROP COLUMN "params"')) await moveDataToLog(tx);
        if (step.trim() !== CREATE_SCHEMA) await tx.query(sql.raw(step));
      }
      await tx.query(sql`insert into shiftline.migrations (hash, created_at) values (${hash}, ${folderMillis})`);
    }
  });
}
