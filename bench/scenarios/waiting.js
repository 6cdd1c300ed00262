// The three-step workload on two services in turn: one empty, one with a million pipelines waiting on timers.
import { besideBacklog } from '../lib/beside-backlog.js';
import { figure, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { metered } from '../lib/usage.js';
import { inputFor } from '../lib/workload.js';

async function fill(service, count) {
  await service.register('sleeper', {
    items: [
      { fromState: 'INIT', stateName: 'WAITING', on: 'done' },
      { fromState: 'WAITING', stateName: 'WOKEN', on: { after: '30d' } },
    ],
  });
  console.error(`Starting ${figure(count)} pipelines`);
  const { ms } = await metered({}, () => service.initMany(count, { planName: 'sleeper', params: inputFor(0) }));
  console.error(`That took ${figure(ms / 1000)} s`);
}

export default async function waiting(sitting) {
  const { stored } = sitting.options;
  const service = await startService(sitting);
  await fill(service, stored);
  const { ratio, idlePercent } = await besideBacklog(sitting, service, `With ${figure(stored)} pipelines waiting`);
  printTargets([
    { what: 'Throughput against an empty store', value: ratio, unit: '×', atLeast: 0.85 },
    { what: 'The idle service uses, of a core', value: idlePercent.service, unit: '%', atMost: 2 },
  ]);
}
