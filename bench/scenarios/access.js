// The workload with a token on every request and a sensitive param, in turns with an open service that hides nothing.
import { strictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { startIssuer } from '../../test/support/issuer.js';
import { planFor } from '../contestants/shiftline.js';
import { measure } from '../lib/load.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';

const IN_FLIGHT = 256;

async function workloadOn(service, planName, sensitive) {
  await service.register(planName, { ...planFor(planName, true), sensitive });
  return {
    pids: await service.addWorker(planName, { op: 'complete', via: 'batch' }),
    async run(input) {
      const given = randomUUID();
      const { params, results } = await service.runToEnd({ planName, params: { ...input, paymentToken: given } });
      const { paymentToken, ...others } = params;
      strictEqual(paymentToken, sensitive ? '[redacted]' : given);
      return { ...others, ...results };
    },
  };
}

export default async function access(sitting) {
  const { rounds, seconds, warmUp } = sitting.options;
  const issuer = await startIssuer();
  const headers = { authorization: `Bearer ${await issuer.sign({ permissions: ['*'] })}` };
  const guarded = await startService(sitting, { env: issuer.env, headers });
  const sides = [
    { name: 'Open', workload: await workloadOn(await startService(sitting), 'open'), turns: [] },
    {
      name: 'A token and a sensitive param',
      workload: await workloadOn(guarded, 'guarded', ['paymentToken']),
      turns: [],
    },
  ];

  for (const { workload } of sides) await measure(workload, IN_FLIGHT, warmUp);
  // The difference is small beside the drift, so this takes more turns than the comparison does.
  for (let round = 0; round < rounds * 3; round++) {
    for (const { workload, turns } of round % 2 ? sides.toReversed() : sides) {
      turns.push(await measure(workload, IN_FLIGHT, seconds));
    }
  }

  printTable(
    `The workload at ${IN_FLIGHT} in flight`,
    sides.map(({ name, turns }) => ({
      '': name,
      'runs/s': median(turns.map(({ perSecond }) => perSecond)),
      'service CPU per run, µs': median(turns.map(({ cpuPerRun }) => cpuPerRun.service)),
    })),
  );
  const [open, closed] = sides.map(({ turns }) => turns);
  const kept = median(closed.map(({ perSecond }, round) => perSecond / open[round].perSecond));
  printTargets([{ what: 'Throughput with credentials and redaction', value: kept, unit: '×', atLeast: 0.9 }]);
}
