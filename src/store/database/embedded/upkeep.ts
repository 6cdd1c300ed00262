import { sql } from 'drizzle-orm';
import { MIB } from '../../../common/units.ts';
import type { Queryable } from '../types.ts';

const CHECKPOINT_AFTER_BYTES = 32 * MIB;

/**
 * PGlite has no background processes, so this does the work of autovacuum and the checkpointer, by thresholds
 * like theirs. Without it, dead rows and the write-ahead log would grow for ever.
 */
export async function keepUp(database: Queryable): Promise<void> {
  const tables = await database.query<{ name: string; vacuum: boolean }>(sql`
    select name, vacuum from (
      select relid::regclass::text as name,
        n_dead_tup > 1000 + 0.2 * reltuples or age(relfrozenxid) > 200000000 as vacuum,
        n_mod_since_analyze > 1000 + 0.5 * reltuples and relkind = 'r' as analyse_
      from pg_stat_all_tables join pg_class on oid = relid where relkind in ('r', 't')
    ) as tables where vacuum or analyse_`);
  for (const { name, vacuum } of tables) {
    // `name` was quoted by Postgres.
    await database.query(sql.raw(`${vacuum ? 'vacuum (analyze)' : 'analyze'} ${name}`));
  }

  const [log] = await database.query<{ bytes: number }>(
    sql`select (pg_current_wal_insert_lsn() - redo_lsn)::bigint as bytes from pg_control_checkpoint()`,
  );
  if (log && log.bytes > CHECKPOINT_AFTER_BYTES) await database.query(sql`checkpoint`);
}
