import { item } from '../engine/given.ts';
import { MemoryService } from '../engine/memory-service.ts';
import { eventually, onBothSetups, unique } from '../support/index.ts';

/** Each action's `max`, oldest first, and how many tasks are then open at once. */
const UNEQUAL_LIMITS = [
  [[10, 1, 1], 1],
  [[1, 10, 10], 3],
  [[10, 10, 2, 10], 2],
  [[1, 2, 3, 3], 3],
];

function sharingQueue(queueName, maxima) {
  const itemActions = maxima.map((max, index) => ({ queueName, addressName: `a${index}`, concurrency: { max } }));
  return { items: [item('INIT', 'WORKING', 'done', { itemActions }), item('WORKING', 'DONE', 'done')] };
}

test.each(UNEQUAL_LIMITS)('in the test kit, limits of %j on one queue open %i', (maxima, open) => {
  const service = new MemoryService();
  service.plans.register('p', sharingQueue('q', maxima));
  service.init({ name: 'p' });
  service.deliverAll();
  expect(service.takeReleased()).toHaveLength(open);
});

onBothSetups('actions that share a queue each keep their own limit', (setup) => {
  test.each(UNEQUAL_LIMITS)('limits of %j open %i', async (maxima, open) => {
    const { api } = setup;
    const name = unique('limits');
    await api.send('/plan/register', { name, planDefinition: sharingQueue(name, maxima) });
    const { id } = await api.send('/pipeline/init', { planName: name });
    const statuses = async () => (await api.list(`/task?pipelineId=${id}`)).map(({ status }) => status);
    const countOpen = async () => (await statuses()).filter((status) => status === 'open').length;
    await eventually(async () => (await countOpen()) >= open);
    expect(await countOpen()).toBe(open);
  });
});
