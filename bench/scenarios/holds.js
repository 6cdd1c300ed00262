// The longest that each command holds the event loop, on a fan-out as wide as one step may start.
import { strictEqual } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../test/support/eventually.js';
import { freePort } from '../../test/support/resources.js';
import { printTable, printTargets } from '../lib/print.js';
import { startService } from '../lib/service.js';

const WIDEST = 50_000;
const BATCH_SIZE = 1000;
/** Work goes on after the answer: messages are published, and their confirms are recorded. */
const AFTERMATH_MS = 1000;
const HOLD_METER = new URL('../lib/hold-meter.js', import.meta.url);

const list = Array.from({ length: WIDEST }, (_, index) => ({ index, token: `token-${index}-of-a-customer` }));
const compensate = { queueName: 'undo', addressName: 'undo' };
const input = { index: '${item.index}', token: '${item.token}' };

/** Each is an action's fields, and its plan's. */
const KINDS = {
  plain: [{}],
  maxParallel: [{ maxParallel: 10 }],
  limits: [{ concurrency: { key: '${item.index}', max: 1 }, rate: { max: 1, per: '1h' }, timeout: '1h' }],
  undoable: [{ compensate, input }],
  sensitive: [{ input }, { sensitive: ['list.token'] }],
  children: [{ plan: 'child', queueName: undefined, addressName: undefined }],
};

export default async function holds(sitting) {
  const port = await freePort();
  const service = await startService(sitting, {
    env: { NODE_OPTIONS: `--import=${HOLD_METER}`, HOLD_METER_PORT: port },
  });
  const longestHold = async () => (await fetch(`http://127.0.0.1:${port}`)).json();
  await service.register('child', { items: [{ fromState: 'INIT', stateName: 'END' }] });
  const rows = [];

  for (const [kind, [fields, planFields]] of Object.entries(KINDS)) {
    const action = { name: 'work', queueName: kind, addressName: 'work', forEach: '${params.list}', ...fields };
    const planWith = (on, more) => ({
      items: [
        { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [action] },
        { fromState: 'WORKING', stateName: 'DONE', on, commit: true },
      ],
      ...planFields,
      ...more,
    });
    async function measure(what, job) {
      await longestHold();
      const answer = await job();
      await sleep(AFTERMATH_MS);
      const { ms, cpuMs } = await longestHold();
      rows.push({ 'fan-out': kind, command: what, 'held ms': ms, 'of CPU ms': cpuMs });
      return answer;
    }

    await service.register(kind, planWith('done'));
    const init = () => service.post('/pipeline/init', { planName: kind, params: { list } });
    let { id } = await measure('start', init);
    const act = (op, body = {}) => service.post(`/pipeline/${id}/${op}`, body);
    await measure('rehearse', () => service.post('/plan/rehearse', { name: kind, planDefinition: planWith('done') }));
    await act('pause');
    await measure('resume', () => act('resume'));

    await service.register(kind, planWith(undefined, { sensitive: ['list.token', 'work'] }));
    await measure('dry run', () => act('migrate', { dryRun: true }));
    await measure('migrate', () => act('migrate'));
    await service.register(kind, planWith('done', { sensitive: ['list.token', 'work'] }));
    await act('migrate');

    if (kind !== 'children') {
      const [{ id: taskId, attempt }] = (await service.get(`/task?pipelineId=${id}&status=open&limit=1`)).items;
      const error = { message: 'declined' };
      await measure('fail', () => service.post('/task/fail', { taskId, attempt, error, retryable: false }));
      // One that has begun to undo its work cannot be retried.
      if (kind !== 'undoable') await measure('retry', () => act('retry'));
    }
    if (kind === 'undoable') {
      ({ id } = await init());
      const taskIds = new Set();
      const consumer = await service.listen(kind, ({ taskId, pipelineId }) => pipelineId === id && taskIds.add(taskId));
      await eventually(() => taskIds.size === WIDEST, { timeout: 120_000 });
      await consumer.stop();
      const reports = [...taskIds].map((taskId) => ({ op: 'complete', taskId, result: { paid: true } }));
      while (reports.length > 1) await service.batch(reports.splice(1, BATCH_SIZE));
      await measure('join and commit', () => service.batch(reports));
      strictEqual((await service.get(`/pipeline/${id}`)).phase, 'completed');
    } else await measure('cancel', () => act('cancel'));
  }

  printTable(`The longest turn of the event loop, with ${WIDEST} tasks`, rows);
  const value = Math.max(...rows.map((row) => row['held ms']));
  printTargets([{ what: 'The longest of all', value, unit: 'ms', atMost: 250 }]);
}
