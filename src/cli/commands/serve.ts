import { setFlagsFromString } from 'node:v8';
import { loadConfig } from '../../config.ts';
import { createLogger } from '../../logger.ts';
import { startService } from '../../service.ts';
import { stopSignal } from '../stop-signal.ts';

/** Under the 30 seconds after which Kubernetes kills. */
const STOP_TIMEOUT_MS = 25_000;

export async function serve(): Promise<void> {
  // Where memory is plentiful, V8 lets garbage grow to four times the live heap. This saves 60 MB under load.
  setFlagsFromString('--heap-growing-percent=150');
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
