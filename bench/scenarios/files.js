// A file of the largest size, up and down, and one that is a byte larger.
import { strictEqual } from 'node:assert';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { peakMegabytes } from '../lib/usage.js';

const SIZE = 100 * 2 ** 20;

export default async function files(sitting) {
  const service = await startService(sitting);
  await service.register('take', {
    items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done' }],
    output: '${params.doc}',
  });
  const base = `${service.url}/api/workflow`;
  const bytes = randomBytes(SIZE);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  const post = async (path, body) => (await fetch(base + path, { method: 'POST', body, duplex: 'half' })).json();

  const before = peakMegabytes(service.pids.service);
  const rows = [];
  async function timed(what, job) {
    const start = performance.now();
    const value = await job();
    rows.push({
      '': what,
      ms: performance.now() - start,
      'MB added so far': peakMegabytes(service.pids.service) - before,
    });
    return value;
  }

  const { data: file } = await timed('Upload', () => post('/file', bytes));
  strictEqual(file.sha256, sha256);
  await timed('Download', async () => {
    const hash = createHash('sha256');
    for await (const part of (await fetch(`${base}/file/${file.id}`)).body) hash.update(part);
    strictEqual(hash.digest('hex'), sha256);
  });
  const form = new FormData();
  form.append('doc', new Blob([bytes]), 'doc');
  strictEqual((await timed('Multipart /run', () => post('/run/take', form))).data.sha256, sha256);
  await timed('A byte more, declared', async () => {
    const upload = request(`${base}/file`, { method: 'POST', headers: { 'content-length': SIZE + 1 } });
    upload.on('error', () => {}).flushHeaders();
    strictEqual((await once(upload, 'response'))[0].statusCode, 413);
    upload.destroy();
  });
  const refusedMs = rows.at(-1).ms;
  const tooLong = new Blob([bytes, 'x']).stream();
  strictEqual((await timed('A byte more, chunked', () => post('/file', tooLong))).status, 'TOO_LARGE');

  printTable('100 MiB', rows);
  printTargets([
    { what: "Added to the service's peak memory", value: rows.at(-1)['MB added so far'], unit: ' MB', atMost: 100 },
    { what: 'Refusing a declared byte more', value: refusedMs, unit: ' ms', atMost: 100 },
  ]);
}
