import pg from 'pg';
import { asDatabaseError, spoilsConnection } from './failure.ts';

export type Send = (query: pg.QueryConfig) => Promise<pg.QueryResult>;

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
 * Every query is meant to be an index look-up. Left to its statistics, the planner scans a table that was empty
 * a moment ago, and a prepared statement keeps that plan while the table grows. Large values are compressed with lz4
 * where Postgres has it, since the default method takes longer than all the rest of their commit.
 */
export const SESSION_SETTINGS = `
  set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off; set enable_mergejoin = off;
  set jit = off; set timezone = 'UTC'; set datestyle = 'ISO'; set default_transaction_isolation = 'read committed';
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
  select set_config(name, 'lz4', false) from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals);`;

type PlanMode = 'force_generic_plan' | 'force_custom_plan';

/** One pooled connection, and what is known of its state. */
export class Session {
  readonly client: pg.PoolClient;
  /** Set once the connection must not be used again. */
  spoiled = false;
  #planMode: PlanMode | undefined;

  constructor(client: pg.PoolClient) {
    this.client = client;
  }

  async send(query: pg.QueryConfig): Promise<pg.QueryResult> {
    try {
      if (query.values?.length) {
        // By itself Postgres plans a batch statement anew on every run, as small arrays look cheaper than unknown
        // ones. Forcing generic plans also hits unnamed statements, which need their values to pick a partial index.
        const mode = query.name ? 'force_generic_plan' : 'force_custom_plan';
        if (mode !== this.#planMode) await this.client.query(`set plan_cache_mode = ${mode}`);
        this.#planMode = mode;
      }
      return await this.client.query(query);
    } catch (thrown) {
      const error = asDatabaseError(thrown);
      this.spoiled ||= spoilsConnection(error);
      throw error;
    }
  }

  /** Never throws. Discarding a spoiled connection rolls back too, without waiting for a dead server. */
  async rollBack(): Promise<void> {
    this.#planMode = undefined;
    if (this.spoiled) return;
    await this.send({ text: 'rollback' }).catch(() => {
      this.spoiled = true;
    });
  }
}
