import { setTimeout as delay } from 'node:timers/promises';
import { awaiting, using } from '../insight/given.ts';
import {
  consume,
  describeReal,
  eventually,
  freshDatabase,
  openChannel,
  query,
  startRabbitmq,
  startReplicas,
  unique,
} from '../support/index.ts';

describeReal('tasks that the broker loses or refuses', () => {
  let rabbitmq: Awaited<ReturnType<typeof startRabbitmq>>;
  let env: Record<string, string>;
  let service: Awaited<ReturnType<typeof startReplicas>>[number];
  let other: typeof service;
  const setup = { api: undefined };
  const { register, init, why, reasons, ids, tasksOf } = using(setup);

  beforeAll(async () => {
    rabbitmq = await startRabbitmq({ config: ['max_message_size = 100000'] });
    env = { DATABASE_URL: await freshDatabase(), AMQP_URL: rabbitmq.url };
    [service, other] = await startReplicas(2, env, { clock: true });
    setup.api = service.api;
  }, 120_000);

  async function queueWith(options?: object, action = {}) {
    const name = unique('work');
    const channel = await openChannel(rabbitmq.url);
    const declare = () => channel.assertQueue(name, { durable: true, arguments: options });
    await declare();
    const plan = await register(awaiting({ queueName: name, addressName: 'work', ...action }));
    const unsent = 'select from shiftline.tasks where queue_name = $1 and send_at is not null';
    const allSent = () => eventually(async () => (await query(env.DATABASE_URL, unsent, [name])).length === 0);
    return {
      name,
      channel,
      plan,
      declare,
      allSent,
      depth: async () => (await channel.checkQueue(name)).messageCount,
      /** Starts a pipeline, and waits until the broker's confirm is on record. */
      async send(params = {}, { api } = service) {
        const pipeline = await api.send('/pipeline/init', { planId: plan.id, params });
        await allSent();
        return pipeline;
      },
      /** Hurries only up to the resend: past it, a lease would run out, and the message be sent once more. */
      async resent(pipeline, times = 1) {
        await service.hurry(async () => (await resendsOf(pipeline)).length >= times);
        await allSent();
      },
      work: (handle?) => consume(rabbitmq.url, name, handle, { declare: false }),
    };
  }
  const complete = ({ taskId }) => service.api.send('/task/complete', { taskId });
  const resendsOf = async ({ id }) =>
    (await service.api.list(`/pipeline/${id}/timeline`)).filter(({ kind }) => kind === 'resend');
  const hasEnded = async ({ id }) => (await service.api.read(`/pipeline/${id}`)).phase === 'completed';
  /** Lets time pass in steps, so that the replicas look at their queues throughout. */
  async function pass(seconds: number) {
    for (let passed = 0; passed < seconds; passed += 4) await service.advance('4s').then(() => delay(60));
  }

  describe.each([
    ['classic', undefined],
    ['quorum', { 'x-queue-type': 'quorum' }],
  ])('a deleted %s queue', (_, options) => {
    test('gets its tasks again, once, although a consumer has declared it anew', async () => {
      const queue = await queueWith(options);
      const lost = [await queue.send(), await queue.send()];
      await queue.channel.deleteQueue(queue.name);
      await queue.declare();
      const { received } = await queue.work();
      await delay(600);
      const slow = await queue.send({}, other);

      await queue.resent(lost[0]);
      await pass(30);
      const expected = await Promise.all([slow, ...lost].map(async (each) => `${(await tasksOf(each))[0].id}:1`));
      expect(received.map(({ properties }) => properties.messageId).sort()).toEqual(expected.sort());
      expect(await resendsOf(lost[0])).toMatchObject([{ detail: { reason: expect.stringContaining('deleted') } }]);
    });
  });

  test('the task that finds its queue missing is sent once, and those lost before it again', async () => {
    const queue = await queueWith();
    const lost = await queue.send();
    await queue.channel.deleteQueue(queue.name);
    const next = await queue.send();
    await queue.resent(lost);
    await pass(30);
    expect([await queue.depth(), await resendsOf(next)]).toEqual([2, []]);
  });

  test('a queue that is deleted as soon as it has its first message gets it again', async () => {
    const [name, channel] = [unique('new'), await openChannel(rabbitmq.url)];
    await init(await register(awaiting({ queueName: name, addressName: 'work' })));
    const probe = async () => (await (await openChannel(rabbitmq.url)).checkQueue(name)).messageCount === 1;
    await eventually(probe, { interval: 1 });
    await channel.deleteQueue(name);
    const { received } = await consume(rabbitmq.url, name, complete);
    await service.hurry(() => received.length > 0);
  });

  test('an undo that a late success brings after the end is watched like any other', async () => {
    const refunds = await queueWith();
    const charges = await queueWith(undefined, { compensate: { queueName: refunds.name, addressName: 'refund' } });
    const pipeline = await charges.send();
    const [{ id: taskId }] = await tasksOf(pipeline);
    const first = await refunds.work(complete);
    await service.api.send(`/pipeline/${pipeline.id}/cancel`, {});
    await eventually(async () => (await why(pipeline)).phase === 'cancelled');
    await first.stop();
    await service.api.post('/task/complete', { taskId });
    await eventually(async () => (await refunds.depth()) === 1);
    await refunds.allSent();

    await refunds.channel.deleteQueue(refunds.name);
    await refunds.resent(pipeline);
    const second = await refunds.work();
    await service.hurry(async () => (await ids(`/pipeline?overdue=true&planId=${charges.plan.id}`)).length === 1, '1m');
    expect((await why(pipeline)).summary).toMatch(/^Cancelled .* the undo `refund`.* no report or heartbeat/);
    expect(second.received).toHaveLength(1);
  });

  test("a timeout brings back an ended pipeline's last task", async () => {
    const queue = await queueWith();
    const action = { queueName: queue.name, addressName: 'tell', timeout: '1m' };
    await init(await register({ items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions: [action] }] }));
    const { received } = await queue.work();
    await service.hurry(() => received.some(({ task }) => task.attempt === 2), '10s');
  });

  test('an idle queue gets a task again once for each attempt, and then it is overdue', async () => {
    const queue = await queueWith(undefined, { retry: { delay: '1ms' } });
    const pipeline = await queue.send();
    await queue.channel.purgeQueue(queue.name);
    const purgedAt = service.now();
    await queue.resent(pipeline);
    expect(await queue.depth()).toBe(1);
    expect(service.now() - purgedAt).toBeGreaterThanOrEqual(20_000);
    await queue.channel.purgeQueue(queue.name);
    await pass(60);
    await service.hurry(async () => (await why(pipeline)).reasons[0].code === 'OVERDUE', '1m');
    expect(await queue.depth()).toBe(0);

    const [{ id: taskId }] = await tasksOf(pipeline);
    await service.api.send('/task/fail', { taskId, attempt: 1, error: { message: 'Lost' } });
    await eventually(async () => (await queue.depth()) === 1);
    await queue.allSent();
    await queue.channel.purgeQueue(queue.name);
    await queue.resent(pipeline, 2);
    expect(await queue.depth()).toBe(1);
  });

  test('nothing is resent beside a live consumer, or once claimed, or while heartbeats come', async () => {
    const [slow, claimed, beating] = [
      await queueWith(),
      await queueWith(undefined, { idempotent: false, timeout: '1d' }),
      await queueWith(),
    ];
    const { received } = await slow.work();
    const pipelines = [await slow.send(), await claimed.send(), await beating.send()];
    const [, claimedId, beatingId] = await Promise.all(pipelines.map(async (each) => (await tasksOf(each))[0].id));
    const beat = () => other.api.send('/task/heartbeat', { taskId: beatingId, attempt: 1 });
    await service.api.send('/task/claim', { taskId: claimedId, attempt: 1, claimId: 'mine' });
    await beat();
    await claimed.channel.deleteQueue(claimed.name);
    await beating.channel.deleteQueue(beating.name);
    for (let round = 0; round < 4; round++) await pass(28).then(beat);
    expect(await Promise.all(pipelines.map(resendsOf))).toEqual([[], [], []]);

    await service.hurry(async () => (await resendsOf(pipelines[2])).length === 1, '4s');
    await service.hurry(async () => (await why(pipelines[0])).reasons[0].code === 'OVERDUE', '1m');
    await reasons(pipelines[1], 'OVERDUE');
    expect([received.length, await resendsOf(pipelines[1])]).toEqual([1, []]);
  });

  test('a whole backlog that expired comes back, but not the tasks of a cancelled pipeline', async () => {
    const queue = await queueWith(undefined, { forEach: '${params.items}' });
    const wide = await queue.send({ items: Array(1200).fill(0) });
    const cancelled = await queue.send({ items: [0] });
    await service.api.send(`/pipeline/${cancelled.id}/cancel`, {});
    await queue.channel.purgeQueue(queue.name);
    await queue.resent(wide);
    await eventually(async () => (await queue.depth()) === 1200);
    expect(await resendsOf(cancelled)).toEqual([]);
  });

  test('why names a full queue on any replica, until it has room', async () => {
    const queue = await queueWith({ 'x-max-length': 1, 'x-overflow': 'reject-publish' });
    await queue.send();
    const refused = await init(queue.plan);
    expect((await reasons(refused, 'UNDELIVERABLE')).summary).toContain('it is full');
    expect((await other.api.read(`/pipeline/${refused.id}/why`)).reasons[0].code).toBe('UNDELIVERABLE');
    await service.hurry(async () => (await ids(`/pipeline?overdue=true&planId=${queue.plan.id}`)).length > 0, '1m');
    expect(await ids(`/pipeline?overdue=true&planId=${queue.plan.id}`)).toEqual([refused.id]);
    await queue.work(complete);
    await eventually(() => hasEnded(refused));
  });

  test("why names a message above the broker's size limit, which holds up no other", async () => {
    const queue = await queueWith();
    await queue.work(complete);
    const large = await init(queue.plan, { params: { text: 'x'.repeat(200_000) } });
    const small = await init(queue.plan);
    expect((await reasons(large, 'UNDELIVERABLE')).summary).toContain('max_message_size is 100000');
    await eventually(() => hasEnded(small));
    await service.api.send(`/pipeline/${large.id}/cancel`, {});
  });

  test('a task that waits its turn counts as overdue only while the broker is out of reach', async () => {
    const pipeline = await (await queueWith()).send();
    await rabbitmq.stop();
    await service.hurry(async () => (await why(pipeline)).reasons[0].code === 'OVERDUE', '1m');
    await rabbitmq.start();
    await reasons(pipeline, 'NO_CONSUMERS');
  }, 120_000);

  test('after the broker has lost its disk, every task finishes with no help', async () => {
    const queue = await queueWith();
    const pipelines = [await queue.send(), await queue.send(), await queue.send()];
    await rabbitmq.kill();
    expect((await reasons(pipelines[0], 'BROKER_DOWN')).summary).toContain('RabbitMQ cannot be reached');
    expect((await service.api.read('/overview')).broker).toBe('down');
    await rabbitmq.wipe();
    const { received } = await consume(rabbitmq.url, queue.name, complete);
    await queue.resent(pipelines[0]);
    await eventually(async () => (await Promise.all(pipelines.map(hasEnded))).every(Boolean));
    expect(received).toHaveLength(3);
  }, 120_000);
});
