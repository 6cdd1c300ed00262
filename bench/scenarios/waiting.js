// The three-step workload on two services in turn: one empty, one with a million pipelines waiting on timers.
import { setTimeout as sleep } from 'node:timers/promises';
import { threeSteps } from '../contestants/shiftline.js';
import { measure } from '../lib/load.js';
import { figure, printCpu, printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { cpuPer, metered, peakMegabytes } from '../lib/usage.js';
import { inputFor } from '../lib/workload.js';

const IN_FLIGHT = 256;
const IDLE_MS = 10_000;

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
  // A store that grew over weeks has had these done; here they would otherwise start in mid-measurement.
  await service.database.query('VACUUM ANALYZE');
  await service.database.query('CHECKPOINT');
}

export default async function waiting(sitting) {
  const { stored, rounds: roundCount, seconds, warmUp } = sitting.options;
  const service = await startService(sitting);
  await fill(service, stored);
  const idle = await metered(service.pids, () => sleep(IDLE_MS));
  const idlePercent = cpuPer(idle.cpu, idle.ms * 10);

  const full = await threeSteps(service);
  const empty = await threeSteps(await startService(sitting));
  const round = async (length) => ({
    empty: await measure(empty, IN_FLIGHT, length),
    full: await measure(full, IN_FLIGHT, length),
  });
  await round(warmUp);
  const rounds = [];
  while (rounds.length < roundCount) rounds.push(await round(seconds));

  const row = (store, { pids }) => ({
    store,
    'runs/s': median(rounds.map((each) => each[store].perSecond)),
    'peak MB': peakMegabytes(pids.service),
  });
  printTable(`With ${figure(stored)} pipelines waiting`, [row('empty', empty), row('full', full)]);
  printCpu('CPU µs per run, in the last round', {
    empty: rounds.at(-1).empty.cpuPerRun,
    full: rounds.at(-1).full.cpuPerRun,
  });
  printCpu('CPU while idle, in % of a core', { full: idlePercent });
  const ratio = median(rounds.map((each) => each.full.perSecond / each.empty.perSecond));
  printTargets([
    { what: 'Throughput against an empty store', value: ratio, unit: '×', atLeast: 0.85 },
    { what: 'The idle service uses, of a core', value: idlePercent.service, unit: '%', atMost: 2 },
  ]);
}
