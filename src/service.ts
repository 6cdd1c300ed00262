/** Puts the parts together, and takes them apart again. */

import type { Logger } from 'winston';
import { createApp } from './app/index.ts';
import type { Clock } from './common/time/clock.ts';
import { SteadyClock } from './common/time/steady-clock.ts';
import { type Config, credentialsOf } from './config.ts';
import { accessFor } from './http/access.ts';
import { createRouter, createWaitingRouter } from './http/router.ts';
import { listen } from './http/server.ts';
import { startRuntime } from './runtime/index.ts';
import { startTimekeeping } from './runtime/loops/timekeeping.ts';
import { type Database, openDatabase } from './store/database/index.ts';
import { openInstallations } from './store/installations.ts';
import { startTelemetry } from './telemetry/index.ts';

interface Service {
  url: string;
  store: string;
  transport: string;
  /** Answers held requests, and commits and publishes what is under way. */
  stop(): Promise<void>;
}

export async function startService(config: Config, logger: Logger, clock: Clock = new SteadyClock()): Promise<Service> {
  const closers: (() => Promise<void>)[] = [];
  async function closeAll(): Promise<void> {
    const close = closers.pop();
    if (close) await close().finally(closeAll);
  }

  try {
    let whileWaiting: Pick<Service, 'stop'> | undefined;
    const onWait = async (reason: string) => {
      await whileWaiting?.stop();
      whileWaiting = await listen(createWaitingRouter(reason, logger), config.HOST, config.PORT);
    };
    const { DATABASE_URL: databaseUrl, DATA_DIR: dataDir } = config;
    const database = await openDatabase({ databaseUrl, dataDir, logger, clock, onWait }).finally(() =>
      whileWaiting?.stop(),
    );
    closers.push(() => database.close());
    if (clock instanceof SteadyClock) {
      const timekeeping = await startTimekeeping({ database, clock, logger });
      closers.push(() => timekeeping.stop());
    }

    const broker = await brokerFor(config, database, logger);
    if (broker) closers.push(() => broker.close());

    const telemetry = await startTelemetry(config.telemetry, { database, broker, logger });
    closers.push(telemetry.close);

    const context = { database, clock, logger };
    const { OVERDUE_AFTER: overdueAfterMs, webhookSecrets } = config;
    const runtime = startRuntime(context, broker, telemetry, { overdueAfterMs, webhookSecrets });
    closers.push(() => runtime.close());

    const access = accessFor(credentialsOf(config), logger);
    const app = createApp({ ...context, runtime, broker }, access.needsCredentials);
    const router = createRouter(app, { runtime, access, logger, telemetry });
    const listener = await listen(router, config.HOST, config.PORT).catch(async (error) => {
      await runtime.drain();
      throw error;
    });
    closers.push(listener.stop, () => runtime.drain());

    const transport = broker?.description ?? 'polling (no AMQP_URL)';
    return { url: listener.url, store: database.description, transport, stop: closeAll };
  } catch (error) {
    await closeAll();
    throw error;
  }
}

async function brokerFor({ AMQP_URL: url, AMQP_QUEUE_TYPE: queueType }: Config, database: Database, logger: Logger) {
  if (url === undefined) return undefined;
  const { connectBroker } = await import('./broker/index.ts');
  return connectBroker({ url, queueType, logger, registry: await openInstallations(database) });
}
