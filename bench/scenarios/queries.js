// What an operator asks of a store with a million pipelines, mostly ended and then mostly waiting.
import { fillStore } from '../lib/large-store.js';
import { figure, printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';

const REPEATS = 9;
const FAN_OUT = 10_000;
const HOUR_MS = 3_600_000;

/** Fills a store, and gives the paths to time on it. */
export async function prepare(sitting, endedShare) {
  const service = await startService(sitting);
  console.error(`Storing ${figure(sitting.options.stored)} pipelines`);
  const { plan, from } = await fillStore(service, sitting.options.stored, endedShare);
  const order = await service.post('/pipeline/init', {
    planName: 'orders',
    toState: 'WORKING',
    params: { orderId: 7 },
  });

  const fanOut = async (name, action, length) => {
    const itemActions = [{ ...action, forEach: '${params.list}' }];
    const items = [
      { fromState: 'INIT', stateName: 'FANNED', on: 'done', itemActions },
      { fromState: 'FANNED', stateName: 'JOINED', on: 'done' },
    ];
    await service.register(name, { items });
    return service.post('/pipeline/init', { planName: name, params: { list: Array(length).fill({}) } });
  };
  const wide = await fanOut('wide', { queueName: 'unserved', addressName: 'work', maxParallel: 500 }, FAN_OUT);
  const parent = await fanOut('parent', { plan: 'orders' }, 200);

  const hour = (index) => new Date(from + index * HOUR_MS).toISOString();
  const { nextCursor } = await service.get(`/pipeline?planName=orders&createdBefore=${hour(1)}`);
  const filters = {
    'no filter': '',
    'a large plan': 'planName=orders',
    'a large plan, its oldest hour': `planName=orders&cursor=${nextCursor}`,
    'a rare plan': 'planName=rare',
    planId: `planId=${plan.id}`,
    'a common state': 'state=STAGE3',
    'a rare state': 'state=REVIEW',
    running: 'phase=running',
    completed: 'phase=completed',
    'a phase with none': 'phase=stuck',
    'waiting for a person': 'awaiting=person',
    correlationId: 'correlationId=order-77',
    parentId: `parentId=${parent.id}`,
    'an hour': `createdAfter=${hour(2)}&createdBefore=${hour(3)}`,
    'plan, phase and time': `planName=orders&phase=running&createdBefore=${hour(3)}`,
    'a searchable param': 'planName=orders&param.orderId=7',
  };
  const paths = {
    ...Object.fromEntries(Object.entries(filters).map(([name, query]) => [`list: ${name}`, `/pipeline?${query}`])),
    'open tasks of a queue': '/task?status=open&queueName=unserved',
    'held tasks': '/task?status=held',
    'dead tasks': '/task?status=dead',
    stats: `/plan/${plan.id}/stats`,
    overview: '/overview',
    why: `/pipeline/${order.id}/why`,
    'why, on a fan-out of 10,000': `/pipeline/${wide.id}/why`,
    'timeline, on a fan-out of 10,000': `/pipeline/${wide.id}/timeline`,
  };
  return { service, paths };
}

export async function time({ service, paths }) {
  const medians = {};
  for (const [name, path] of Object.entries(paths)) {
    const times = [];
    while (times.length < REPEATS) {
      const start = performance.now();
      await service.get(path);
      times.push(performance.now() - start);
    }
    medians[name] = median(times);
  }
  return medians;
}

export default async function queries(sitting) {
  const ended = await time(await prepare(sitting, 0.98));
  const waiting = await time(await prepare(sitting, 0.02));
  printTable(
    `Median ms with ${figure(sitting.options.stored)} pipelines stored`,
    Object.keys(ended).map((request) => ({
      request,
      'mostly ended': ended[request],
      'mostly waiting': waiting[request],
    })),
  );
  const slowest = Math.max(...Object.values(ended), ...Object.values(waiting));
  printTargets([{ what: 'The slowest request', value: slowest, unit: ' ms', atMost: 50 }]);
}
