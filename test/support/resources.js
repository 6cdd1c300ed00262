import { randomInt } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const FIRST_PORT = 10_000;
const PORTS = 11_000;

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

const listenOn = (port) =>
  new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).once('error', () => resolve(undefined));
    server.listen(port, '127.0.0.1', () => resolve(server.unref()));
  });

/**
 * A free loopback port below the ephemeral range, so that no outgoing connection takes it. It stands empty while its
 * server boots or restarts, so this process listens on a twin port meanwhile, which tells other runs that it is taken.
 */
export async function freePort() {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(FIRST_PORT, FIRST_PORT + PORTS);
    const twin = await listenOn(port + PORTS);
    const probe = twin && (await listenOn(port));
    if (probe) {
      onCleanup(() => twin.close());
      await new Promise((resolve) => probe.close(resolve));
      return port;
    }
    twin?.close();
  }
  throw new Error('Found no free port on loopback');
}
