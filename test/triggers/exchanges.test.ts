import { gzipSync } from 'node:zlib';
import { eventually, freshDatabase, onReal, openChannel, query, startService, unique } from '../support/index.ts';
import { awaitingPayment, instant, plansOn, userExchange } from './support.ts';

const withParams = (...all: object[]) => all.map((params) => ({ params }));

onReal(
  'exchange triggers',
  (setup) => {
    async function given(type?: string) {
      const { api, service } = setup;
      const { AMQP_URL, DATABASE_URL } = service.env;
      const bus = await userExchange(AMQP_URL, type);
      const [{ id }] = await query(
        DATABASE_URL,
        'select id from shiftline.installations where database_name is not null',
      );
      const queue = `shiftline.triggers.${id}.${bus.name}`;
      async function expectParked(list: object[]) {
        const parked = () => api.list(`/parked?reveal=true&queueName=${queue}`);
        await eventually(async () => expect(await parked()).toMatchObject(list));
      }
      const replay = () => api.send('/parked/replay', { queueName: queue });
      return { ...plansOn(api), api, service, bus, exchange: bus.name, queue, expectParked, replay };
    }

    test('a message is filtered and mapped, from the moment of the registration', async () => {
      const { register, expectPipelines, expectParked, api, bus, exchange } = await given();
      const params = { total: '${message.body.total}', seen: '${[message.routingKey, message.id, message.headers]}' };
      const when = 'message.body.total > 0';
      const plan = await register(
        instant([{ exchange, routingKey: 'order.*', when, params, correlationId: '${message.body.id}' }]),
      );
      const headers = {
        text: 'é',
        bytes: Buffer.from('raw'),
        binary: Buffer.from([255]),
        at: { '!': 'timestamp', value: 1_700_000_000 },
        nested: { list: [1, true, null] },
        rounded: { '!': 'long', value: 2 ** 60 },
      };
      bus.send('order.created', { id: 1, total: 0 });
      bus.send('order.created', '{"id": 90071992547409931, "total": 0.1000000000000000055}', {
        messageId: 'm',
        headers,
      });

      expect(plan.warnings).toEqual([]);
      expect(await bus.publish('order.line.added', { id: 2, total: 1 })).toBe(false);
      const plain = {
        text: 'é',
        bytes: 'raw',
        binary: '/w==',
        at: 1_700_000_000,
        nested: headers.nested,
        rounded: null,
      };
      await expectPipelines(plan, [
        { correlationId: '90071992547409931', params: { seen: ['order.created', 'm', plain] } },
      ]);
      expect((await api.get(`/pipeline?planName=${plan.name}`)).text).toContain('"total":0.1000000000000000055');
      await expectParked([]);
    });

    test('a message acts once for each trigger and plan, and its repeat does nothing', async () => {
      const { register, expectPipelines, expectParked, bus, exchange } = await given();
      const trigger = (routingKey: string) => ({ exchange, routingKey, params: { by: routingKey, at: '${now}' } });
      const both = await register(instant([trigger('order.*'), trigger('#.created'), trigger('shipment.#')]));
      const other = await register(instant([{ ...trigger('order.created'), correlationId: '${message.id}' }]));
      await bus.publish('order.created', {}, { messageId: 'one' });
      await expectPipelines(other, [{}]);
      await bus.publish('order.created', {}, { messageId: 'one' });
      await bus.publish('shipment', {}, { messageId: 'one' });

      await expectPipelines(both, withParams({ by: 'order.*' }, { by: '#.created' }, { by: 'shipment.#' }));
      await expectPipelines(other, [{}]);
      await expectParked([]);
    });

    test.each([
      ['direct', 'a.b', 'a.b'],
      ['direct', undefined, ''],
      ['topic', undefined, 'any.key'],
      ['fanout', undefined, 'any.key'],
      ['fanout', '', 'any.key'],
      ['headers', undefined, 'any.key'],
      ['headers', 'ignored', ''],
    ])('on a %s exchange, the routing key %p takes %p', async (type, routingKey, sentKey) => {
      const { register, expectPipelines, bus, exchange } = await given(type);
      const plan = await register(instant([{ exchange, routingKey }]));
      await bus.publish(sentKey, { n: 1 }, { headers: { kind: 'order' } });
      await expectPipelines(plan, withParams({ n: 1 }));
    });

    test('starts and signals keep their order, even for a key that is used again, and compressed', async () => {
      const { register, expectPipelines, bus, exchange } = await given();
      const plan = await register(
        awaitingPayment([
          { exchange, routingKey: 'created' },
          { exchange, routingKey: 'paid', signal: 'paid', key: '${message.body.order}', payload: '${message.body.n}' },
        ]),
      );
      const rounds = Array.from({ length: 30 }, (_, n) => ({ order: 7, n }));
      for (const body of rounds) {
        bus.send('created', gzipSync(JSON.stringify(body)), { contentEncoding: 'gzip' });
        bus.send('paid', body);
      }
      await expectPipelines(
        plan,
        rounds.map((params) => ({ params, phase: 'completed', results: { paid: params.n } })),
      );
    });

    test('a refused message is parked whole, and its replay fires only what had failed', async () => {
      const { register, expectPipelines, expectParked, replay, bus, exchange } = await given();
      const trigger = (field: string) => ({
        exchange,
        routingKey: 'order.*',
        when: "message.headers.?kind.orValue('') != 'protobuf'",
        params: { n: `\${message.body.${field}}`, key: '${message.routingKey}' },
      });
      const plan = await register(instant([trigger('n'), trigger('typo')]));
      await bus.publish('order.binary', Buffer.from([8, 255]), { headers: { kind: 'protobuf' } });
      await bus.publish('order.created', { n: 1, m: 2 }, { headers: { tenant: 'a' } });
      const message = { body: '{"n":1,"m":2}', headers: { tenant: 'a' } };
      await expectParked([{ reason: expect.stringMatching(/^EXPRESSION_FAILED.*message.body.typo/), message }]);

      await register(instant([trigger('n'), trigger('m')]), plan.name);
      await replay();
      await expectPipelines(plan, withParams({ n: 1, key: 'order.created' }, { n: 2, key: 'order.created' }));
      await expectParked([]);
    });

    test('a missing exchange is waited for and never declared, and holds up no other', async () => {
      const { register, expectPipelines, service, bus, exchange } = await given();
      const missing = unique('later');
      const plan = await register(instant([{ exchange: missing }, { exchange }]));
      const message = expect.stringContaining('no exchange');
      expect(plan.warnings).toEqual([{ code: 'TRIGGER_NOT_READY', path: 'triggers[0].exchange', message }]);
      await bus.publish('a', { n: 1 });
      await expectPipelines(plan, withParams({ n: 1 }));
      await expect((await openChannel(service.env.AMQP_URL)).checkExchange(missing)).rejects.toThrow('NOT_FOUND');

      const later = await userExchange(service.env.AMQP_URL, 'fanout', missing);
      await service.hurry(async () => expect(await later.publish('a', { n: 2 })).toBe(true));
      await expectPipelines(plan, withParams({ n: 1 }, { n: 2 }));
    });

    test('it binds again after the exchange or its own queue was deleted', async () => {
      const { register, expectPipelines, service, bus, exchange, queue } = await given();
      const plan = await register(instant([{ exchange, routingKey: 'a' }]));
      await bus.channel.deleteExchange(exchange);
      await bus.channel.assertExchange(exchange, 'direct');
      await service.hurry(async () => expect(await bus.publish('a', { n: 1 })).toBe(true));
      await expectPipelines(plan, withParams({ n: 1 }));

      await bus.channel.deleteQueue(queue);
      await service.hurry(async () => expect(await bus.publish('a', { n: 2 })).toBe(true));
      await expectPipelines(plan, withParams({ n: 1 }, { n: 2 }));
    });

    test('a binding goes with the last plan that needs it, and then the queue', async () => {
      const { register, api, service, bus, exchange, queue } = await given();
      const [one, other] = [
        await register(instant([{ exchange, routingKey: 'a' }])),
        await register(instant([{ exchange, routingKey: 'a' }])),
      ];
      await register(instant([]), one.name);
      expect(await bus.publish('a', {})).toBe(true);
      await api.send(`/plan/${other.id}/deprecate`, {});
      await service.hurry(async () => expect(await bus.publish('a', {})).toBe(false));

      await service.hurry(async () =>
        expect((await openChannel(service.env.AMQP_URL)).checkQueue(queue)).rejects.toThrow('NOT_FOUND'),
      );
    });

    test('what waited for a trigger that has gone is parked, and never given to another', async () => {
      const { register, expectPipelines, expectParked, replay, service, bus, exchange, queue } = await given();
      const plan = await register(instant([{ exchange, routingKey: 'old' }]));
      await register(instant([{ exchange, routingKey: 'new' }]), plan.name);
      bus.channel.sendToQueue(queue, Buffer.from('{"n":1}'), { headers: { 'shiftline-routing-key': 'old' } });
      const unwanted = { reason: expect.stringContaining('No trigger has the routing key "old"') };
      await expectParked([unwanted]);
      const bindings = `select 1 from shiftline.trigger_bindings where exchange = '${exchange}'`;
      await service.hurry(async () => expect(await query(service.env.DATABASE_URL, bindings)).toHaveLength(1));
      await replay();
      await expectParked([unwanted]);

      await register(instant([{ exchange, routingKey: 'old' }]), plan.name);
      await replay();
      await expectPipelines(plan, withParams({ n: 1 }));
    });

    test('no message is missed or doubled while two replicas change the versions, beside another installation', async () => {
      const { register, pipelines, service, bus, exchange } = await given();
      const [replica, foreign] = await Promise.all([
        startService(service.env, { clock: service.clock }),
        freshDatabase().then((DATABASE_URL) => startService({ ...service.env, DATABASE_URL })),
      ]);
      const theirs = plansOn(foreign.api);
      const theirPlan = await theirs.register(instant([{ exchange, routingKey: 'order.*' }]));
      const { name } = await register(instant([{ exchange, routingKey: 'order.*' }]));
      let sent = 0;
      const publishing = setInterval(() => bus.send('order.created', { n: sent++ }), 2);
      try {
        for (let round = 0; round < 12; round++) {
          const routingKey = round % 2 ? 'order.*' : '*.created';
          await plansOn((round % 3 ? replica : service).api).register(instant([{ exchange, routingKey }]), name);
        }
      } finally {
        clearInterval(publishing);
      }

      const all = Array.from({ length: sent }, (_, n) => n);
      const numbers = async (list) => (await list).map(({ params }) => params.n).sort((a, b) => a - b);
      await eventually(async () => expect(await numbers(pipelines(name))).toEqual(all));
      await eventually(async () => expect(await numbers(theirs.pipelines(theirPlan.name))).toEqual(all));
      await theirs.register(instant([]), theirPlan.name);
      expect(await bus.publish('order.created', {})).toBe(true);
    });

    test("an older version's signal trigger lasts as long as its pipelines, even once the plan is deprecated", async () => {
      const { register, expectPipelines, api, service, bus, exchange } = await given();
      const paid = { exchange, routingKey: 'paid', signal: 'paid', key: '${message.body.order}' };
      const first = await register(awaitingPayment([{ exchange, routingKey: 'created' }, paid]));
      for (const order of [1, 2]) await bus.publish('created', { order });
      await expectPipelines(first, [{ currentStatus: 'WAITING' }, { currentStatus: 'WAITING' }]);
      const second = await register(instant([]), first.name);
      await bus.publish('paid', { order: 1 });
      for (const { id } of [first, second]) await api.send(`/plan/${id}/deprecate`, {});
      await service.hurry(async () => expect(await bus.publish('created', { order: 3 })).toBe(false));
      await bus.publish('paid', { order: 2 });

      await expectPipelines(first, [{ currentStatus: 'PAID' }, { currentStatus: 'PAID' }]);
      await service.hurry(async () => expect(await bus.publish('paid', { order: 2 })).toBe(false));
    });

    test("another plan's paused listener does not hold a signal back, and is not told of it", async () => {
      const { register, expectPipelines, api, bus, exchange } = await given();
      const paid = { exchange, signal: 'paid', key: '${message.body.order}' };
      const plans = [
        await register(awaitingPayment([])),
        await register(awaitingPayment([paid])),
        await register(awaitingPayment([paid])),
      ];
      const order = unique('order');
      const ids = [];
      for (const { name } of plans)
        ids.push((await api.send('/pipeline/init', { planName: name, params: { order } })).id);
      for (const id of ids.slice(0, 2)) await api.send(`/pipeline/${id}/pause`, {});
      await bus.publish('paid', { order });
      await expectPipelines(plans[2], [{ currentStatus: 'PAID' }]);

      expect((await api.get(`/pipeline/${ids[0]}/why`)).text).not.toContain('such signal');
      expect((await api.get(`/pipeline/${ids[1]}/why`)).text).toContain('1 such signal waits');
      for (const id of ids.slice(0, 2)) await api.send(`/pipeline/${id}/resume`, {});
      await expectPipelines(plans[1], [{ currentStatus: 'PAID' }]);
      await expectPipelines(plans[0], [{ currentStatus: 'WAITING' }]);
    });

    test("a queue's trigger filters, maps and signals too", async () => {
      const { register, expectPipelines, bus, exchange, service } = await given();
      const queue = unique('inbox');
      await bus.channel.assertQueue(queue, { durable: true });
      await bus.channel.bindQueue(queue, exchange, '#');
      bus.send('created', [7]);
      bus.send('paid', [7, 'card']);
      const plan = await register(
        awaitingPayment([
          { queue, when: "message.routingKey == 'created'", params: { order: '${message.body[0]}' } },
          { queue, when: "message.routingKey == 'paid'", signal: 'paid', key: '${message.body[0]}' },
        ]),
      );
      await service.advance('1s');
      await expectPipelines(plan, [{ currentStatus: 'PAID', params: { order: 7 }, results: { paid: [7, 'card'] } }]);
    });
  },
  {},
  { clock: true },
);
