// A steady load on a plan with a short retention: the database must stop growing.
import { setTimeout as sleep } from 'node:timers/promises';
import { planFor, STATES } from '../contestants/shiftline.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { inputFor } from '../lib/workload.js';

const PER_SECOND = 300;
/** Autovacuum comes by once a minute, and only then is the room of purged rows used again. */
const MINUTES = 6;

const SIZE = `
  select sum(pg_total_relation_size(oid))::float / 1e6 as megabytes from pg_class
  where relnamespace = 'shiftline'::regnamespace and relkind = 'r'`;

export default async function retention(sitting) {
  const service = await startService(sitting);
  await service.register('brief', { ...planFor('brief', false), retention: '5s' });
  await service.addWorker('brief', { op: 'shift', via: 'batch' });

  const rows = [];
  const start = performance.now();
  for (let second = 1; second <= 60 * MINUTES; second++) {
    await service.initMany(PER_SECOND, { planName: 'brief', toState: STATES[1], params: inputFor(second) });
    await sleep(Math.max(0, start + 1000 * second - performance.now()));
    if (second % 60 > 0) continue;
    const [{ megabytes }] = await service.database.query(SIZE);
    const { phases } = await service.get('/overview');
    rows.push({
      minute: second / 60,
      started: second * PER_SECOND,
      stored: phases.completed + phases.running,
      MB: megabytes,
    });
  }
  printTable(`${PER_SECOND} pipelines a second, kept for 5 s`, rows);
  const growth = (100 * (rows.at(-1).MB - rows.at(-3).MB)) / 2 / rows[0].MB;
  printTargets([{ what: "Growth a minute at the end, of the first minute's", value: growth, unit: '%', atMost: 5 }]);
}
