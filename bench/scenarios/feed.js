// What feed readers cost, under a steady load. Every reader must get every transaction.
import { once } from 'node:events';
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../test/support/eventually.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { metered } from '../lib/usage.js';

const LEVELS = [0, 1, 100];
const [BATCH, BATCH_MS] = [100, 50];

async function connect(url) {
  const [response] = await once(get(`${url}/api/workflow/feed`, { agent: false }), 'response');
  const reader = { events: 0, close: () => response.destroy() };
  // Parsing would take the cores from the service. Each event has two braces: its own, and its empty params'.
  response.on('data', (bytes) => {
    for (let at = bytes.indexOf('{'); at >= 0; at = bytes.indexOf('{', at + 1)) reader.events += 0.5;
  });
  return reader;
}

export default async function feed(sitting) {
  const { rounds, seconds } = sitting.options;
  const service = await startService(sitting);
  await service.register('step', { items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done' }] });
  const batches = Math.round((seconds * 1000) / BATCH_MS);

  async function turn(count) {
    const readers = await Promise.all(Array.from({ length: count }, () => connect(service.url)));
    const { cpu } = await metered(service.pids, async () => {
      for (let sent = 0; sent < batches; sent++) {
        await Promise.all([service.initMany(BATCH, { planName: 'step' }), sleep(BATCH_MS)]);
      }
      await eventually(() => readers.every(({ events }) => events === batches * BATCH));
    });
    for (const reader of readers) reader.close();
    return { postgres: cpu.postgres / (batches * BATCH), service: cpu.service / (batches * BATCH) };
  }

  await turn(1);
  const turns = new Map(LEVELS.map((count) => [count, []]));
  for (let round = 0; round < rounds; round++) for (const count of LEVELS) turns.get(count).push(await turn(count));

  const used = (count, name) => median(turns.get(count).map((cpu) => cpu[name]));
  printTable(
    `CPU per transaction in µs, writing included, at ${(BATCH * 1000) / BATCH_MS} a second`,
    LEVELS.map((count) => ({ readers: count, postgres: used(count, 'postgres'), service: used(count, 'service') })),
  );
  const ratio = used(100, 'postgres') / used(1, 'postgres');
  printTargets([{ what: "Postgres's CPU, 100 readers against one", value: ratio, unit: '×', atMost: 1.2 }]);
}
