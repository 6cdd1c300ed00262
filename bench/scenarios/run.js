// The workload through /run, in turns with init?wait on the same service and plan.
import { planFor } from '../contestants/shiftline.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';
import { inTurns, ratioOf } from '../lib/turns.js';
import { STEPS } from '../lib/workload.js';

const IN_FLIGHT = 256;

export default async function run(sitting) {
  const service = await startService(sitting);
  const steps = Object.fromEntries(STEPS.map((step) => [step, `\${results.${step}}`]));
  const output = { run: '${params.run}', text: '${params.text}', ...steps };
  await service.register('call', { ...planFor('call', true), output });
  const pids = await service.addWorker('call', { op: 'complete', via: 'batch' });
  const workloads = {
    'init?wait': { pids, run: async (params) => (await service.runToEnd({ planName: 'call', params })).output },
    '/run': { pids, run: (params) => service.post('/run/call', params) },
  };

  const turns = await inTurns(sitting.options, workloads, IN_FLIGHT);
  printTable(
    `The workload at ${IN_FLIGHT} in flight`,
    Object.entries(turns).map(([name, each]) => ({
      '': name,
      'runs/s': median(each.map(({ perSecond }) => perSecond)),
    })),
  );
  const ratio = ratioOf(turns['/run'], turns['init?wait']);
  printTargets([{ what: '/run against init?wait', value: ratio, unit: '×', atLeast: 0.9 }]);
}
