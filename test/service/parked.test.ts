import type { ConfirmChannel } from 'amqplib';
import { createClient } from '../../src/sdk/client/index.ts';
import { cli } from '../cli/support.ts';
import { scene } from '../sdk/consumer-support.ts';
import { eventually, onReal, openChannel, unique } from '../support/index.ts';

const PARKED = 'shiftline.parked';
const API_KEYS = JSON.stringify([
  { name: 'admin', key: 'a-key-that-may-do-everything', permissions: ['*'] },
  { name: 'reader', key: 'a-key-that-may-only-read-things', permissions: ['read'] },
]);

onReal(
  'parked messages',
  (setup) => {
    const [admin, reader] = JSON.parse(API_KEYS).map(({ key }) => key);
    let client: ReturnType<typeof createClient>;
    let channel: ConfirmChannel;
    let queueName: string;
    beforeEach(async () => {
      client = createClient({ url: setup.service.url, apiKey: admin });
      channel = await openChannel(setup.service.env.AMQP_URL);
      queueName = unique('intake');
      await channel.assertQueue(queueName);
      await channel.assertQueue(PARKED);
      await channel.purgeQueue(PARKED);
    });

    const register = (name: string, more = {}) =>
      client.registerPlan({
        name,
        planDefinition: {
          items: [{ fromState: 'INIT', stateName: 'DONE', on: 'done' }],
          triggers: [{ queue: queueName }],
          ...more,
        },
      });
    const send = (body: string | Buffer, options = {}, queue = queueName) =>
      channel.sendToQueue(queue, Buffer.from(body), options);
    const untilParked = (count: number) =>
      eventually(async () => (await channel.checkQueue(PARKED)).messageCount === count);
    const list = async (query = {}) => (await client.listParked({ reveal: true, ...query })).items;

    test('keep their body, headers and properties, which neither drop nor forward the copy', async () => {
      const plan = await register(queueName);
      const other = (await channel.assertQueue(unique('other'))).queue;
      const headers = { __TypeId__: 'shop.Order', reason: 'mine', queue: 'mine', nested: { list: [1, 'a'] } };
      const properties = { replyTo: 'answers', correlationId: 'c', priority: 3, timestamp: 17, userId: 'guest' };
      send(Buffer.from([255, 0]), { ...properties, headers, expiration: 60_000, CC: other });
      await untilParked(1);

      const [parked] = await list();
      expect(parked).toMatchObject({ source: 'broker', queueName, reason: expect.stringMatching(/UTF-8/), bytes: 2 });
      expect(parked.message).toMatchObject({ body: '/wA=', properties: { ...properties, expiration: '60000' } });
      expect(parked.message.headers).toEqual({ ...headers, CC: [other] });
      const copy = await channel.get(PARKED);
      expect(copy.properties).toMatchObject({ replyTo: 'answers', expiration: undefined, deliveryMode: 2 });
      expect(copy.properties.headers).toMatchObject({ __TypeId__: 'shop.Order', queue: queueName });
      channel.nack(copy);
      await untilParked(1);

      await client.deprecatePlan(plan.id);
      await eventually(async () => (await channel.checkQueue(queueName)).consumerCount === 0);
      expect(await client.replayParked({ ids: [parked.id] })).toEqual({ count: 1, failures: [], unread: 0 });
      const replayed = await channel.get(queueName);
      expect([...replayed.content]).toEqual([255, 0]);
      expect(replayed.properties).toMatchObject({ replyTo: 'answers', priority: 3, headers });
      expect((await channel.checkQueue(other)).messageCount).toBe(1);
      expect(await list()).toEqual([]);
    });

    test('lose only the headers that are too large for a copy', async () => {
      await register(queueName);
      send('no', { headers: { tenant: 'acme', huge: 'x'.repeat(65_400) } });
      await untilParked(1);
      expect((await list())[0].message).toMatchObject({ headers: { tenant: 'acme' }, droppedHeaders: 1 });
    });

    test('keep a header that looks like one of amqplib’s typed values', async () => {
      await register(queueName);
      send('no', { headers: { odd: { '!': 'table', value: { '!': 'no such type' } } } });
      await untilParked(1);
      expect(JSON.stringify((await list())[0].message.headers)).toContain('no such type');
    });

    test('show their content only to a caller who may read secrets', async () => {
      await register(queueName);
      send('secret', { headers: { token: 'secret' } });
      await untilParked(1);
      const limited = createClient({ url: setup.service.url, apiKey: reader });
      const { items } = await limited.listParked();
      expect(items).toMatchObject([{ queueName, message: null }]);
      expect(JSON.stringify(items)).not.toContain('secret');
      await expect(limited.listParked({ reveal: true })).rejects.toMatchObject({ code: 'FORBIDDEN' });
      await expect(limited.discardParked({ queueName })).rejects.toMatchObject({ code: 'FORBIDDEN' });
    });

    test('start only the plan that refused them, when they are replayed', async () => {
      const [easy, strict] = [unique('easy'), unique('strict')];
      await register(easy);
      await register(strict, { params: { type: 'object', required: ['order'] } });
      send('{}');
      await untilParked(1);
      expect((await client.replayParked({ queueName })).count).toBe(1);
      await untilParked(1);
      await register(strict);
      await client.replayParked({ queueName });

      const started = async (planName: string) => (await client.listPipelines({ planName })).items.length;
      await eventually(async () => (await started(strict)) === 1);
      expect(await started(easy)).toBe(1);
    });

    test('come in pages that end at a count or a size', async () => {
      await register(queueName);
      const bodies = ['a', 'b', 'c', 'd', 'e'].map((letter) => letter.repeat(1_500_000));
      for (const body of bodies) send(body);
      await untilParked(5);
      expect(await list()).toHaveLength(2);
      expect(await list({ reveal: false, limit: 3 })).toHaveLength(3);
      const letters = [];
      for await (const { message } of client.listParked({ reveal: true })) letters.push(message.body[0]);
      expect(letters.sort().join('')).toBe('abcde');
    });

    test('include those of version 0.1.0, equal ones too, and those of an SDK consumer', async () => {
      const old = (reason: string) => send('no', { headers: { reason } }, PARKED);
      old('BAD_REQUEST: No (from the queue orders.in)');
      old('BAD_REQUEST: No (from the queue orders.in)');
      old('BAD_REQUEST: No');
      old('The message is not a JSON object. It came from the queue "work".');
      old('There is no task.');
      const s = scene(setup.service);
      await s.consume({ work: () => null }, { apiKey: admin });
      await channel.assertQueue(s.queue);
      send('no', {}, s.queue);
      await untilParked(6);

      const items = await list();
      const queues = ['orders.in', 'orders.in', 'shiftline.replies', 'work', null, s.queue];
      expect(items.map((item) => item.queueName).sort()).toEqual(queues.sort());
      const { id } = items.find((item) => item.queueName === null);
      expect((await client.replayParked({ ids: [id] })).failures).toEqual([{ id, reason: expect.any(String) }]);
      const twin = items.find((item) => item.queueName === 'orders.in');
      expect((await client.discardParked({ ids: [twin.id] })).count).toBe(1);
      expect(await list({ queueName: 'orders.in' })).toHaveLength(1);
    });

    test('are listed and discarded from the command line', async () => {
      await register(queueName);
      send('no');
      await untilParked(1);
      const [{ id }] = await list();
      const env = { SHIFTLINE_URL: setup.service.url, SHIFTLINE_API_KEY: admin };
      const parked = (...args: string[]) => cli(['parked', ...args], { env });
      expect((await parked()).stdout).toMatch(new RegExp(`${id} +${queueName} .* BAD_REQUEST`));
      expect(await parked(id, '--discard')).toMatchObject({ code: 0, stdout: 'Discarded 1 message.\n' });
      expect(await parked(id, '--discard')).toMatchObject({ code: 1, stdout: expect.stringContaining('not found') });
    });
  },
  { API_KEYS },
);
