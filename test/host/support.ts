import { once } from 'node:events';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { stringifyJson } from '../../src/common/json/exact.ts';
import {
  eventually,
  onCleanup,
  ROOT,
  type Setup,
  SHORT_RUN_FLAGS,
  startProcess,
  tempDirectory,
} from '../support/index.ts';

/** A folder outside the checkout, with no node_modules. Objects are saved as JSON, which is YAML too. */
export function folderWith(files: Record<string, unknown> = {}) {
  const directory = tempDirectory('host');
  const folder = {
    directory,
    path: (...steps: string[]) => join(directory, ...steps),
    save(name: string, content: unknown) {
      mkdirSync(dirname(folder.path(name)), { recursive: true });
      writeFileSync(folder.path('.draft'), typeof content === 'string' ? content : stringifyJson(content));
      renameSync(folder.path('.draft'), folder.path(name));
    },
  };
  for (const [name, content] of Object.entries(files)) folder.save(name, content);
  return folder;
}

export function spawnHost({ service }: Setup, directory: string, env = {}) {
  const host = startProcess(process.execPath, [...SHORT_RUN_FLAGS, `${ROOT}dist/cli/main.js`, 'host', directory], {
    env: { PATH: process.env.PATH, SHIFTLINE_URL: service.url, AMQP_URL: service.env.AMQP_URL, ...env },
  });
  const said = (message: string, module?: string) =>
    (host.logs().match(/^\{.*\}$/gm) ?? [])
      .map((line) => JSON.parse(line))
      .filter((line) => line.message.includes(message) && (!module || line.module === module));
  /** Waits for the `count`th such line, and returns it. */
  const says = (message: string, module?: string, count = 1) =>
    eventually(() => {
      const line = said(message, module)[count - 1];
      if (!line) throw new Error(`No line ${count} with "${message}" in:\n${host.logs().slice(-5000)}`);
      return line;
    });
  return { ...host, said, says };
}

/** An HTTP server on loopback, which remembers its requests. */
export async function listen(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    answer(new URL(request.url, 'http://test'), response, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** One task, whose queue, address and input are the params, and whose result is the output. */
export const callPlan = (name: string, queues: string[]) => ({
  name,
  planDefinition: {
    queues,
    items: [
      {
        fromState: 'INIT',
        stateName: 'CALLING',
        on: 'done',
        itemActions: [
          {
            name: 'call',
            queueName: '${params.queue}',
            addressName: '${params.address}',
            input: '${params.input}',
            retry: { maxAttempts: 2, delay: '10ms' },
          },
        ],
      },
      { fromState: 'CALLING', stateName: 'DONE', on: 'done' },
    ],
    output: '${results.call}',
  },
});

export const idlePlan = (name: string, item = {}) => ({
  name,
  planDefinition: { items: [{ fromState: 'INIT', stateName: 'DONE', ...item }] },
});
