// A fixed, moderate rate of mixed plans for `--minutes`, to see whether memory, latency or cost creep up.
import { deepEqual } from 'node:assert/strict';
import { planFor } from '../contestants/shiftline.js';
import { atRate } from '../lib/pace.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median, quantile } from '../lib/stats.js';
import { metered, residentMegabytes } from '../lib/usage.js';
import { checkOutput, inputFor } from '../lib/workload.js';

const RUNS_PER_SECOND = 40;
const QUEUE = 'soak';

const echo = (more) => ({ name: 'echo', queueName: QUEUE, addressName: 'echo', input: '${params.run}', ...more });
const step = (fromState, stateName, itemActions = [], on = 'done') => ({ fromState, stateName, on, itemActions });
const doing = (action) => ({
  items: [step('INIT', 'WORKING', [action]), step('WORKING', 'DONE')],
  output: '${results.echo}',
});
const after = (on) => ({
  items: [step('INIT', 'WAITING'), step('WAITING', 'WORKING', [echo()], on), step('WORKING', 'DONE')],
});
const PLANS = {
  steps: planFor(QUEUE, true),
  fanOut: doing(echo({ forEach: '${[1, 2, 3, 4]}', input: '${item}' })),
  limited: doing(echo({ concurrency: { max: 4 } })),
  parent: doing({ name: 'echo', plan: 'limited', input: { run: '${params.run}' } }),
  timer: after({ after: '50ms' }),
  signal: after({ signal: 'go', key: '${string(params.run)}' }),
  saga: {
    items: [
      step('INIT', 'WORKING', [echo({ compensate: { queueName: QUEUE, addressName: 'undo' } })]),
      step('WORKING', 'REFUSED'),
    ],
    states: { REFUSED: { end: 'failed' } },
  },
};
const NAMES = Object.keys(PLANS);

async function runOne(service, run) {
  const planName = NAMES[run % NAMES.length];
  const params = inputFor(run);
  const [pipeline] = await Promise.all([
    service.post('/pipeline/init?wait=60s', { planName, params }),
    planName === 'signal' && service.post('/pipeline/signal', { key: String(run), name: 'go' }),
  ]);
  deepEqual([planName, pipeline.phase], [planName, planName === 'saga' ? 'failed' : 'completed']);
  if (planName === 'steps') checkOutput(params, { ...pipeline.params, ...pipeline.results });
  else deepEqual(pipeline.results.echo, planName === 'fanOut' ? [1, 2, 3, 4] : run);
}

export default async function soak(sitting) {
  const service = await startService(sitting);
  for (const name of NAMES) await service.register(name, PLANS[name]);
  await service.addWorker(QUEUE, { op: 'complete', via: 'batch' });

  const rows = [];
  let runs = 0;
  while (rows.length < sitting.options.minutes) {
    const latencies = [];
    const { cpu } = await metered(service.pids, () =>
      atRate(RUNS_PER_SECOND, 60, async () => {
        const start = performance.now();
        await runOne(service, ++runs);
        latencies.push(performance.now() - start);
      }),
    );
    rows.push({
      minute: rows.length + 1,
      'RSS MB': residentMegabytes(service.pids.service),
      'median ms': median(latencies),
      'p99 ms': quantile(latencies, 0.99),
      'service µs/run': cpu.service / latencies.length,
      'Postgres µs/run': cpu.postgres / latencies.length,
    });
    console.error(
      JSON.stringify(rows.at(-1), (_key, value) => (typeof value === 'number' ? Math.round(value) : value)),
    );
  }

  printTable(`${RUNS_PER_SECOND} runs a second, of ${NAMES.length} plans`, rows);
  // The first quarter warms up the compiler and fills the caches.
  const quarter = (index, column) =>
    median(rows.slice((rows.length * index) >> 2, (rows.length * (index + 1)) >> 2).map((row) => row[column]));
  printTargets(
    ['RSS MB', 'median ms', 'service µs/run', 'Postgres µs/run'].map((column) => ({
      what: `${column}, last quarter against the second`,
      value: quarter(3, column) / quarter(1, column),
      unit: '×',
      atMost: 1.1,
    })),
  );
}
