import { resolve } from 'node:path';
import { createLogger, type LogLevel } from '../logger.ts';
import { findModules, type ModuleFiles } from './folder.ts';
import { Supervisor } from './supervisor.ts';

/** The folder is polled, because change events are unreliable on network shares, container mounts and swapped links. */
const SCAN_EVERY_MS = 250;
/** Editors and deploy scripts take a file away for a moment as they replace it. */
const SCANS_UNTIL_REMOVED = 4;

export function startHost(folder: string, logLevel: LogLevel) {
  const directory = resolve(folder);
  const logger = createLogger(logLevel);
  const known = new Map<string, { supervisor: Supervisor; missed: number; stopping?: Promise<unknown> }>();
  let isReadable = true;

  function reconcile(found: Map<string, ModuleFiles>): void {
    for (const module of found.keys()) {
      if (known.has(module)) continue;
      known.set(module, { supervisor: new Supervisor({ directory, logLevel }, logger.child({ module })), missed: 0 });
    }
    for (const [module, entry] of known) {
      if (entry.stopping) continue;
      const files = found.get(module);
      entry.missed = files ? 0 : entry.missed + 1;
      if (files) entry.supervisor.update(files);
      if (entry.missed < SCANS_UNTIL_REMOVED) continue;
      entry.stopping = entry.supervisor.stop().then(() => {
        known.delete(module);
        logger.info('Module removed', { module });
      });
    }
  }

  function scan(): void {
    try {
      reconcile(findModules(directory));
      isReadable = true;
    } catch (error) {
      if (isReadable) logger.error('Cannot read the folder; its modules keep running', { reason: String(error) });
      isReadable = false;
    }
  }

  reconcile(findModules(directory));
  const timer = setInterval(scan, SCAN_EVERY_MS);
  return {
    /** The modules that the folder held at the start. */
    modules: [...known.keys()],
    /** Lets every module finish its tasks in progress. */
    async stop() {
      clearInterval(timer);
      await Promise.all([...known.values()].map(({ supervisor, stopping }) => stopping ?? supervisor.stop()));
    },
  };
}
