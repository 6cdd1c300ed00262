// Offers ten times the three-step runs that the service can finish, then a flood of large bodies.
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { STATES, threeSteps } from '../contestants/shiftline.js';
import { measure } from '../lib/load.js';
import { atRate } from '../lib/pace.js';
import { figure, printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median, quantile } from '../lib/stats.js';
import { residentMegabytes } from '../lib/usage.js';
import { inputFor } from '../lib/workload.js';

const TIMES = 10;
const PERIODS = 4;
const RETRY_AFTER_MS = 1000;
/** One by one, so many inits would take more cores to send than the service has. */
const INITS_PER_REQUEST = 100;
const LARGE_PER_SECOND = 100;
const LARGE_TEXT = 'x'.repeat(4_000_000);

/** Sends `body` at a fixed rate, never backing off, and gives a row for each period. */
async function flood(sitting, service, { path, body, perSecond, inits }) {
  const pool = sitting.closing(new Pool(service.url));
  const request = { method: 'POST', path: `/api/workflow${path}`, body: Buffer.from(JSON.stringify(body)) };
  const seconds = 2 * sitting.options.seconds;
  const rows = [];
  while (rows.length < PERIODS) {
    const times = { 200: [], 429: [] };
    await atRate(perSecond, seconds, async () => {
      const start = performance.now();
      const answer = await pool.request(request);
      const text = await answer.body.text();
      if (!times[answer.statusCode]) throw new Error(`${path} answered ${answer.statusCode}: ${text}`);
      times[answer.statusCode].push(performance.now() - start);
    });
    const [{ count }] = await service.database.query(
      `select count(*) from shiftline.pipelines where phase = 'running'`,
    );
    rows.push({
      'until second': (rows.length + 1) * seconds,
      'taken/s': (times[200].length * inits) / seconds,
      'refused/s': (times[429].length * inits) / seconds,
      '429 median ms': median(times[429]),
      '429 p99 ms': quantile(times[429], 0.99),
      running: Number(count),
      'RSS MB': residentMegabytes(service.pids.service),
    });
  }
  return rows;
}

async function msUntilARunEnds({ run }) {
  const start = performance.now();
  const refused = (error) => (error.status === 429 ? sleep(10) : Promise.reject(error));
  while (!(await run(inputFor(0)).catch(refused)));
  return performance.now() - start;
}

export default async function overload(sitting) {
  const { seconds, warmUp } = sitting.options;
  const service = await startService(sitting);
  const steps = await threeSteps(service);
  await measure(steps, 256, warmUp);
  const { perSecond: capacity } = await measure(steps, 256, seconds);

  const { planName } = steps;
  const init = { op: 'init', planName, params: inputFor(0), toState: STATES[1] };
  const many = await flood(sitting, service, {
    path: '/batch',
    body: { commands: Array(INITS_PER_REQUEST).fill(init) },
    perSecond: (capacity * TIMES) / INITS_PER_REQUEST,
    inits: INITS_PER_REQUEST,
  });
  printTable(`${TIMES} times the ${figure(capacity)} runs a second that it can serve`, many);
  const recoveryMs = await msUntilARunEnds(steps);
  await service.allEnded(planName);
  await sleep(RETRY_AFTER_MS);
  const after = await measure(steps, 256, seconds);

  await service.register('large', { items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done' }] });
  const body = { planName: 'large', params: { text: LARGE_TEXT } };
  const large = await flood(sitting, service, { path: '/pipeline/init', body, perSecond: LARGE_PER_SECOND, inits: 1 });
  printTable(`${LARGE_PER_SECOND} inits of 4 MB a second`, large);

  const growth = (rows) => rows.at(-1)['RSS MB'] / rows[1]['RSS MB'];
  printTargets([
    { what: 'A 429 takes, at the median', value: many.at(-1)['429 median ms'], unit: ' ms', atMost: 50 },
    { what: 'Memory at the end against half-way', value: growth(many), unit: '×', atMost: 1.15 },
    { what: 'The same with large bodies', value: growth(large), unit: '×', atMost: 1.15 },
    { what: 'After the flood, a new run ends within', value: recoveryMs, unit: ' ms', atMost: 2000 },
    { what: 'Throughput afterwards', value: after.perSecond / capacity, unit: '×', atLeast: 0.8 },
  ]);
}
