import { setMaxListeners } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadConfig } from '../../config.ts';
import { createLogger } from '../../logger.ts';
import { createClient } from '../../sdk/client/index.ts';
import { startConsumer } from '../../sdk/consumer/index.ts';
import { startService } from '../../service.ts';
import { handlersFor, takeTime } from '../demo/handlers.ts';
import { plans } from '../demo/plans.ts';
import { keepStarting } from '../demo/traffic.ts';

export async function demo({ port }: { port: string }): Promise<void> {
  const stopping = new AbortController();
  // Each parcel on its way listens.
  setMaxListeners(0, stopping.signal);
  // The listeners stay: under npm, one Ctrl-C arrives twice.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stopping.abort());
  const dataDir = mkdtempSync(join(tmpdir(), 'shiftline-demo-'));
  process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));

  // The service's variables and .env are not read: they may name a real database, broker or service.
  const config = loadConfig({ PORT: port, DATA_DIR: dataDir }, join(dataDir, '.env'));
  const logger = createLogger('error');
  const service = await startService(config, logger);
  try {
    const client = createClient({ url: service.url, apiKey: '' });
    for (const plan of plans) await client.registerPlan(plan);
    const consumer = await startConsumer({
      client,
      handlers: handlersFor(client, stopping.signal),
      middleware: [takeTime],
      amqpUrl: null,
      handleSignals: false,
      logger,
    });
    console.log(welcome(service.url));
    await keepStarting(client, stopping.signal).finally(() => consumer.stop());
  } finally {
    stopping.abort();
    await service.stop();
  }
}

const welcome = (url: string) => `Shiftline is listening on ${url}, with a small shop to look at.

Large orders wait for your approval, some cards are declined, and some partners get stuck.
Open that address in a browser or, in another terminal:

  export SHIFTLINE_URL=${url}
  shiftline list
  shiftline list --phase stuck
  shiftline why PIPELINE_ID

Ctrl-C stops the demo and deletes its data.`;
