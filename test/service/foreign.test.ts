import { gzipSync } from 'node:zlib';
import { consume, eventually, onEmbedded, onReal, openChannel, unique } from '../support/index.ts';
import { inTurn, rpcServer, start, startAgain } from './foreign-support.ts';

onReal(
  'services that know nothing of Shiftline',
  (setup) => {
    const serve = (handle?) => rpcServer(setup.service.env.AMQP_URL, handle);
    const call = ({ queue }, more = {}) => ({ name: 'call', queueName: queue, format: 'json', ...more });

    async function topicExchange() {
      const channel = await openChannel(setup.service.env.AMQP_URL);
      return (await channel.assertExchange(unique('shop'), 'topic')).exchange;
    }

    test('plain JSON goes to an exchange with its headers, and the answer is the result', async () => {
      const [exchange, server] = await Promise.all([topicExchange(), serve(() => Buffer.from('{"paid":1.10}'))]);
      await server.channel.bindQueue(server.queue, exchange, 'pay.#');
      const headers = {
        __TypeId__: 'shop.Pay',
        count: '${params.count}',
        absent: '${null}',
        big: '${9007199254740993}',
      };
      const action = {
        exchange,
        routingKey: 'pay.${params.to}',
        format: 'json',
        headers,
        contentType: 'text/${params.count}',
      };
      const run = await start(setup.api, inTurn(action), { to: 'a.*.#.${x}', count: 3 });

      await run.reaches('completed');
      expect((await setup.api.get(`/pipeline/${run.id}`)).text).toContain(`"results":{"${exchange}":{"paid":1.10}}`);
      const [request] = server.requests;
      expect(request).toMatchObject({
        routingKey: 'pay.a.*.#.${x}',
        contentType: 'text/3',
        deliveryMode: 2,
        type: undefined,
      });
      expect(request.body).toEqual({ to: 'a.*.#.${x}', count: 3 });
      expect(request.headers).toEqual({
        __TypeId__: 'shop.Pay',
        count: 3,
        big: '9007199254740993',
        traceparent: expect.any(String),
      });
    });

    test("Shiftline's own message goes to an exchange too, and is reported as ever", async () => {
      const [exchange, queue] = [await topicExchange(), unique('own')];
      const worker = await consume(setup.service.env.AMQP_URL, queue, ({ taskId }) =>
        setup.api.send('/task/complete', { taskId, result: 1 }),
      );
      await worker.channel.bindQueue(queue, exchange, 'a');
      const action = { exchange, routingKey: 'a', addressName: 'work', headers: { tenant: 'x' } };
      const run = await start(setup.api, inTurn(action), { n: 1 });

      expect((await run.reaches('completed')).results).toEqual({ work: 1 });
      const [{ task, properties }] = worker.received;
      expect(task).toMatchObject({ addressName: 'work', params: { n: 1 }, attempt: 1 });
      expect(task).not.toHaveProperty('amqp');
      expect(properties).toMatchObject({ replyTo: 'shiftline.replies', type: 'work', headers: { tenant: 'x' } });
    });

    test('a rejected step is not undone, and the steps before it are', async () => {
      const server = await serve(({ op }) => ({ status: op === 'charge' ? 'declined' : 'ok' }));
      const step = (name: string, more = {}) =>
        call(server, {
          name,
          input: { op: name },
          compensate: call(server, { input: { op: `undo ${name}` } }),
          ...more,
        });
      const run = await start(setup.api, inTurn(step('reserve'), step('charge', { failWhen: "reply.status != 'ok'" })));

      expect((await run.reaches('failed')).error).toMatchObject({ code: 'REJECTED', details: { status: 'declined' } });
      expect(server.requests.map(({ body }) => body.op)).toEqual(['reserve', 'charge', 'undo reserve']);
    });

    test.each([
      ['is no JSON', Buffer.from('OK'), 'UNREADABLE_REPLY', /not valid JSON, at line 1/],
      ['is too large', 'x'.repeat(5_000_000), 'TOO_LARGE', /larger than 4 MiB/],
      ['is one that failWhen cannot judge', { state: 'ok' }, 'EXPRESSION_FAILED', /status/],
    ])('an answer that %s fails its step, which is undone and not repeated', async (_, answer, code, cause) => {
      const [server, undoer] = await Promise.all([serve(() => answer), serve(() => null)]);
      const run = await start(
        setup.api,
        inTurn(call(server, { failWhen: "reply.status == 'no'", compensate: call(undoer) })),
      );

      expect((await run.reaches('failed')).error).toMatchObject({ code, message: expect.stringMatching(cause) });
      expect([server.requests.length, undoer.requests.length]).toEqual([1, 1]);
    });

    test('a redelivered request that is answered twice is undone once', async () => {
      const [server, undoer] = await Promise.all([serve(), serve()]);
      const run = await start(
        setup.api,
        inTurn(call(server, { compensate: call(undoer) }), call(server, { name: 'next' })),
      );
      const first = await server.request();
      await first.answer('done');
      await server.request(1);
      await setup.api.send(`/pipeline/${run.id}/cancel`, {});
      const undo = await undoer.request();
      await first.answer('done');
      await undo.answer(null);

      await run.reaches('cancelled');
      expect(undoer.requests).toHaveLength(1);
    });

    test('a compressed answer is read', async () => {
      const server = await serve();
      const run = await start(setup.api, inTurn(call(server)));
      await (await server.request()).answer(gzipSync('[1]'), { contentEncoding: 'gzip' });
      expect((await run.reaches('completed')).results).toEqual({ call: [1] });
    });

    test('a timeout is retried only where the plan says so, with the same correlation id', async () => {
      const [silent, undoer] = await Promise.all([serve(), serve(() => null)]);
      const slow = await serve((_, { messageId }) => (messageId.endsWith(':1') ? undefined : 'second'));
      const [once, again] = await Promise.all([
        start(setup.api, inTurn(call(silent, { timeout: '1s', retry: { delay: '0s' }, compensate: call(undoer) }))),
        start(setup.api, inTurn(call(slow, { timeout: '1s', retry: { on: ['TIMEOUT'], delay: '0s' } }))),
      ]);

      expect((await once.reaches('failed')).error.code).toBe('TIMEOUT');
      expect([silent.requests.length, undoer.requests.length]).toEqual([1, 1]);
      expect((await again.reaches('completed')).results).toEqual({ call: 'second' });
      expect(slow.requests[1].correlationId).toBe(slow.requests[0].correlationId);
    });

    test('work in doubt keeps its correlation id through every later attempt', async () => {
      const answers = [Buffer.from('<html>'), { error: 'busy' }, { paid: true }];
      const server = await serve(() => answers.shift());
      const retry = { on: ['UNREADABLE_REPLY', 'EXPRESSION_FAILED'], delay: '0s' };
      const run = await start(setup.api, inTurn(call(server, { retry, failWhen: '!reply.paid' })));

      await run.reaches('completed');
      const [{ correlationId }] = server.requests;
      expect(server.requests).toMatchObject([{ correlationId }, { correlationId }, { correlationId }]);
    });

    test('a decline that comes while a retry waits is final, and is not undone', async () => {
      const [late, undoer] = await Promise.all([serve(), serve(() => null)]);
      const retry = { on: ['TIMEOUT'], delay: '1h' };
      const charge = call(late, { timeout: '100ms', retry, failWhen: "reply != 'ok'", compensate: call(undoer) });
      const run = await start(setup.api, inTurn(charge));
      const request = await late.request();
      await eventually(async () => (await setup.api.list(`/task?pipelineId=${run.id}&status=held`)).length === 1);
      await request.answer('declined');

      expect((await run.reaches('failed')).error.code).toBe('REJECTED');
      expect([late.requests.length, undoer.requests.length]).toEqual([1, 0]);
    });

    test.each([
      ['declined', 0],
      ['ok', 1],
    ])('a step that answers %s after its timeout is undone %i times', async (status, undos) => {
      const [late, next, undoer] = await Promise.all([serve(), serve(), serve(() => null)]);
      const charge = call(late, {
        timeout: '100ms',
        optional: true,
        failWhen: "reply != 'ok'",
        compensate: call(undoer),
      });
      const run = await start(setup.api, inTurn(charge, call(next, { name: 'next', failWhen: 'true' })));
      const afterTimeout = await next.request();
      await (await late.request()).answer(status);
      await afterTimeout.answer(null);

      await run.reaches('failed');
      expect(undoer.requests).toHaveLength(undos);
    });

    test('a rehearsal judges the recorded replies by a changed `failWhen`', async () => {
      const server = await serve(({ score }) => ({ score }));
      const planWith = (failWhen: string) => inTurn(call(server, { failWhen }));
      const first = await start(setup.api, planWith('reply.score < 2'), { score: 1 });
      const runs = [
        first,
        ...(await Promise.all([2, 3].map((score) => startAgain(setup.api, first.planName, { score })))),
      ];
      await Promise.all(runs.map((run, index) => run.reaches(index === 0 ? 'failed' : 'completed')));
      const rehearse = async (failWhen: string) =>
        JSON.stringify(
          await setup.api.send('/plan/rehearse', { name: first.planName, planDefinition: planWith(failWhen) }),
        );

      const named = (report: string) => runs.map(({ id }) => report.includes(id));
      expect(named(await rehearse('2 > reply.score'))).toEqual([false, false, false]);
      expect(named(await rehearse('reply.score > 2'))).toEqual([true, false, true]);
    });

    test('answers that are repeated, unknown or shaped like a report have no effect', async () => {
      const server = await serve();
      const run = await start(setup.api, inTurn(call(server), call(server, { name: 'next' })));
      const first = await server.request();
      await first.answer({
        op: 'shift',
        pipelineId: run.id,
        toState: 'DONE',
        taskId: first.correlationId.slice(0, -2),
      });
      const second = await server.request(1);
      await first.answer('again');
      for (const correlationId of [
        `TASK-${crypto.randomUUID()}:1`,
        second.correlationId.replace(/1$/, '2'),
        'x',
        undefined,
      ])
        await second.answer('stray', { correlationId });
      await second.answer('right');

      expect((await run.reaches('completed')).results).toMatchObject({ call: { op: 'shift' }, next: 'right' });
    });

    test('with `reply: false`, the confirm finishes the task, and a return does not', async () => {
      const [exchange, server] = await Promise.all([topicExchange(), serve()]);
      const action = { exchange, routingKey: 'sent', format: 'json', reply: false, forEach: '${[1, 2]}' };
      const run = await start(setup.api, inTurn(action));
      expect(await run.waitsWith('UNDELIVERABLE')).toMatch(/no queue is bound/);
      await server.channel.bindQueue(server.queue, exchange, 'sent');

      expect((await run.reaches('completed')).results).toEqual({ sent: [null, null] });
      expect(await server.request(1)).toMatchObject({ replyTo: undefined });
      expect(server.requests.map(({ body }) => body).sort()).toEqual([1, 2]);
    });

    test('a message waits for its exchange, its binding or its queue, and holds up no other', async () => {
      const [exchange, queue, server] = [unique('shop'), unique('later'), await serve(() => 'ok')];
      const plan = inTurn({ name: 'call', exchange, routingKey: 'to.${params.to}', format: 'json' });
      const unbound = await start(setup.api, plan, { to: 'b' });
      const direct = await start(setup.api, inTurn(call({ queue })));
      expect(await unbound.waitsWith('UNDELIVERABLE')).toMatch(/the exchange is missing/);
      expect(await direct.waitsWith('UNDELIVERABLE')).toMatch(/the queue does not exist/);

      await server.channel.assertExchange(exchange, 'direct', { durable: false });
      await server.channel.bindQueue(server.queue, exchange, 'to.a');
      await eventually(async () =>
        expect(await unbound.waitsWith('UNDELIVERABLE')).toMatch(/`to\.b`.*no queue is bound/),
      );
      await (await startAgain(setup.api, unbound.planName, { to: 'a' })).reaches('completed');

      await server.channel.bindQueue(server.queue, exchange, 'to.b');
      // Arguments that a queue of Shiftline's making would contradict.
      await server.channel.assertQueue(queue, { durable: true, maxPriority: 5 });
      await server.channel.consume(queue, ({ properties: { replyTo, correlationId } }) =>
        server.channel.sendToQueue(replyTo, Buffer.from('1'), { correlationId }),
      );
      await setup.service.advance('5s');
      await Promise.all([unbound.reaches('completed'), direct.reaches('completed')]);
      expect(server.requests).toHaveLength(2);
    });

    test('secrets reach the service only where the plan spells them out, and are shown nowhere', async () => {
      const secret = `tok-${crypto.randomUUID()}`;
      const [exchange, server] = await Promise.all([topicExchange(), serve()]);
      const action = { name: 'call', exchange, format: 'json', failWhen: 'true' };
      const plan = inTurn({ ...action, routingKey: 'to.${params.token}', headers: { auth: 'Bearer ${params.token}' } });
      const run = await start(
        setup.api,
        { ...plan, sensitive: ['token', 'results.call.pin'] },
        { token: secret, id: 1 },
      );
      const why = await run.waitsWith('UNDELIVERABLE');
      await server.channel.bindQueue(server.queue, exchange, 'to.*');
      await setup.service.advance('5s');
      const request = await server.request();
      await request.answer({ saw: request.headers.auth, pin: 'pin-4711' });

      expect(request).toMatchObject({
        text: '{"id":1}',
        routingKey: `to.${secret}`,
        headers: { auth: `Bearer ${secret}` },
      });
      const timeline = () => setup.api.read(`/pipeline/${run.id}/timeline`);
      const shown = [why, await run.reaches('failed'), await run.tasks(), await timeline(), setup.service.logs()];
      expect(JSON.stringify(shown)).not.toMatch(new RegExp(`${secret}|pin-4711`));
    });
  },
  {},
  { clock: true },
);

onEmbedded('services that know nothing of Shiftline, without a broker', (setup) => {
  test('registration and `why` say that a broker is needed, and pollers get only their own tasks', async () => {
    const queueName = unique('shared');
    const planDefinition = inTurn([
      { queueName, addressName: 'theirs', format: 'celery', timeout: '1h' },
      { queueName, addressName: 'ours' },
    ]);
    const { warnings } = await setup.api.send('/plan/register', { name: queueName, planDefinition });
    expect(warnings).toMatchObject([{ code: 'NEEDS_BROKER', path: 'items[0].itemActions[0]' }]);
    const run = await startAgain(setup.api, queueName);

    const { text } = await setup.api.post('/task/poll', { queueName, max: 10 });
    expect([text.includes('"ours"'), text.includes('theirs')]).toEqual([true, false]);
    expect(await run.waitsWith('UNDELIVERABLE')).toMatch(/AMQP_URL/);
  });
});
