// What watching for lost work costs with a million tasks open, on ten queues that nobody consumes.
import { eventually } from '../../test/support/eventually.js';
import { besideBacklog } from '../lib/beside-backlog.js';
import { figure, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';

const QUEUES = 10;
const TASKS_EACH = 1000;

export default async function watching(sitting) {
  const { stored } = sitting.options;
  // So every one of the tasks has been silent for too long, and only its place in the queue excuses it.
  const service = await startService(sitting, { env: { OVERDUE_AFTER: '5s' } });
  const hasSentAll = async () => (await service.get('/overview')).queues.every(({ unsent }) => unsent === 0);
  console.error(`Opening ${figure(stored)} tasks`);
  for (let number = 0; number < QUEUES; number++) {
    const itemActions = [{ queueName: `backlog-${number}`, addressName: 'work', forEach: '${params.items}' }];
    const items = [
      { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions },
      { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
    ];
    await service.register(`backlog-${number}`, { items });
    const init = { planName: `backlog-${number}`, params: { items: Array(TASKS_EACH).fill(0) } };
    for (let opened = 0; opened < stored / QUEUES; opened += TASKS_EACH) await service.post('/pipeline/init', init);
    await eventually(hasSentAll, { timeout: 600_000, interval: 1000 });
  }

  const { ratio, idlePercent } = await besideBacklog(sitting, service, `With ${figure(stored)} tasks open`);
  printTargets([
    { what: 'Throughput against an empty store', value: ratio, unit: '×', atLeast: 0.97 },
    {
      what: 'The idle service and Postgres use, of a core',
      value: idlePercent.service + idlePercent.postgres,
      unit: '%',
      atMost: 3,
    },
  ]);
}
