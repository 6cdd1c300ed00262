import { folderWith, spawnHost } from '../host/support.ts';
import { scene } from '../sdk/consumer-support.ts';
import { eventually, onBothSetups, onReal } from '../support/index.ts';
import { superviseConsumer } from './crashing-consumer.ts';

const many = (count: number, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));
const count = (text: string, line: string) => text.split('\n').filter((other) => other === line).length;

onBothSetups('a task that kills its consumer', (setup) => {
  test('dies and is undone, and its neighbours finish', async () => {
    const s = scene(setup.service);
    await s.oneStep({ compensate: { queueName: s.queue, addressName: 'undo' } });
    const before = await many(10, (n) => s.start({ n, ms: 30 }));
    const culprit = await s.start({ n: 'culprit', kills: true });
    const after = await many(10, (n) => s.start({ n, ms: 30 }));
    const consumer = superviseConsumer(setup.service, s.queue);

    expect(await s.ended(culprit)).toMatchObject({ phase: 'failed', error: { code: 'CONSUMER_CRASHED' } });
    for (const neighbour of [...before, ...after]) expect((await s.ended(neighbour)).phase).toBe('completed');
    expect(count(consumer.logs(), 'started culprit')).toBeGreaterThanOrEqual(3);
    expect(count(consumer.logs(), 'undone culprit')).toBe(1);
  });
});

onReal('in the module host', (setup) => {
  test('a task that runs out of memory dies, and its neighbours finish', async () => {
    const s = scene(setup.service);
    await s.oneStep();
    const [culprit, ...neighbours] = await many(5, (n) => s.start({ n }));
    const module = `
      const work = ({ n }) => {
        for (const kept = []; n === 0; ) kept.push(Array(1e6).fill(0.5));
        return n;
      };
      export default { handlers: { '${s.queue}': { work } } };`;
    spawnHost(setup, folderWith({ 'hungry.js': module }).directory, { NODE_OPTIONS: '--max-old-space-size=96' });

    await eventually(async () => (await s.client.getPipeline(culprit.id)).phase === 'failed', { timeout: 50_000 });
    expect((await s.ended(culprit)).error.code).toBe('CONSUMER_CRASHED');
    for (const neighbour of neighbours) expect((await s.ended(neighbour)).phase).toBe('completed');
  });
});

onReal(
  'on a quorum queue',
  (setup) => {
    test('two consumers find a task that kills them later, among neighbours that are slower still', async () => {
      const s = scene(setup.service);
      await s.oneStep({ retry: { exhausted: 'stuck' } });
      const neighbours = await many(4, (n) => s.start({ n, ms: 1200 }));
      const culprit = await s.start({ n: 'culprit', ms: 100, kills: true });
      for (const _ of [1, 2]) superviseConsumer(setup.service, s.queue, { queueType: 'quorum' });

      expect(await s.ended(culprit)).toMatchObject({ phase: 'stuck', error: { code: 'CONSUMER_CRASHED' } });
      for (const neighbour of neighbours) expect((await s.ended(neighbour)).phase).toBe('completed');
    });

    test('a slow task outlives any number of deploys, even if each ends in a kill', async () => {
      const s = scene(setup.service);
      await s.oneStep();
      const { id } = await s.start({ n: 'slow', ms: 600_000 });
      const { processes, logs } = superviseConsumer(setup.service, s.queue, { queueType: 'quorum' });
      const task = async () => (await s.client.listTasks({ pipelineId: id })).items[0];
      for (let deploy = 1; deploy <= 6; deploy += 1) {
        await eventually(() => count(logs(), 'started slow') === deploy);
        process.kill(processes.at(-1).pid, 'SIGTERM');
        await eventually(async () => expect((await task()).unfinishedRuns ?? []).toEqual([]));
        await processes.at(-1).kill();
      }
      await eventually(() => count(logs(), 'started slow') === 7);
      expect(await task()).toMatchObject({ status: 'open', attempt: 1 });
    });
  },
  { AMQP_QUEUE_TYPE: 'quorum' },
);
