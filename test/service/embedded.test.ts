import { join } from 'node:path';
import { consume, describeWith, eventually, freshVhost, spawnService, startService } from '../support/index.ts';
import { startLoad } from './load.ts';
import { loopItems, nthTask, register } from './scenarios.ts';

let service: Awaited<ReturnType<typeof startService>>;
beforeAll(async () => {
  service = await startService();
});

test('a second process on the same DATA_DIR exits, and the first goes on', async () => {
  const DATA_DIR = join(service.cwd, '.shiftline');
  const second = spawnService({ DATA_DIR });
  expect((await second.exited).code).toBeGreaterThan(0);
  expect(second.logs()).toContain(DATA_DIR);
  expect((await service.api.get('/health/ready', { root: true })).http).toBe(200);
});

test('kill -9 under load loses nothing that was answered, and leaves no lock behind', async () => {
  const load = await startLoad([service.api]);
  await load.progress();
  await service.kill();
  await service.start();
  await load.progress();
  await load.finish();
  await load.check();
});

describeWith(['rabbitmq'], 'with AMQP_URL set later', () => {
  test('the waiting tasks are published, and polling is refused', async () => {
    const { api } = service;
    const planName = await register(api, loopItems('later'));
    const { id } = await api.send('/pipeline/init', { planName, toState: 'A' });

    const AMQP_URL = await freshVhost();
    await service.restart({ AMQP_URL });
    const task = await nthTask(await consume(AMQP_URL, 'later'));
    expect(task).toMatchObject({ pipelineId: id, attempt: 1 });
    await eventually(async () => (await api.get('/health/ready', { root: true })).http === 200);

    const refused = await api.post('/task/poll', { queueName: 'later' });
    expect(refused).toMatchObject({ http: 400, status: 'BAD_REQUEST' });
    expect(refused.error.message).toMatch(/AMQP_URL|RabbitMQ|broker/);
  });
});
