import { randomInt } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cleanups = [];

/** Registers something to undo. In jest it is undone when its test, or else its file, ends. */
export function onCleanup(cleanup) {
  cleanups.push(cleanup);
}

export const cleanupMark = () => cleanups.length;

/** Undoes, newest first, all that was registered since `mark`. Scripts call it before they end. */
export async function cleanUp(mark = 0) {
  const failures = [];
  while (cleanups.length > mark) {
    try {
      await cleanups.pop()();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

export const removeDirectory = (path) => rm(path, { recursive: true, force: true, maxRetries: 10 });

export function tempDirectory(label = 'test') {
  const path = mkdtempSync(join(tmpdir(), `shiftline-${label}-`));
  onCleanup(() => removeDirectory(path));
  return path;
}

/** A free loopback port below the ephemeral range, so that no outgoing connection takes it during a restart. */
export async function freePort() {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(10_000, 32_000);
    const free = await new Promise((resolve) => {
      const probe = createServer().once('error', () => resolve(false));
      probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)));
    });
    if (free) return port;
  }
  throw new Error('Found no free port on loopback');
}
