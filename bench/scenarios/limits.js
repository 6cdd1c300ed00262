// Single commands at the limits: retries of many dead tasks, the widest fan-out, and the largest params.
import { strictEqual } from 'node:assert';
import { eventually } from '../../test/support/eventually.js';
import { printTable, printTargets } from '../lib/print.js';
import { probedTable } from '../lib/probed.js';
import { startService } from '../lib/service.js';

const [FEW, MANY, WIDEST] = [1000, 10_000, 50_000];
const BATCH_SIZE = 1000;

const listOf = (length, element = (index) => index) => Array.from({ length }, (_, index) => element(index));

export default async function limits(sitting) {
  const service = await startService(sitting);
  const { rows, measure, healthTarget } = probedTable(service);
  let plans = 0;

  async function register(action) {
    const name = `limits-${plans++}`;
    const itemActions = [{ queueName: name, addressName: 'work', ...action }];
    await service.register(name, {
      items: [
        { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions },
        { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
      ],
    });
    return name;
  }
  const init = async (planName, params) => (await service.post('/pipeline/init', { planName, params })).id;
  async function inBatches(commands) {
    for (let at = 0; at < commands.length; at += BATCH_SIZE) await service.batch(commands.slice(at, at + BATCH_SIZE));
  }

  async function retry(what, count, oneByOne) {
    const planName = await register({ forEach: '${params.list}', retry: { maxAttempts: 1, exhausted: 'stuck' } });
    const pipelineId = await init(planName, { list: listOf(count) });
    const taskIds = [];
    const consumer = await service.listen(planName, ({ taskId }) => taskIds.push(taskId));
    await eventually(() => taskIds.length === count, { timeout: 60_000 });
    await consumer.stop();
    await inBatches(taskIds.map((taskId) => ({ op: 'fail', taskId, attempt: 1, error: { message: 'down' } })));
    const ms = await measure(what, async () => {
      if (!oneByOne) await service.post(`/pipeline/${pipelineId}/retry`, {});
      else
        await Promise.all(
          listOf(50, async () => {
            while (taskIds.length > 0) await service.post('/task/retry', { taskId: taskIds.pop() });
          }),
        );
    });
    strictEqual((await service.get(`/pipeline/${pipelineId}`)).phase, 'running');
    return ms;
  }

  await retry('Warm up', FEW, false);
  const ratios = [];
  for (const [how, oneByOne] of [
    ['with their pipeline', false],
    ['one by one, newest first', true],
  ]) {
    const few = await retry(`Retry ${FEW} dead tasks ${how}`, FEW, oneByOne);
    const many = await retry(`Retry ${MANY} dead tasks ${how}`, MANY, oneByOne);
    ratios.push({ what: `CPU to retry ${MANY} against ${FEW}, ${how}`, value: many / few, unit: '×', atMost: 13 });
  }

  const [wide, plain] = [await register({ forEach: '${params.list}' }), await register({})];
  let id;
  await measure(`Start a fan-out of ${WIDEST}`, async () => (id = await init(wide, { list: listOf(WIDEST) })));
  await measure('Cancel it', () => service.post(`/pipeline/${id}/cancel`, {}));
  const lines = listOf(60_000, (index) => ({ sku: `SKU-${index}`, quantity: index % 7, price: 19.99, gift: false }));
  await measure('Start with 3.5 MB of order lines', () => init(plain, { lines }));

  printTable('Commands at the limits', rows.slice(1));
  printTargets([...ratios, healthTarget()]);
}
