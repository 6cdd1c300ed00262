import pg from 'pg';
import { PostgresClient } from '../../postgres/client.ts';
import { asDatabaseError, needsNewConnection } from './failure.ts';

const INT8_ARRAY = 1016;
const parseInt8Array = pg.types.getTypeParser(INT8_ARRAY as number);

/** Reads int8 as a number, leaving pg's global parsers as they are for other code in the process. */
export function withNumericInt8(base: pg.CustomTypesConfig): pg.CustomTypesConfig {
  return {
    getTypeParser: (oid: number) => {
      if (oid === pg.types.builtins.INT8) return Number;
      if (oid !== INT8_ARRAY) return base.getTypeParser(oid);
      return (text: string) => parseInt8Array(text).map((item: string | null) => (item === null ? null : Number(item)));
    },
  };
}

/**
 * Every query is meant to use an index. Left to its statistics, the planner would scan a table that was empty a moment
 * ago, and a prepared statement would keep that plan while the table grows. Large values are compressed with lz4
 * where Postgres has it, since the default method takes longer than all the rest of their commit.
 */
export const SESSION_SETTINGS = `
  set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off; set enable_mergejoin = off;
  set jit = off; set timezone = 'UTC'; set datestyle = 'ISO'; set default_transaction_isolation = 'read committed';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
  select set_config(name, 'lz4', false) from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals);`;

type PlanMode = 'force_generic_plan' | 'force_custom_plan';

/** A client that knows its session's state. */
export class Client extends PostgresClient {
  /** Set once the connection must not be used again. */
  isBroken = false;
  private planMode: PlanMode | undefined;

  async send(query: pg.QueryConfig): Promise<pg.QueryResult> {
    try {
      if (query.values?.length) {
        // Left to choose, Postgres would plan a prepared statement again on every run, because a small known array looks
        // cheaper than an unknown one. But an unnamed statement must be planned for its values, to pick a partial index.
        const mode = query.name ? 'force_generic_plan' : 'force_custom_plan';
        if (mode !== this.planMode) await this.query(`set plan_cache_mode = ${mode}`);
        this.planMode = mode;
      }
      return await this.query(query);
    } catch (thrown) {
      const error = asDatabaseError(thrown);
      this.isBroken ||= needsNewConnection(error);
      throw error;
    }
  }

  /** Never throws. A broken connection is discarded instead, which rolls back without waiting for a dead server. */
  async rollBack(): Promise<void> {
    this.planMode = undefined;
    if (this.isBroken) return;
    await this.send({ text: 'rollback' }).catch(() => {
      this.isBroken = true;
    });
  }
}
