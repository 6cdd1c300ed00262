/** Shows a consumer's health to whatever supervises it: over HTTP, as a file, or both. */
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Warn } from '../../common/warnings.ts';
import type { ConsumerOptions, Health } from './options.ts';

const FILE_INTERVAL_MS = 1000;

/** Rejects where the port is taken or the file cannot be written. */
export async function exposeHealth(
  { port, host = '127.0.0.1', file }: NonNullable<ConsumerOptions['health']>,
  health: () => Health,
  warn: Warn,
) {
  if (file !== undefined) {
    writeFileSync(file, '');
    rmSync(file);
  }
  const server = port === undefined ? undefined : await serve(port, host, health);

  const updateFile = (state?: Health) => {
    try {
      if (file === undefined) return;
      if (state?.healthy) writeFileSync(file, `${JSON.stringify(state)}\n`);
      else rmSync(file, { force: true });
    } catch (error) {
      warn('The health file cannot be written', { reason: (error as Error).message });
    }
  };
  const timer = file === undefined ? undefined : setInterval(() => updateFile(health()), FILE_INTERVAL_MS);

  return {
    url: server && `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close() {
      clearInterval(timer);
      updateFile();
      server?.close().closeAllConnections();
    },
  };
}

async function serve(port: number, host: string, health: () => Health) {
  const server = createServer((_request, response) => {
    const state = health();
    response.writeHead(state.healthy ? 200 : 503, { 'content-type': 'application/json' }).end(JSON.stringify(state));
  });
  await once(server.listen(port, host), 'listening');
  return server;
}
