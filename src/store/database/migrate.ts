/**
 * Applies drizzle-kit's pending migrations, and keeps replicas of any other version away from the result.
 *
 * The journal lives in our own schema, so that it is dumped and dropped with the tables. drizzle's migrator cannot do
 * that, takes no lock, and needs the right to create schemas on every start.
 */

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from 'drizzle-orm';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import type { Logger } from 'winston';
import { packageRoot } from '../../common/package-root.ts';
import type { Progress } from '../data/upgrade.ts';
import type { Queryable } from './index.ts';
import type { Pool } from './pool.ts';
import { endOtherSessions, findUnguardedSessions, NEWER_DATABASE, type Session } from './version-guard.ts';

const CREATE_SCHEMA = 'CREATE SCHEMA "shiftline";';
/** The number of the migration that sets the tables of version 0.1.0 aside. Their rows are copied before the next. */
export const DATA_LOG = 4;
const LOG_EVERY_MS = 5000;
const WAIT_MS = 1000;

export const readMigrations = () => readMigrationFiles({ migrationsFolder: join(packageRoot, 'drizzle') });

export interface MigrationOptions {
  logger: Logger;
  /** Called, with a sentence that says why, before each step of the opening that may take long. */
  onWait?: ((reason: string) => Promise<void>) | undefined;
}

/**
 * Each step is one transaction, and finds its place in the database. So a kill loses at most one step, and replicas
 * that start together take turns. `isShared` tells whether other processes can reach the database.
 */
export async function migrate(pool: Pool, { logger, onWait }: MigrationOptions, isShared: boolean): Promise<void> {
  const migrations = readMigrations();

  async function step(transaction: Queryable): Promise<Progress | { sessions: Session[] } | undefined> {
    await lockMigrations(transaction);
    const applied = await countApplied(transaction);
    if (applied > migrations.length) throw new Error(NEWER_DATABASE);
    if (applied === migrations.length) return undefined;
    if (isShared && applied > DATA_LOG) await endOtherSessions(transaction, pool.operations);
    else if (isShared && applied > 0) {
      const sessions = await findUnguardedSessions(transaction);
      if (sessions.length > 0) return { sessions };
    }
    return applyMigrations(transaction, migrations.length);
  }

  const applied = await countApplied(pool.operations);
  const isUpgrade = applied > 0 && applied < migrations.length;
  if (isUpgrade) {
    await onWait?.('The database is being migrated.');
    logger.info('Migrating the database');
  }
  const startedAt = performance.now();
  for (let loggedAt = -Infinity; ; ) {
    const state = await pool.transaction(step);
    if (!state) break;
    if (performance.now() - loggedAt >= LOG_EVERY_MS) {
      loggedAt = performance.now();
      if ('sessions' in state)
        logger.warn('The migration waits until every replica of version 0.1.0 is stopped', state);
      else logger.info('The migration is copying rows', state);
    }
    if ('sessions' in state) await sleep(WAIT_MS);
  }
  if (isUpgrade) logger.info('The database is migrated', { ms: Math.round(performance.now() - startedAt) });
}

export async function lockMigrations(transaction: Queryable): Promise<void> {
  await transaction.query(sql`select pg_advisory_xact_lock(hashtextextended('shiftline.migrations', 0))`);
}

/** Applies migrations until the database has `level` of them. If it returns progress instead, call it again. */
export async function applyMigrations(transaction: Queryable, level: number): Promise<Progress | undefined> {
  const applied = await countApplied(transaction);
  if (applied === 0) await createJournal(transaction);
  for (const [number, { sql: statements, hash }] of readMigrations().slice(0, level).entries()) {
    if (number < applied) continue;
    if (number === DATA_LOG + 1 && applied > 0) {
      const progress = await (await import('../data/upgrade.ts')).copyNextPage(transaction);
      if (progress) return progress;
    }
    for (const each of statements) if (each.trim() !== CREATE_SCHEMA) await transaction.query(sql.raw(each));
    await transaction.query(sql`insert into shiftline.migrations (hash) values (${hash})`);
  }
  return undefined;
}

export async function countApplied(database: Queryable): Promise<number> {
  const journal = await database.query(
    sql`select from pg_tables where schemaname = 'shiftline' and tablename = 'migrations'`,
  );
  return journal.length === 0 ? 0 : (await database.query(sql`select from shiftline.migrations`)).length;
}

/** It begins as version 0.1.0 made it, so that the migrations find the same table in every database. */
async function createJournal(transaction: Queryable): Promise<void> {
  const schema = await transaction.query(sql`select from pg_namespace where nspname = 'shiftline'`);
  if (schema.length === 0) await transaction.query(sql.raw(CREATE_SCHEMA));
  await transaction.query(
    sql`create table if not exists shiftline.migrations (id serial primary key, hash text not null, created_at bigint)`,
  );
}
