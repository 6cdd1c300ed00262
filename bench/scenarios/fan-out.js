// One pipeline fans out over a list and joins, timed from init to its end.
import { deepStrictEqual } from 'node:assert';
import { printCpu, printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { cpuPer, metered } from '../lib/usage.js';

const [SMALL, LARGE] = [1000, 10_000];
const echo = { queueName: 'fan-out', addressName: 'echo', forEach: '${params.list}' };

export default async function fanOut(sitting) {
  const service = await startService(sitting);
  await service.register('fan-out', {
    items: [
      { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [echo] },
      { fromState: 'WORKING', stateName: 'JOINED', on: 'done' },
    ],
  });
  const pids = await service.addWorker(echo.queueName, { op: 'complete', via: 'batch' });

  async function join(size) {
    const list = Array.from({ length: size }, (_, index) => index);
    const run = await metered(pids, () => service.runToEnd({ planName: 'fan-out', params: { list } }));
    deepStrictEqual(run.value.results.echo, list);
    return run;
  }

  await join(LARGE);
  const rounds = [];
  while (rounds.length < sitting.options.rounds)
    rounds.push({ [SMALL]: await join(SMALL), [LARGE]: await join(LARGE) });

  const ms = (size) => median(rounds.map((round) => round[size].ms));
  printTable(
    'Fan-out and join',
    [SMALL, LARGE].map((tasks) => ({ tasks, ms: ms(tasks) })),
  );
  printCpu('CPU µs per task, in the last round', {
    '1,000': cpuPer(rounds.at(-1)[SMALL].cpu, SMALL),
    '10,000': cpuPer(rounds.at(-1)[LARGE].cpu, LARGE),
  });
  printTargets([
    { what: 'A fan-out of 10,000 joins in', value: ms(LARGE) / 1000, unit: ' s', atMost: 5 },
    { what: 'Its time against one of 1,000', value: ms(LARGE) / ms(SMALL), unit: '×', atMost: 12 },
  ]);
}
