import { setTimeout as sleep } from 'node:timers/promises';
import { inTurn, rpcServer, start, startAgain } from '../service/foreign-support.ts';
import { times } from '../service/scenarios.ts';
import {
  describeReal,
  describeWith,
  eventually,
  freshDatabase,
  openChannel,
  ROOT,
  realEnv,
  startProcess,
  startRabbitmq,
  startReplicas,
  startService,
} from '../support/index.ts';
import { pythonWith } from '../support/programs.js';

describeWith(['postgres', 'rabbitmq', 'celery'], 'real Celery and NestJS, with two replicas', () => {
  let api: Awaited<ReturnType<typeof startService>>['api'];
  beforeAll(async () => {
    const env = await realEnv();
    const options = { env: { ...process.env, AMQP_URL: env.AMQP_URL, C_FORCE_ROOT: '1' } };
    const services = [
      startProcess(pythonWith('celery'), [`${ROOT}test/faults/services/worker.py`], options),
      startProcess(process.execPath, [`${ROOT}test/faults/services/microservice.js`], options),
    ];
    [{ api }] = await startReplicas(2, env);
    await Promise.all(services.map((service) => service.until(() => /ready/.test(service.logs()))));
  }, 120_000);

  const celery = (addressName: string, more = {}) => ({ queueName: 'python', format: 'celery', addressName, ...more });
  const nest = (addressName: string, more = {}) => ({ queueName: 'nest', format: 'nestjs', addressName, ...more });

  test("Celery gets args or kwargs, and only a task's last state is its result", async () => {
    const inputs = { list: [1, 'é'], object: { a: 1 }, scalar: 5 };
    const echoes = Object.entries(inputs).map(([name, input]) => celery('echo', { name, input }));
    const run = await start(api, inTurn([...echoes, celery('persevere'), celery('echo', { reply: false })]));
    expect((await run.reaches('completed')).results).toEqual({
      list: { args: [1, 'é'], kwargs: {} },
      object: { args: [], kwargs: { a: 1 } },
      scalar: { args: [5], kwargs: {} },
      persevere: 1,
      echo: null,
    });
  });

  test('NestJS gets its pattern and data, and the last value of a stream is the result', async () => {
    const sum = nest('{"role":"math","cmd":"sum"}', { name: 'sum', input: [1, 2] });
    const streams = nest('stream', { forEach: '${params.list}' });
    const list = Array(50).fill(0);
    const run = await start(
      api,
      inTurn(nest('tell', { reply: false, input: 'news' }), [sum, streams, nest('nothing'), nest('heard')]),
      { list },
    );
    expect((await run.reaches('completed')).results).toEqual({
      tell: null,
      sum: 3,
      stream: list.map(() => 3),
      nothing: null,
      heard: ['news'],
    });
  });

  test.each([
    [celery('refuse'), 2, 'ValueError', 'no such card, 7'],
    [celery('unknown'), 2, 'NotRegistered', 'unknown'],
    [celery('die'), 1, 'WorkerLostError', 'exited prematurely'],
    [nest('refuse'), 2, 'SOLD_OUT', 'None left.'],
    [nest('break'), 2, 'RpcException', 'It broke.'],
    [nest('unknown'), 2, 'RpcException', 'no matching message handler'],
  ])('%j dies after %i attempts, as %s', async (action, attempt, code, cause) => {
    const run = await start(api, inTurn({ ...action, retry: { maxAttempts: 2, delay: '0s' } }));
    await run.reaches('failed');
    expect(await run.tasks()).toMatchObject([
      { attempt, result: null, error: { code, message: expect.stringContaining(cause) } },
    ]);
  });
});

