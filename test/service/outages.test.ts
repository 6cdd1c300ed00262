import {
  consume,
  describeReal,
  eventually,
  openChannel,
  startPostgres,
  startRabbitmq,
  startReplicas,
  unique,
} from '../support/index.ts';
import { startLoad } from './load.ts';
import { loopItems, nthTask, pipelineWithTask, register, times } from './scenarios.ts';

describeReal('outages, on two replicas', () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let rabbitmq: Awaited<ReturnType<typeof startRabbitmq>>;
  let replicas: Awaited<ReturnType<typeof startReplicas>>;
  let apis: (typeof replicas)[number]['api'][];

  beforeAll(async () => {
    [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq()]);
    replicas = await startReplicas(2, { DATABASE_URL: postgres.url, AMQP_URL: rabbitmq.url });
    apis = replicas.map(({ api }) => api);
  }, 120_000);

  const work = (queueName: string) => consume(rabbitmq.url, queueName);

  test('killing a replica, Postgres and the broker under load loses no shift and no message', async () => {
    const load = await startLoad(apis);
    await load.progress();

    await replicas[1].kill();
    await load.progress();
    await replicas[1].start();

    await postgres.kill();
    await postgres.start();
    await load.progress();

    await rabbitmq.kill();
    await load.progress();
    // This replica dies with messages that it could not send, and its successor starts without a broker.
    await replicas[0].kill();
    await replicas[0].start();
    await load.finish();
    await rabbitmq.start();
    await load.check(rabbitmq.url);
  }, 120_000);

  test('without its database the service answers UNAVAILABLE, and replies wait on their queue', async () => {
    const { pipelineId, taskId, worker, pipeline } = await pipelineWithTask({ api: apis[0], work });
    await postgres.kill();
    const reply = { op: 'shift', pipelineId, taskId, toState: 'B' };
    worker.channel.sendToQueue(worker.received[0].properties.replyTo, Buffer.from(JSON.stringify(reply)));
    await worker.channel.waitForConfirms();

    try {
      const answers = await Promise.all([
        apis[0].post('/pipeline/shift', { pipelineId, toState: 'B' }),
        apis[1].get('/pipeline'),
        apis[1].post('/plan/register', { name: 'unheard', planDefinition: { items: loopItems('unheard') } }),
      ]);
      for (const answer of answers) {
        expect(answer).toMatchObject({ http: 503, status: 'UNAVAILABLE' });
        expect(answer.headers.get('retry-after')).toMatch(/^\d+$/);
      }
      expect((await apis[0].get('/health/ready', { root: true })).http).toBe(503);
      expect((await apis[0].get('/health/live', { root: true })).http).toBe(200);
    } finally {
      await postgres.start();
    }
    await eventually(async () => expect(await pipeline()).toMatchObject({ currentStatus: 'B', sequence: 2 }));
  });

  test('under a memory alarm shifts are accepted, and their messages go out when it clears', async () => {
    const queueName = unique('work');
    const worker = await work(queueName);
    const planName = await register(apis[0], loopItems(queueName));
    const start = (n: number) => apis[n % 2].send('/pipeline/init', { planName, toState: 'A' });
    await start(0);
    await nthTask(worker);

    await rabbitmq.memoryAlarm(true);
    const started = await times(50, start).finally(() => rabbitmq.memoryAlarm(false));
    await eventually(() => {
      const arrived = worker.received.map(({ task }) => task.pipelineId);
      expect(started.filter(({ id }) => !arrived.includes(id))).toEqual([]);
    });
  });

  test('a broker that has lost its disk gets its queues back', async () => {
    const queueName = unique('work');
    const planName = await register(apis[0], loopItems(queueName));
    const start = () => apis[0].send('/pipeline/init', { planName, toState: 'A' });
    await start();
    await rabbitmq.wipe();

    const { id } = await start();
    for (const name of [queueName, 'shiftline.replies']) {
      await eventually(async () => (await openChannel(rabbitmq.url)).checkQueue(name), { interval: 200 });
    }
    const { received, channel } = await work(queueName);
    const { task, properties } = await eventually(() => received.find(({ task }) => task.pipelineId === id) ?? false);
    const reply = { op: 'shift', pipelineId: id, taskId: task.taskId, toState: 'B' };
    channel.sendToQueue(properties.replyTo, Buffer.from(JSON.stringify(reply)));
    await eventually(async () => expect((await apis[1].read(`/pipeline/${id}`)).currentStatus).toBe('B'));
  });
});
