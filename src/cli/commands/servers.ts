/** The commands that run until they are stopped: `serve` and `host`. */

import { statSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { createLogger, LOG_LEVELS } from '../../logger.ts';

/** Less than the 30 seconds after which Kubernetes kills a pod that is stopping. */
const STOP_TIMEOUT_MS = 25_000;

export async function serve(): Promise<void> {
  const [{ loadConfig }, { startService }] = await Promise.all([import('../../config.ts'), import('../../service.ts')]);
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

export async function host(directory: string, { url, key }: { url?: string; key?: string }): Promise<void> {
  const { startHost } = await import('../../host/index.ts');
  const { readSettings } = await import('../../sdk/client/settings.ts');
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${directory} is not a folder.`);
  const logLevel = LOG_LEVELS.find((level) => level === (process.env.LOG_LEVEL || 'info'));
  if (!logLevel) throw new Error(`LOG_LEVEL must be one of ${LOG_LEVELS.join(', ')}.`);
  // Modules' processes inherit these, and so does any client that their own code creates.
  const service = readSettings({ url, apiKey: key });
  Object.assign(process.env, { SHIFTLINE_URL: service.url.href, SHIFTLINE_API_KEY: service.apiKey ?? '' });

  const stopRequested = stopSignal();
  const { modules, stop } = startHost(directory, logLevel);
  const contents = modules.join(', ') || 'no modules yet; add NAME.js, NAME.config.yaml or NAME.plan.yaml';
  console.log(`Hosting ${directory} for ${service.url.origin} (${contents})`);
  await stopRequested;
  await stop();
}

/** Resolves at the first signal to stop. The listeners are not removed, because under npm one Ctrl-C arrives twice. */
function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => process.on('SIGINT', resolve).on('SIGTERM', resolve));
}
