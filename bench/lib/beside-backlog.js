import { setTimeout as sleep } from 'node:timers/promises';
import { threeSteps } from '../contestants/shiftline.js';
import { measure } from './load.js';
import { printCpu, printTable } from './print.js';
import { startService } from './service.js';
import { median } from './stats.js';
import { cpuPer, metered, peakMegabytes } from './usage.js';

const IN_FLIGHT = 256;
const IDLE_MS = 10_000;

/** Measures a filled service at rest, and then the three-step workload on it in turns with an empty one. */
export async function besideBacklog(sitting, service, title) {
  const { rounds: roundCount, seconds, warmUp } = sitting.options;
  // A store that grew over weeks has had these done; here they would otherwise start in mid-measurement.
  await service.database.query('VACUUM ANALYZE');
  await service.database.query('CHECKPOINT');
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
  printTable(title, [row('empty', empty), row('full', full)]);
  printCpu('CPU µs per run, in the last round', {
    empty: rounds.at(-1).empty.cpuPerRun,
    full: rounds.at(-1).full.cpuPerRun,
  });
  printCpu('CPU while idle, in % of a core', { full: idlePercent });
  const ratio = median(rounds.map((each) => each.full.perSecond / each.empty.perSecond));
  return { ratio, idlePercent };
}
