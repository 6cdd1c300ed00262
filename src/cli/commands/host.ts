import { statSync } from 'node:fs';
import { startHost } from '../../host/index.ts';
import { LOG_LEVELS } from '../../logger.ts';
import { readSettings } from '../../sdk/client/settings.ts';
import { stopSignal } from '../stop-signal.ts';

export async function host(directory: string, { url, key }: { url?: string; key?: string }): Promise<void> {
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
