import { existsSync, mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Logger } from 'winston';
import type { Clock } from '../../../common/clock.ts';
import { describeFailure } from '../failure.ts';
import { migrate } from '../migrate.ts';
import { Pool } from '../pool.ts';
import type { Database } from '../types.ts';
import { createDatabase } from './create.ts';
import { Engine } from './engine.ts';
import { lockDirectory } from './lock.ts';
import { EngineSocket } from './socket.ts';
import { keepUp } from './upkeep.ts';

const UPKEEP_EVERY_MS = 3000;

/** Opens Postgres inside this process (PGlite), with its files in `dataDir`, and migrates it. */
export async function openEmbedded(dataDir: string, logger: Logger, clock: Clock): Promise<Database> {
  const directory = resolve(dataDir);
  const description = `embedded Postgres in ${directory}`;
  const cleanUps: (() => unknown)[] = [];
  const close = async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };

  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    cleanUps.push(lockDirectory(directory));
    const files = join(directory, 'postgres');
    if (!existsSync(files)) await createDatabase(files);
    const engine = new Engine(files, logger);
    await engine.start();
    cleanUps.push(() => engine.close());
    const pool = new Pool(
      {
        stream: () => new EngineSocket(engine),
        // Spelt out, or pg would take them from PG* variables meant for some server.
        user: 'postgres',
        database: 'postgres',
        ssl: false,
        max: 1,
        idleTimeoutMillis: 0,
        connectionTimeoutMillis: 30_000,
      },
      // Every connection is PGlite's one session, as the last one left it.
      'rollback; deallocate all;',
      clock,
    );
    cleanUps.push(() => pool.close());
    await migrate(pool);

    const { operations } = pool;
    let upkeep: Promise<unknown> | undefined;
    const timer = setInterval(() => {
      upkeep ??= keepUp(operations)
        .catch((error) => logger.warn('Vacuuming failed', { reason: describeFailure(error)?.message }))
        .finally(() => {
          upkeep = undefined;
        });
    }, UPKEEP_EVERY_MS).unref();
    cleanUps.push(() => {
      clearInterval(timer);
      return upkeep;
    });
    return { ...operations, description, tellReplicas() {}, onReplicaNews() {}, close };
  } catch (error) {
    await close();
    throw new Error(`Cannot use the ${description}: ${describeFailure(error)?.message ?? (error as Error).message}.`);
  }
}
