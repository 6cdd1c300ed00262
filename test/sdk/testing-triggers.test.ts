import { z } from 'zod';
import { plan } from '../../src/sdk/builder/index.ts';
import { createTestKit, runInMemory } from '../../src/sdk/testing/index.ts';

const CONFLICT = { code: 'IDEMPOTENCY_CONFLICT' };
const startTimes = (kit) => kit.pipelines.map(({ pipeline }) => pipeline.createdAt.slice(8, 16));

test('a correlation id names one pipeline of its plan', async () => {
  const kit = createTestKit({ plans: [plan('a', { params: z.object({ n: z.int() }) }), plan('b')] });
  const once = { correlationId: 'order-1' };
  await expect(kit.start('a', {}, once)).rejects.toMatchObject({ code: 'INVALID_PARAMS' });
  const { id } = await kit.start('a', { n: 1, m: 2 }, once);
  await kit.advance('400d');
  expect((await kit.start('a', { m: 2, n: 1 }, once)).id).toBe(id);
  await expect(kit.start('a', { n: 2 }, once)).rejects.toMatchObject(CONFLICT);
  await expect(kit.start('a', { n: 1, m: 2 }, { ...once, toState: 'X' })).rejects.toMatchObject(CONFLICT);
  await kit.start('b', { n: 2 }, once);
  expect(kit.pipelines.map(({ pipeline }) => pipeline.planName)).toEqual(['a', 'b']);
});

test('a schedule ticks in its time zone, with its params and no permission', async () => {
  const triggers = [{ cron: '30 2 * * *', timeZone: 'Europe/Berlin', params: { n: 1 } }];
  const kit = createTestKit({ plans: [plan('nightly', { triggers }).output(({ params }) => params)] });
  await kit.advance('2d');
  expect(startTimes(kit)).toEqual(['01T01:30', '02T01:30']);
  expect(kit.pipelines[0]).toMatchObject({ output: { n: 1 }, transactions: [{ actor: 'trigger:cron' }] });
});

test.each([
  ['90m', undefined, ['01T01:00', '01T03:00']],
  ['90m', 'allow', ['01T01:00', '01T02:00', '01T03:00']],
  ['1h', undefined, ['01T01:00', '01T02:00', '01T03:00']],
])('hourly runs of %s with overlap %s start at %j', async (length, overlap, times) => {
  const kit = createTestKit({ plans: [plan('p', { triggers: [{ cron: '@hourly', overlap }] }).wait('work', length)] });
  await kit.advance('3h');
  expect(startTimes(kit)).toEqual(times);
});

test('schedules tick while a run skips ahead, but keep nothing waiting', async () => {
  const hourly = plan('hourly', { triggers: [{ cron: '@hourly' }] }).signal('never');
  const kit = createTestKit({ plans: [plan('slow').wait('rest', '90m').signal('go'), hourly], maxSteps: 50 });
  await expect(kit.run('slow', {})).rejects.toThrow('waits for the signal "go"');
  expect([startTimes(kit), kit.now.toISOString()]).toEqual([['01T00:00', '01T01:00'], '2030-01-01T01:30:00.000Z']);
  await expect(kit.advance('30000d')).rejects.toThrow('Still busy after 50 steps: plan "hourly" is in NEVER');
});

test.each(['1m', '90s'])('scheduled runs that wait %s keep no other run from giving up', async (length) => {
  const minutely = plan('minutely', { triggers: [{ cron: '* * * * *', overlap: 'allow' }] }).wait('rest', length);
  const kit = createTestKit({ plans: [plan('slow').wait('rest', '5m').signal('go'), minutely], maxSteps: 100 });
  await kit.advance('1m');
  await expect(kit.run('slow', {})).rejects.toThrow('waits for the signal "go"');
  expect(kit.now.toISOString()).toBe('2030-01-01T00:06:00.000Z');
});

test('a quick run does its work once, whatever its schedule', async () => {
  let runs = 0;
  const built = plan('p', { triggers: [{ cron: '@hourly' }] })
    .run(
      'work',
      () => null,
      () => ++runs,
    )
    .wait('rest', '1d');
  await runInMemory(built, {});
  expect(runs).toBe(1);
});

test('a message starts each plan of its queue, once for its id within a week', async () => {
  const triggers = [{ queue: 'in' }];
  const kit = createTestKit({
    plans: [plan('strict', { triggers, params: z.object({ n: z.int() }) }), plan('lax', { triggers })],
  });
  const publish = async (body, messageId?) => (await kit.publish('in', body, { messageId })).map(({ id }) => id);
  const first = await publish({ n: 1 }, 'm1');
  expect(kit.pipelines).toMatchObject(first.map((id) => ({ id, transactions: [{ actor: 'trigger:queue' }] })));
  expect(await publish({ n: 1 }, 'm1')).toEqual(first);
  await expect(publish({ n: 2 }, 'm1')).rejects.toMatchObject(CONFLICT);
  await expect(publish([1])).rejects.toMatchObject({ code: 'BAD_REQUEST' });
  await expect(kit.publish('out', {})).rejects.toThrow('No plan has a trigger on the queue "out"');
  expect(kit.pipelines).toHaveLength(2);

  await expect(publish({})).rejects.toMatchObject({ code: 'INVALID_PARAMS' });
  await kit.advance('7d');
  await publish({ n: 2 }, 'm1');
  expect(kit.pipelines.slice(2).map(({ pipeline }) => pipeline.planName)).toEqual(['lax', 'strict', 'lax']);
});

test('a built plan is started from an exchange, and signalled by a webhook and an event', async () => {
  const key = '${message.body.order}';
  const triggers = [
    { exchange: 'commerce', routingKey: 'order.*', when: "message.headers.tenant == 'a'", params: { order: key } },
    { webhook: 'psp', verify: 'stripe', signal: 'paid', key },
    { event: 'shipment.#', signal: 'shipped', key, payload: '${message.routingKey}' },
  ];
  const order = plan('order', { triggers })
    .signal('paid', { key: ({ params }) => params.order })
    .signal('shipped', { key: ({ params }) => params.order });
  const kit = createTestKit({ plans: [order] });
  const created = { exchange: 'commerce', routingKey: 'order.created' };

  expect(await kit.publish(created, { order: 7 }, { headers: { tenant: 'b' } })).toEqual([]);
  await expect(kit.publish(created, {}, { headers: { tenant: 'a' } })).rejects.toMatchObject({
    code: 'EXPRESSION_FAILED',
  });
  await expect(kit.publish({ ...created, routingKey: 'other' }, {})).rejects.toThrow('for the routing key "other"');
  const [run] = await kit.publish(created, { order: 7 }, { headers: { tenant: 'a' } });
  await kit.publish({ event: 'shipment.sent' }, { order: '7' });
  expect(await kit.publish({ webhook: 'psp' }, { id: 'evt_1', order: 7 })).toEqual([]);

  expect(run.pipeline).toMatchObject({
    phase: 'completed',
    results: { paid: { id: 'evt_1' }, shipped: 'shipment.sent' },
  });
});