describeReal('foreign services, and a broker that fails or refuses', () => {
  let rabbitmq: Awaited<ReturnType<typeof startRabbitmq>>;
  beforeAll(async () => {
    rabbitmq = await startRabbitmq({ management: true, config: ['frame_max = 8192'] });
  }, 120_000);

  test('a forbidden routing key, or headers past the frame size, hold up no other message', async () => {
    const url = await rabbitmq.createVhost();
    const server = await rpcServer(url, () => 'ok');
    await server.channel.bindQueue(server.queue, 'amq.topic', '#');
    await rabbitmq.ctl(
      'set_topic_permissions',
      '-p',
      new URL(url).pathname.slice(1),
      'guest',
      'amq.topic',
      '^open$',
      '.*',
    );
    const service = await startService({ DATABASE_URL: await freshDatabase(), AMQP_URL: url });
    const action = {
      exchange: 'amq.topic',
      routingKey: '${params.key}',
      format: 'json',
      headers: { h: '${params.h}' },
    };
    const forbidden = await start(service.api, { ...inTurn(action), sensitive: ['key'] }, { key: 'secret-key', h: '' });
    const run = (params) => startAgain(service.api, forbidden.planName, params);
    const large = await run({ key: 'open', h: 'x'.repeat(9000) });

    const why = await forbidden.waitsWith('UNDELIVERABLE');
    expect(why).toMatch(/topic permissions forbid/);
    expect(await large.waitsWith('UNDELIVERABLE')).toMatch(/frame_max of 8192/);
    await times(20, async () => {
      const [, allowed] = await Promise.all(['secret-key', 'open'].map((key) => run({ key, h: 'x'.repeat(7000) })));
      await allowed.reaches('completed');
    });
    expect(server.requests).toHaveLength(20);
    expect(why + service.logs()).not.toMatch(/secret-key|unreachable/);
  });

  test('`why` says when the answers cannot be read', async () => {
    const url = await rabbitmq.createVhost();
    const server = await rpcServer(url);
    const AMQP_URL = await rabbitmq.putUser(url, 'deaf', {
      configure: '.*',
      write: '.*',
      read: '^(?!shiftline.answers)',
    });
    const service = await startService({ DATABASE_URL: await freshDatabase(), AMQP_URL }, { clock: true });
    const run = await start(service.api, inTurn({ queueName: server.queue, format: 'json' }));
    await service.advance('5s');
    expect(await run.waitsWith('NO_CONSUMERS')).toMatch(/no replica can read the answers in `shiftline.answers.json/);
  });

  test('a confirmed message that is lost becomes overdue, and goes again only when a person asks', async () => {
    const url = await rabbitmq.createVhost();
    const channel = await openChannel(url);
    await channel.assertQueue('lossy');
    await channel.bindQueue('lossy', 'amq.direct', 'k');
    const env = { DATABASE_URL: await freshDatabase(), AMQP_URL: url, OVERDUE_AFTER: '1m' };
    const service = await startService(env, { clock: true });
    const actions = [{ queueName: 'lossy' }, { exchange: 'amq.direct', routingKey: 'k' }];
    const run = await start(service.api, inTurn(actions.map((action) => ({ ...action, format: 'json' }))));
    await eventually(async () => (await channel.checkQueue('lossy')).messageCount === 2);
    await eventually(async () => /routed/.test(JSON.stringify(await service.api.read(`/pipeline/${run.id}/why`))));
    await channel.deleteQueue('lossy');
    await channel.assertQueue('lossy');
    await channel.bindQueue('lossy', 'amq.direct', 'k');

    await service.hurry(async () => (await service.api.read('/overview')).attention.overdue === 2, '5s');
    await run.waitsWith('OVERDUE');
    expect((await channel.checkQueue('lossy')).messageCount).toBe(0);
    await rpcServer(url, () => 'ok', 'lossy');
    for (const { queueName } of await run.tasks()) await service.api.send('/task/resend', { queueName });
    await run.reaches('completed');
  });

  test('transient answers, and messages that want none, outlive a kill of the replica and of the broker', async () => {
    const url = await rabbitmq.createVhost();
    const server = await rpcServer(url);
    const service = await startService({ DATABASE_URL: await freshDatabase(), AMQP_URL: url });
    const asking = await start(service.api, inTurn({ name: 'ask', queueName: server.queue, format: 'json' }));
    const request = await server.request();
    await eventually(async () => /has it/.test(await asking.waitsWith('AWAITING_CONSUMER')));
    // RabbitMQ 3.10 does not recover a quorum queue that was declared in the half second before it was killed.
    await sleep(1000);
    await server.channel.assertQueue('told');
    const list = Array.from({ length: 2000 }, (_, index) => index);
    const telling = await start(
      service.api,
      inTurn({ queueName: 'told', format: 'json', reply: false, forEach: '${params.list}' }),
      { list },
    );
    await service.kill();
    await request.answer('kept');
    await rabbitmq.kill();
    await Promise.all([rabbitmq.start(), service.start()]);

    expect((await asking.reaches('completed')).results).toEqual({ ask: 'kept' });
    await telling.reaches('completed');
    const { requests } = await rpcServer(url, undefined, 'told');
    await eventually(() => new Set(requests.map(({ body }) => body)).size === list.length);
    expect(new Set(requests.map(({ correlationId }) => correlationId)).size).toBe(list.length);
    expect((await (await openChannel(url)).checkQueue(server.queue)).messageCount).toBe(0);
  }, 120_000);
});
