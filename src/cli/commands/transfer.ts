/** `export` and `import`, which open the service's store themselves. */

import { loadConfig } from '../../config.ts';
import { createLogger } from '../../logger.ts';
import { exportStore } from '../../transfer/export.ts';
import { importStore } from '../../transfer/import.ts';
import type { Transfer } from '../../transfer/transfer.ts';
import { EXIT } from '../exit.ts';
import { print, printToStderr, showProgress } from '../output.ts';

const LOG_EVERY_MS = 5000;

const figure = (count: number) => count.toLocaleString('en');

function transferOf(path: string, verb: string): Transfer {
  const config = loadConfig();
  let loggedAt = -Infinity;
  function onProgress(rows: number, total: number): void {
    const line = `${verb}: ${figure(rows)} of ${figure(total)} rows`;
    showProgress(line);
    if (process.stderr.isTTY || performance.now() - loggedAt < LOG_EVERY_MS) return;
    loggedAt = performance.now();
    void printToStderr([line]);
  }
  return { path, config, logger: createLogger(config.LOG_LEVEL), onProgress };
}

export async function exportData(path: string): Promise<void> {
  // So that the unfinished file is removed. An import that is killed has simply not committed.
  const stopping = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopping.abort());
  try {
    const { rows, store } = await exportStore(transferOf(path, 'Exporting'), stopping.signal);
    await print([`Exported ${figure(rows)} rows from the ${store} to ${path}`]);
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
    process.exitCode = EXIT.interrupted;
  }
}

export async function importData(path: string): Promise<void> {
  const { rows, store, sent } = await importStore(transferOf(path, 'Importing'));
  await print([`Imported ${figure(rows)} rows from ${path} into the ${store}`]);
  if (sent > 0)
    await print([
      `RabbitMQ has ${figure(sent)} of the open tasks. If the service starts without AMQP_URL, pollers get them again.`,
    ]);
}
