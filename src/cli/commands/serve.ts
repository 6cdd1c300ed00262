import { loadConfig } from '../../config.ts';
import { createLogger } from '../../logger.ts';
import { startService } from '../../service.ts';
import { stopSignal } from '../stop-signal.ts';

/** Under the 30 seconds after which Kubernetes kills. */
const STOP_TIMEOUT_MS = 25_000;

export async function serve(): Promise<void> {
  const config = loadConfig();
  const logger = createLogger(config.LOG_LEVEL);
  const service = await startService(config, logger);

  const stopRequested = stopSignal();
  console.log(`Shiftline is listening on ${service.url} (store: ${service.store}; transport: ${service.transport})`);

  logger.info('Stopping', { signal: await stopRequested });
  setTimeout(() => {
    logger.error('Stopping took too long. What was answered is committed, and goes on at the next start.');
    process.exit(1);
  }, STOP_TIMEOUT_MS).unref();
  await service.stop();
}
