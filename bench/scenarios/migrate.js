// 10,000 live pipelines move to a version that renames every state, while a consumer shifts them by the old names.
import { setTimeout as sleep } from 'node:timers/promises';
import { planFor, STATES } from '../contestants/shiftline.js';
import { printTable } from '../lib/print.js';
import { startService } from '../lib/service.js';
import { metered } from '../lib/usage.js';
import { inputFor } from '../lib/workload.js';

const PIPELINES = 10_000;
const LOOK_MS = 50;

const stateMap = Object.fromEntries(STATES.slice(1).map((state) => [state, `NEW_${state}`]));

/** The last step has a queue of its own, so that no pipeline can end before the job has reached it. */
function version(rename) {
  const { items } = planFor('early', false);
  items.at(-2).itemActions[0].queueName = 'last';
  return {
    items: items.map((item) => ({ ...item, fromState: rename(item.fromState), stateName: rename(item.stateName) })),
  };
}

export default async function migrate(sitting) {
  const service = await startService(sitting);
  await service.register('moving', version(String));
  await service.initMany(PIPELINES, { planName: 'moving', params: inputFor(0), toState: STATES[1] });
  const { id: planId } = await service.register(
    'moving',
    version((state) => stateMap[state] ?? state),
  );

  await service.addWorker('early', { op: 'shift', via: 'batch' });
  const { value: job, ms } = await metered({}, async () => {
    let job = await service.post('/pipeline/bulk', { op: 'migrate', filter: { planName: 'moving' }, planId, stateMap });
    while (job.status === 'running') job = await sleep(LOOK_MS).then(() => service.get(`/job/${job.id}`));
    return job;
  });
  await service.addWorker('last', { op: 'shift', via: 'batch' });
  await service.allEnded('moving');

  const filter = { planId, state: stateMap.DONE, phase: 'completed' };
  const { matched: completed } = await service.post('/pipeline/bulk', { op: 'purge', filter, dryRun: true });
  if (job.succeeded !== PIPELINES || completed !== PIPELINES) {
    throw new Error(`${job.succeeded} were migrated, and ${completed} completed on the new version`);
  }
  printTable('Migrating beside a consumer', [{ migrated: job.succeeded, seconds: ms / 1000, completed }]);
}
