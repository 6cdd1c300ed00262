// A worker process's link to the benchmark that forked it.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const settings = JSON.parse(process.argv[2]);

process.on('disconnect', () => process.exit());

export const ready = (facts = {}) => process.send(facts);

export async function readyToServe(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  ready({ url: `http://127.0.0.1:${server.address().port}` });
}

/** Puts `run(input)` behind a bare HTTP server. */
export const serveRuns = (run) =>
  readyToServe(createServer(async (request, response) => response.end(JSON.stringify(await run(await json(request))))));

export function answerRequests(handle) {
  process.on('message', async (request) => {
    await handle(request);
    ready();
  });
}
