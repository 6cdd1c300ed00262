/** What an export and an import share. */

import type { Logger } from 'winston';
import type { Config } from '../config.ts';
import { reasonOf } from '../store/database/failure.ts';
import { openStore, type Store } from '../store/database/index.ts';

export interface Transfer {
  path: string;
  config: Config;
  logger: Logger;
  onProgress(rows: number, total: number): void;
}

export async function withStore<Result>(
  { config, logger }: Transfer,
  isForWriting: boolean,
  work: (store: Store) => Promise<Result>,
): Promise<Result & { store: string }> {
  const store = await openStore({ databaseUrl: config.DATABASE_URL, dataDir: config.DATA_DIR }, logger, isForWriting);
  try {
    return { ...(await work(store)), store: store.description };
  } catch (error) {
    throw new Error(`Cannot ${isForWriting ? 'import into' : 'export'} the ${store.description}: ${reasonOf(error)}.`);
  } finally {
    await store.close();
  }
}
