// The workload over plain RPC, in turns with reports through /batch on the same service.
import { threeSteps } from '../contestants/shiftline.js';
import { printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { inTurns, printTurns, ratioOf } from '../lib/turns.js';

const IN_FLIGHT = 256;
/** The data that a task's own message would carry. */
const action = { format: 'json', input: { params: '${params}', results: '${results}' } };

export default async function rpc(sitting) {
  const service = await startService(sitting);
  const workloads = {
    'Plain RPC': await threeSteps(service, { op: 'complete', via: 'rpc', action }),
    '/batch, the same plan': await threeSteps(service, { op: 'complete', via: 'batch' }),
    '/batch, by shifts': await threeSteps(service, { op: 'shift', via: 'batch' }),
  };
  const turns = await inTurns(sitting.options, workloads, IN_FLIGHT);

  printTurns(`Runs of the workload at ${IN_FLIGHT} in flight`, turns);
  const [[, overRpc], ...others] = Object.entries(turns);
  printTargets(
    others.map(([name, base]) => ({
      what: `Plain RPC against ${name}`,
      value: ratioOf(overRpc, base),
      unit: '×',
      atLeast: 1,
    })),
  );
}
