// A guarded cycle with one task a visit. A step is timed from a report to the arrival of the next task.
import { strictEqual } from 'node:assert';
import { EventEmitter, once } from 'node:events';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { median } from '../lib/stats.js';

const [EARLY, LATE] = [10, 10_000];
const YOUNG_LOOPS = 30;
const STEPS_EACH = 10;
const itemActions = [{ queueName: 'loop', addressName: 'turn' }];

export default async function loop(sitting) {
  const service = await startService(sitting);
  await service.register('loop', {
    items: [
      { fromState: 'INIT', stateName: 'TURNING', on: 'done', itemActions },
      { fromState: 'TURNING', stateName: 'TURNING', on: 'done', when: `visits.TURNING < ${2 * LATE}`, itemActions },
      { fromState: 'TURNING', stateName: 'DONE', on: 'done' },
    ],
  });
  const tasks = new EventEmitter();
  await service.listen('loop', (task) => tasks.emit('task', task));

  async function taskAfter(path, body) {
    const [[task]] = await Promise.all([once(tasks, 'task'), service.post(path, body)]);
    return task;
  }

  /** Takes a new loop to `position`, and gives a function that times its next step. */
  async function loopAt(position) {
    let task = await taskAfter('/pipeline/init', { planName: 'loop' });
    async function step() {
      const { taskId, sequence } = task;
      const start = performance.now();
      task = await taskAfter('/task/complete', { taskId, result: sequence });
      strictEqual(task.results.turn, sequence);
      return performance.now() - start;
    }
    while (task.sequence < position) await step();
    return step;
  }

  // Old and young loops take turns, so that both meet a warm service and tables of the same size.
  const stepOld = await loopAt(LATE);
  const [early, late] = [[], []];
  for (let loops = 0; loops < YOUNG_LOOPS; loops++) {
    const stepYoung = await loopAt(EARLY);
    for (let steps = 0; steps < STEPS_EACH; steps++) {
      early.push(await stepYoung());
      late.push(await stepOld());
    }
  }

  printTable('A step of a loop', [
    { 'from step': EARLY, 'median ms': median(early) },
    { 'from step': LATE, 'median ms': median(late) },
  ]);
  printTargets([{ what: 'Step 10,000 against step 10', value: median(late) / median(early), unit: '×', atMost: 1.15 }]);
}
