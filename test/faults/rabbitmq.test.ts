import { readFileSync } from 'node:fs';
import { readyBroker, startLink } from '../drivers/support.ts';
import { gate, scene, untilAborted } from '../sdk/consumer-support.ts';
import { register, times } from '../service/scenarios.ts';
import {
  consume,
  describeReal,
  eventually,
  freshDatabase,
  onCleanup,
  openChannel,
  ROOT,
  startRabbitmq,
  startService,
  unique,
} from '../support/index.ts';

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);
const names = (count: number) => Array.from({ length: count }, (_, index) => `queue-${index}`);

/** A row of the manual's table of rights. */
function rightsOf(user: string) {
  const row = readFileSync(`${ROOT}docs/rabbitmq.md`, 'utf8')
    .split('\n')
    .find((line) => line.startsWith(`| ${user} | \``));
  const [configure, write, read] = [...row.matchAll(/`(.*?)`/g)].map(([, pattern]) => pattern.replaceAll('\\|', '|'));
  return { configure, write, read };
}

describeReal('a broker as people run it', () => {
  let rabbitmq: Awaited<ReturnType<typeof startRabbitmq>>;
  let url: string;
  let channel: Awaited<ReturnType<typeof openChannel>>;
  beforeAll(async () => {
    rabbitmq = await startRabbitmq({ management: true, config: ['channel_max = 200', 'max_message_size = 100000'] });
  }, 120_000);
  beforeEach(async () => {
    url = await rabbitmq.createVhost();
    channel = await openChannel(url);
  });

  const depthOf = async (queue: string) => (await (await openChannel(url)).checkQueue(queue)).messageCount;
  const serve = async (AMQP_URL: string) => startService({ DATABASE_URL: await freshDatabase(), AMQP_URL });
  const brokerHealth = async ({ api }) => (await api.get('/health/ready', { root: true })).data.broker;
  const list = async (command: string, ...columns: string[]) =>
    JSON.parse(await rabbitmq.ctl(command, ...columns, '--formatter', 'json'));

  /** The prefetches of this virtual host's consumers, for each connection. */
  async function prefetchesByConnection(): Promise<number[][]> {
    const [channels, consumers] = await Promise.all([
      list('list_channels', 'pid', 'connection'),
      list('list_consumers', '-p', new URL(url).pathname.slice(1), 'channel_pid', 'prefetch_count'),
    ]);
    const byConnection = {};
    for (const { channel_pid, prefetch_count } of consumers) {
      const { connection } = channels.find(({ pid }) => pid === channel_pid);
      byConnection[connection] = [...(byConnection[connection] ?? []), prefetch_count];
    }
    return Object.values(byConnection);
  }

  describe('with few channels', () => {
    test('230 queues get their tasks, and an SDK consumer of them all keeps its prefetch under 1,000', async () => {
      const service = await serve(url);
      const s = scene(service);
      const itemActions = names(230).map((queueName) => ({
        name: queueName.replace('-', ''),
        queueName,
        addressName: 'work',
      }));
      const steps = [itemActions.slice(0, 100), itemActions.slice(100, 200), itemActions.slice(200)];
      const plans = await times(3, (index) =>
        register(service.api, [
          { fromState: 'INIT', stateName: 'A', on: 'done', itemActions: steps[index] },
          { fromState: 'A', stateName: 'DONE', on: 'done' },
        ]),
      );
      await s.consume([], { handlers: Object.fromEntries(names(230).map((queue) => [queue, { work: () => 1 }])) });
      const ended = await times(3, (index) => s.client.initPipeline({ planName: plans[index] }, { wait: '40s' }));
      expect(ended.map(({ phase }) => phase)).toEqual(['completed', 'completed', 'completed']);
      expect((await prefetchesByConnection()).map(sum).sort()).toEqual([600, 230 * 4]);
    });

    test('2,500 queues each get their message once, and are consumed with under 1,000 prefetched a connection', async () => {
      const { broker, send, warnings } = await readyBroker(url, { confirmTimeoutMs: 20_000 });
      const queues = names(2500);
      expect(await Promise.all(queues.map((queue) => send(queue, queue)))).not.toContain(false);
      const bodies = [];
      for (const queue of queues) broker.consume(queue, 100, ({ body }) => bodies.push(body.toString()));
      await eventually(() => bodies.length >= queues.length, { timeout: 60_000 });
      expect(bodies.sort()).toEqual(queues.sort());
      expect(Math.max(...(await prefetchesByConnection()).map(sum))).toBeLessThan(1000);
      expect(warnings).toEqual([]);
    }, 180_000);

    test('on three channels, each bad message gets its own reason, and no other queue gets a message twice', async () => {
      const { publish } = await readyBroker(`${url}?channelMax=3`);
      await channel.assertQueue('full', { arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish' } });
      for (let round = 0; round < 3; round++) {
        const bad = [publish('full'), publish('amq.reserved'), publish('large', 'x'.repeat(5_000_000))];
        const good = await Promise.all(names(20).map((queue) => publish(queue)));
        expect(good).toEqual(good.map(() => ({ delivered: true, ...(round === 0 && { wasQueueMissing: true }) })));
        expect((await Promise.all(bad)).map(({ refusal }) => refusal)).toEqual([
          expect.stringContaining('full'),
          expect.stringMatching(/cannot be declared: ACCESS_REFUSED/),
          expect.stringMatching(/5000000 bytes.*max_message_size is 100000/),
        ]);
      }
      for (const queue of names(20)) expect((await channel.checkQueue(queue)).messageCount).toBe(3);
    });

    test('a queue that has stopped answering holds up no other, even on the channel that they share', async () => {
      const { broker, publish, send } = await readyBroker(`${url}?channelMax=2`, { confirmTimeoutMs: 3000 });
      const inspector = await readyBroker(url);
      await Promise.all([send('silent'), send('sound')]);
      const name = `rabbit_misc:r(<<"${new URL(url).pathname.slice(1)}">>, queue, <<"silent">>)`;
      const tell = (verb: string) =>
        rabbitmq.ctl('eval', `{ok, Q} = rabbit_amqqueue:lookup(${name}), sys:${verb}(amqqueue:get_pid(Q)).`);
      await tell('suspend');
      onCleanup(() => tell('resume'));

      let outcome: object;
      void publish('silent').then((each) => {
        outcome = each;
      });
      const inspections = times(20, () => inspector.broker.inspect('silent'));
      let sent = 1;
      await eventually(async () => {
        sent += Number(await send('sound'));
        return outcome !== undefined;
      });
      expect(outcome).toEqual({ delivered: false, refusal: 'no confirm came in time' });
      expect(await inspections).toEqual(Array(20).fill('unreachable'));
      expect(sent).toBeGreaterThan(2);
      expect(await inspector.broker.inspect('sound')).toEqual({ messages: sent, consumers: 0 });
      expect(broker.canPublish).toBe(true);
    });

    test('a queue that may not be read closes the channel that it shares only once, and works when it may', async () => {
      const rights = { configure: '.*', write: '.*', read: '^(?!secret)' };
      const { broker, send, warnings } = await readyBroker(
        `${await rabbitmq.putUser(url, 'reader', rights)}?channelMax=3`,
      );
      await Promise.all([send('open'), send('secret')]);
      const [open, secret] = [[], []];
      broker.consume('open', 1, (delivery) => open.push(delivery));
      await eventually(() => open.length === 1);
      const refusals = () => rabbitmq.logs().match(/access to queue 'secret'/g)?.length;
      broker.consume('secret', 1, (delivery) => secret.push(delivery));
      await eventually(() => refusals() >= 2);
      await rabbitmq.putUser(url, 'reader', { ...rights, read: '.*' });
      await eventually(() => secret.length === 1);
      expect(open).toHaveLength(2);
      expect(warnings).toContainEqual(expect.objectContaining({ queue: 'secret' }));
    });

    test.each([undefined, 'quorum'])(
      'prefetches shrink and grow as queues come and go, and no message is lost or repeated (%s)',
      async (queueType) => {
        const { broker, send } = await readyBroker(`${url}?channelMax=4`, { queueType });
        await times(3000, (index) => send('busy', String(index)));
        const bodies = [];
        const others = gate();
        broker.consume('busy', 2000, async (delivery) => {
          bodies.push(delivery.body.toString());
          await others.opened;
          delivery.ack();
        });
        await eventually(() => bodies.length === 999);
        const consumers = names(4).map((queue) => broker.consume(queue, 2000, () => {}));
        await eventually(async () => expect(await prefetchesByConnection()).toEqual([[199, 199, 199, 199, 199]]));
        others.open();
        await Promise.all(consumers.map((consumer) => consumer.stop()));
        await eventually(async () => expect(await prefetchesByConnection()).toEqual([[999]]));
        await eventually(() => bodies.length >= 3000);
        expect([bodies.length, new Set(bodies).size]).toEqual([3000, 3000]);
      },
    );
  });

  test.each([
    ['that an operator declared', {}, { 'x-queue-type': 'quorum', 'x-delivery-limit': 20 }],
    ["by its virtual host's default", { default_queue_type: 'quorum' }, {}],
  ])('a quorum queue %s drops no message that comes back 30 times', async (_, settings, args) => {
    url = await rabbitmq.createVhost(settings);
    channel = await openChannel(url);
    await channel.assertQueue('intake', { durable: true, arguments: args });
    const { broker } = await readyBroker(url);
    channel.sendToQueue('intake', Buffer.from('1'), { messageId: 'order-1', headers: { tenant: 'a' } });
    const deliveries = [];
    broker.consume('intake', 10, (delivery) => (deliveries.push(delivery) < 30 ? delivery.requeue() : delivery.ack()));
    await eventually(() => deliveries.length === 30);
    for (const delivery of deliveries.slice(1))
      expect(delivery).toMatchObject({ messageId: 'order-1', headers: { tenant: 'a' }, redelivered: true });
    await broker.close();
    expect(await depthOf('intake')).toBe(0);
  });

  test('a report outlasts the delivery limit while the database is down and the broker keeps dropping the service', async () => {
    await channel.assertQueue('shiftline.replies', { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 4 } });
    const [toBroker, toDatabase] = await Promise.all([startLink(url), startLink(await freshDatabase())]);
    const service = await startService({ DATABASE_URL: toDatabase.url, AMQP_URL: toBroker.url });
    const s = scene(service);
    await s.oneStep();
    const { received } = await consume(url, s.queue);
    const pipeline = await s.start();
    await eventually(() => received.length === 1);

    toDatabase.cut();
    const report = { op: 'complete', taskId: received[0].task.taskId, result: 'kept' };
    channel.sendToQueue('shiftline.replies', Buffer.from(JSON.stringify(report)));
    await channel.waitForConfirms();
    const consumers = async () => (await channel.checkQueue('shiftline.replies')).consumerCount;
    for (let drops = 0; drops < 7; drops++) {
      await eventually(async () => (await consumers()) === 1 && (await depthOf('shiftline.replies')) === 0);
      toBroker.cut();
      await eventually(async () => (await consumers()) === 0);
      toBroker.mend();
    }
    await service.kill();
    toDatabase.mend();
    await service.start();
    expect(await s.ended(pipeline)).toMatchObject({ output: 'kept' });
  });

  describe('with the least rights', () => {
    const steps = (...itemActions: object[]) => [
      { fromState: 'INIT', stateName: 'A', on: 'done', itemActions },
      { fromState: 'A', stateName: 'DONE', on: 'done' },
    ];
    const work = { queueName: 'orders', addressName: 'work' };
    const as = async (user: string) => `${await rabbitmq.putUser(url, unique('user'), rightsOf(user))}?channelMax=3`;

    test('the service and each kind of consumer do all that they do, on three channels each', async () => {
      const service = await serve(await as('The service'));
      const s = scene(service);
      await s.register({ triggers: [{ queue: 'intake' }], items: steps(work, { emit: 'placed' }) });
      await eventually(async () => (await (await openChannel(url)).checkQueue('intake')).consumerCount === 1);
      await channel.assertQueue('audit');
      await channel.bindQueue('audit', 'shiftline.events', '#');
      const completed = (count: number) =>
        eventually(async () => (await service.api.list('/pipeline?phase=completed')).length === count);

      channel.sendToQueue('intake', Buffer.from('{}'));
      await eventually(async () => (await depthOf('orders')) === 1 && (await depthOf('audit')) === 1);
      const byHttp = await consume(
        await as('A plain consumer that reports by HTTP'),
        'orders',
        ({ taskId }) => service.api.send('/task/complete', { taskId }),
        { declare: false },
      );
      await completed(1);
      await byHttp.stop();

      const byBroker = await consume(
        await as('A plain consumer that reports through the broker'),
        'orders',
        ({ taskId }) =>
          byBroker.channel.publish('shiftline.replies', '', Buffer.from(JSON.stringify({ op: 'complete', taskId }))),
        { declare: false },
      );
      await s.start();
      await completed(2);
      byBroker.channel.sendToQueue('intake', Buffer.from('{}'));
      await expect(byBroker.channel.waitForConfirms()).rejects.toThrow();

      const signals: AbortSignal[] = [];
      const handlers = { orders: { work: (_, { signal }) => signals.push(signal) && untilAborted(signal) } };
      await s.consume([], { handlers, amqpUrl: await as('An SDK consumer') });
      const { id } = await s.start();
      await eventually(() => signals.length === 1);
      await s.client.cancelPipeline(id);
      await eventually(() => signals[0].aborted);
      channel.sendToQueue('orders', Buffer.from('no task'));
      channel.sendToQueue('intake', Buffer.from('no JSON'));
      await eventually(async () => (await depthOf('shiftline.parked')) === 2);

      expect((await service.api.read('/parked')).items).toHaveLength(2);

      expect(await brokerHealth(service)).toBe('up');
      expect(JSON.stringify(s.lines)).not.toMatch(/Cancellations cannot/);
      expect(service.logs()).not.toMatch(/ACCESS_REFUSED/);
      const exchanges = await list('list_exchanges', '-p', new URL(url).pathname.slice(1), 'name');
      expect(exchanges).toContainEqual({ name: expect.stringMatching(/^shiftline\.watch\./) });
    });

    test('without the right to configure, events go out once they can, and health is down until then', async () => {
      for (const queue of ['shiftline.replies', 'audit', 'orders']) await channel.assertQueue(queue);
      const rights = { write: '^amq\\.default$', read: '.*' };
      const service = await serve(await rabbitmq.putUser(url, 'limited', rights));
      const s = scene(service);
      await s.register({ items: steps(work, { emit: 'placed' }) });
      await s.start();
      await eventually(async () => (await depthOf('orders')) === 1);
      await eventually(() => /exchange is missing/.test(service.logs()));
      expect(await brokerHealth(service)).toBe('down');

      await channel.assertExchange('shiftline.events', 'topic');
      await channel.bindQueue('audit', 'shiftline.events', '#');
      await s.start();
      await eventually(() =>
        /access to exchange 'shiftline.events'.*basic.publish|basic.publish.*'shiftline.events'/.test(rabbitmq.logs()),
      );
      await eventually(async () => (await brokerHealth(service)) === 'down');

      await rabbitmq.putUser(url, 'limited', { ...rights, write: '.*' });
      await eventually(async () => (await depthOf('audit')) === 2);
      expect(await brokerHealth(service)).toBe('up');
    });
  });

  test('a user name and a password outside ASCII work as they are written, and percent-encoded', async () => {
    const password = 'pä§ 密码🔑';
    const encoded = await rabbitmq.putUser(url, 'jürgen', { password, configure: '.*', write: '.*', read: '.*' });
    for (const address of [encoded, decodeURIComponent(encoded)])
      expect(await (await readyBroker(address)).send('orders')).toBe(true);
  });
});
