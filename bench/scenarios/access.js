// The workload with a token on every request and a sensitive param, in turns with an open service that hides nothing.
import { strictEqual } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { startIssuer } from '../../test/support/issuer.js';
import { planFor } from '../contestants/shiftline.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { inTurns, ratioOf } from '../lib/turns.js';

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
  const issuer = await startIssuer();
  const headers = { authorization: `Bearer ${await issuer.sign({ permissions: ['*'] })}` };
  const guarded = await startService(sitting, { env: issuer.env, headers });
  const workloads = {
    Open: await workloadOn(await startService(sitting), 'open'),
    'A token and a sensitive param': await workloadOn(guarded, 'guarded', ['paymentToken']),
  };
  const sides = Object.entries(await inTurns(sitting.options, workloads, IN_FLIGHT));

  printTable(
    `The workload at ${IN_FLIGHT} in flight`,
    sides.map(([name, turns]) => ({
      '': name,
      'runs/s': median(turns.map(({ perSecond }) => perSecond)),
      'service CPU per run, µs': median(turns.map(({ cpuPerRun }) => cpuPerRun.service)),
    })),
  );
  const [open, closed] = sides.map(([, turns]) => turns);
  const kept = ratioOf(closed, open);
  printTargets([{ what: 'Throughput with credentials and redaction', value: kept, unit: '×', atLeast: 0.9 }]);
}
