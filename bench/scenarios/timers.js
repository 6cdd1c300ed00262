// A timer counts as fired when the message of the item that it takes reaches a consumer.
import { ok } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../test/support/eventually.js';
import { printCpu, printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { cpuPer, metered } from '../lib/usage.js';

const CROWD = 10_000;
const LONE_TIMERS = 20;
const ring = { queueName: 'timers', addressName: 'ring' };

export default async function timers(sitting) {
  const service = await startService(sitting);
  await service.register('timer', {
    items: [
      { fromState: 'INIT', stateName: 'WAITING', on: 'done' },
      { fromState: 'WAITING', stateName: 'FIRED', on: { at: '${params.at}' }, itemActions: [ring] },
    ],
  });
  const lateness = new Map();
  await service.listen(ring.queueName, ({ pipelineId, params }) => {
    if (!lateness.has(pipelineId)) lateness.set(pipelineId, Date.now() - Date.parse(params.at));
  });

  /** Sets `count` timers for one moment, and gives how late the last of them fired. */
  async function fire(count, inMs) {
    lateness.clear();
    const due = Date.now() + inMs;
    await service.initMany(count, { planName: 'timer', params: { at: new Date(due).toISOString() } });
    ok(Date.now() < due, `Starting ${count} pipelines took over ${inMs} ms, so their timers were not due together`);
    await sleep(due - Date.now() - 50);
    const { cpu } = await metered(service.pids, () => eventually(() => lateness.size === count, { timeout: 60_000 }));
    ok(Math.min(...lateness.values()) >= 0, 'A timer fired early');
    return { lateMs: Math.max(...lateness.values()), cpu };
  }

  await fire(CROWD / 5, 3000);
  const lone = [];
  // Uneven delays, so that a service that polls cannot stay in step with them.
  while (lone.length < LONE_TIMERS) lone.push((await fire(1, 200 + lone.length * 17)).lateMs);
  const crowd = await fire(CROWD, 6000);

  printTable('Timers', [
    { '': `${LONE_TIMERS} lone timers, the median`, 'ms late': median(lone) },
    { '': `${LONE_TIMERS} lone timers, the worst`, 'ms late': Math.max(...lone) },
    { '': 'The last of 10,000', 'ms late': crowd.lateMs },
  ]);
  printCpu('CPU µs per timer', { '10,000 together': cpuPer(crowd.cpu, CROWD) });
  printTargets([
    { what: '10,000 timers due together have fired in', value: crowd.lateMs / 1000, unit: ' s', atMost: 3 },
    { what: 'A lone timer is late by, at worst', value: Math.max(...lone), unit: ' ms', atMost: 50 },
  ]);
}
