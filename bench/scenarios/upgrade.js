// This version starts on a large store of version 0.1.0, and must migrate it in bounded memory.
import { deepEqual } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiAt } from '../../test/support/api.js';
import { freePort } from '../../test/support/resources.js';
import { fillOldStore } from '../lib/large-store.js';
import { printTable, printTargets } from '../lib/print.js';
import { createDatabase } from '../lib/servers.js';
import { MAIN } from '../lib/service.js';
import { metered, peakMegabytes } from '../lib/usage.js';

const LOOK_MS = 250;
/** One in ten is at its last step. */
const TEMPLATES = [...Array(9).fill('three-steps'), 'two-steps'];
const STORED = `select pg_database_size(current_database())::float / 1e6 as megabytes,
  (select count(*)::int from shiftline.pipelines) as pipelines, (select count(*)::int from shiftline.tasks) as tasks,
  (select count(*)::int from shiftline.transactions) as transactions`;

export default async function upgrade(sitting) {
  const database = await createDatabase(sitting);
  await fillOldStore(database, sitting.options.stored, TEMPLATES);
  await database.query('VACUUM ANALYZE');
  await database.query('CHECKPOINT');
  const [{ megabytes: before, ...rows }] = await database.query(STORED);

  const port = await freePort();
  const api = apiAt(`http://127.0.0.1:${port}`);
  const server = sitting.spawn('Shiftline', process.execPath, [MAIN, 'serve'], {
    PORT: port,
    DATABASE_URL: database.url,
  });
  let [slowestLive, largest] = [0, before];
  const { ms, cpu } = await metered({ service: server.pid, postgres: database.pid }, async () => {
    for (let look = 0; !server.logs().includes('is listening'); look++) {
      const start = performance.now();
      // Nothing listens just before the migration, or just after it.
      await api.get('/health/live', { root: true }).catch(() => {});
      if (server.logs().includes('copying')) slowestLive = Math.max(slowestLive, performance.now() - start);
      if (look % 8 === 0) {
        const [{ bytes }] = await database.query('select pg_database_size(current_database())::float as bytes');
        largest = Math.max(largest, bytes / 1e6);
      }
      await sleep(LOOK_MS);
    }
  });

  const [{ megabytes: after, ...kept }] = await database.query(STORED);
  deepEqual(kept, rows);
  const [last] = await api.list(`/pipeline?correlationId=order-${sitting.options.stored}`);
  deepEqual([last.params.run, last.results.step2], [0, 2]);

  const time = { seconds: ms / 1000, 'service CPU s': cpu.service / 1e6, 'Postgres CPU s': cpu.postgres / 1e6 };
  printTable('Upgrading from 0.1.0', [{ ...rows, ...time }]);
  printTable("The database's size in MB", [{ before, largest, after }]);
  printTargets([
    { what: "The service's peak memory", value: peakMegabytes(server.pid), unit: ' MB', atMost: 512 },
    { what: 'The slowest answer of /health/live', value: slowestLive, unit: ' ms', atMost: 250 },
  ]);
}
