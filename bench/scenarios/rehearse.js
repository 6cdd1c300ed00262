// A changed guard rehearsed on 10,000 histories, while another client runs the three-step workload.
import { planFor, threeSteps } from '../contestants/shiftline.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { quantile } from '../lib/stats.js';
import { metered } from '../lib/usage.js';
import { inputFor } from '../lib/workload.js';

const HISTORIES = 10_000;
const LARGE = 100;
const BASELINE_MS = 2000;

function versionWith(limit) {
  const { items } = planFor('rehearsed', true);
  const toReview = {
    fromState: items.at(-1).fromState,
    stateName: 'REVIEW',
    on: 'done',
    when: `params.total > ${limit}`,
  };
  return { items: items.toSpliced(-1, 0, toReview) };
}

async function latenciesUntil(isOver, { run }) {
  const times = [];
  while (!isOver()) times.push((await metered({}, () => run(inputFor(times.length)))).ms);
  return { 'median ms': quantile(times, 0.5), 'p99 ms': quantile(times, 0.99), 'worst ms': quantile(times, 1) };
}

export default async function rehearse(sitting) {
  const service = await startService(sitting);
  await service.register('rehearsed', versionWith(1000));
  await service.addWorker('rehearsed', { op: 'complete', via: 'batch' });
  const init = (total) => ({ planName: 'rehearsed', params: { ...inputFor(0), total } });
  await service.initMany(LARGE, init(700));
  await service.initMany(HISTORIES - LARGE, init(70));
  await service.allEnded('rehearsed');

  const other = await threeSteps(service);
  const baselineEnd = Date.now() + BASELINE_MS;
  const alone = await latenciesUntil(() => Date.now() > baselineEnd, other);
  let isOver = false;
  const draft = { name: 'rehearsed', planDefinition: versionWith(500) };
  const [{ value, ms }, beside] = await Promise.all([
    metered({}, () => service.post('/plan/rehearse', draft)).finally(() => {
      isOver = true;
    }),
    latenciesUntil(() => isOver, other),
  ]);
  if (value.replayed !== HISTORIES || value.divergedCount !== LARGE || value.inconclusive > 0) {
    throw new Error(`${value.replayed} were replayed, ${value.divergedCount} diverged, ${value.inconclusive} in part`);
  }

  printTable('A three-step run, one at a time', [
    { '': 'alone', ...alone },
    { '': 'beside the rehearsal', ...beside },
  ]);
  printTargets([
    { what: 'Rehearsing 10,000 histories', value: ms / 1000, unit: ' s', atMost: 10 },
    { what: 'The slowest run beside it', value: beside['worst ms'], unit: ' ms', atMost: 250 },
  ]);
}
