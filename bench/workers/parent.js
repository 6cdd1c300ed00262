// A worker process's link to the benchmark that forked it.
import { once } from 'node:events';

export const settings = JSON.parse(process.argv[2]);

process.on('disconnect', () => process.exit());

export const ready = (facts = {}) => process.send(facts);

export async function readyToServe(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  ready({ url: `http://127.0.0.1:${server.address().port}` });
}

export function answerRequests(handle) {
  process.on('message', async (request) => {
    await handle(request);
    ready();
  });
}
