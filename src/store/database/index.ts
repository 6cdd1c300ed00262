import type { Logger } from 'winston';
import { type Clock, systemClock } from '../../common/clock.ts';
import { openServer } from './server.ts';
import type { Database } from './types.ts';

export { describeFailure } from './failure.ts';
export { type Statement, statement } from './statement.ts';
export type { Database, Queryable } from './types.ts';

interface DatabaseOptions {
  databaseUrl?: string | undefined;
  dataDir: string;
  logger: Logger;
  clock?: Clock;
  /** How long a server may take over one statement. The other time limits are shares of it. */
  timeoutMs?: number;
}

/** Opens the Postgres server at `databaseUrl`, or else the embedded one in `dataDir`, and migrates it. */
export async function openDatabase(options: DatabaseOptions): Promise<Database> {
  const { databaseUrl, dataDir, logger, clock = systemClock, timeoutMs = 10_000 } = options;
  if (databaseUrl) return openServer(databaseUrl, timeoutMs, logger, clock);
  // Loaded on demand: with a server, none of PGlite takes up memory.
  const { openEmbedded } = await import('./embedded/open.ts');
  return openEmbedded(dataDir, logger, clock);
}
