import { resolve } from 'node:path';
import { createLogger, type LogLevel } from '../logger.ts';
import { findModules, type ModuleFiles } from './folder.ts';
import { Supervisor } from './supervisor.ts';

/** Looking works the same on network shares, container mounts and swapped links, where change events do not. */
const LOOK_EVERY_MS = 250;
/** Editors and deploy scripts take a file away for a moment as they replace it. */
const LOOKS_UNTIL_GONE = 4;

interface Host {
  /** The modules that the folder held at the start. */
  readonly modules: string[];
  /** Drains every module. */
  stop(): Promise<void>;
}

export function startHost(folder: string, logLevel: LogLevel): Host {
  const directory = resolve(folder);
  const logger = createLogger(logLevel);
  const known = new Map<string, { supervisor: Supervisor; missed: number; leaving?: Promise<unknown> }>();
  let isReadable = true;

  function reconcile(found: Map<string, ModuleFiles>): void {
    for (const module of found.keys()) {
      if (known.has(module)) continue;
      known.set(module, { supervisor: new Supervisor({ directory, logLevel }, logger.child({ module })), missed: 0 });
    }
    for (const [module, entry] of known) {
      if (entry.leaving) continue;
      const files = found.get(module);
      entry.missed = files ? 0 : entry.missed + 1;
      if (files) entry.supervisor.update(files);
      if (entry.missed < LOOKS_UNTIL_GONE) continue;
      entry.leaving = entry.supervisor.stop().then(() => {
        known.delete(module);
        logger.info('Module removed', { module });
      });
    }
  }

  function look(): void {
    try {
      reconcile(findModules(directory));
      isReadable = true;
    } catch (error) {
      if (isReadable) logger.error('Cannot read the folder; its modules keep running', { reason: String(error) });
      isReadable = false;
    }
  }

  reconcile(findModules(directory));
  const timer = setInterval(look, LOOK_EVERY_MS);
  return {
    modules: [...known.keys()],
    async stop() {
      clearInterval(timer);
      await Promise.all([...known.values()].map(({ supervisor, leaving }) => leaving ?? supervisor.stop()));
    },
  };
}
