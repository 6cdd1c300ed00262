/** One plan floods the service. Another's work must end while most of the flood is still to come. */

import { jest } from '@jest/globals';
import { v7 } from 'uuid';
import { item, register, times } from '../service/scenarios.ts';
import { describeReal, eventually, query, realEnv, startService, unique } from '../support/index.ts';

const FLOOD = 20_000;
const PATIENT = { timeout: 200_000, interval: 200 };
jest.setTimeout(240_000);

const range = (length: number) => Array.from({ length }, (_, index) => index);
const ending = (on: unknown, more = {}) => [{ ...item('INIT', 'END'), on, ...more }];
const awaiting = (action: object) => [
  { ...item('INIT', 'BUSY'), on: 'done', itemActions: [action] },
  { ...item('BUSY', 'END'), on: 'done' },
];

async function startOwn(settings = {}) {
  const env = await realEnv();
  const service = await startService({ ...env, ...settings });
  const { api } = service;
  const countRows = async (from: string) =>
    (await query(env.DATABASE_URL, `select count(*)::int from shiftline.${from}`))[0].count;
  return {
    service,
    api,
    countRows,
    count: (planName: string, phase = 'completed') =>
      countRows(`pipelines where plan_name = '${planName}' and phase = '${phase}'`),
    start: (planName: string, params = {}) => api.send('/pipeline/init', { planName, params }),
    async run(planName: string) {
      expect((await api.send('/pipeline/init?wait=2m', { planName })).phase).toBe('completed');
    },
    async startMany(planName: string, total: number, params = {}) {
      for (let left = total; left > 0; left -= 1000)
        await api.send('/batch', { commands: Array(Math.min(left, 1000)).fill({ op: 'init', planName, params }) });
    },
  };
}

describeReal("beside one plan's flood", () => {
  test('of children, an init and the children of another plan do not wait', async () => {
    const { api, start, run, count } = await startOwn();
    const child = await register(api, ending('done'));
    const flooding = await register(api, awaiting({ plan: child, forEach: '${params.list}', input: {} }));
    const other = await register(api, awaiting({ plan: await register(api, ending('done')) }));
    await start(flooding, { list: range(FLOOD) });
    await run(other);
    expect(await count(child)).toBeLessThan(FLOOD / 2);
    await eventually(async () => (await count(flooding)) === 1, PATIENT);
    expect(await count(child)).toBe(FLOOD);
  });

  test("of timers, another plan's timer does not wait", async () => {
    const { api, startMany, run, count } = await startOwn();
    const flooding = await register(api, ending({ at: '${params.at}' }));
    const other = await register(api, ending({ after: '1ms' }));
    await startMany(flooding, FLOOD, { at: new Date(Date.now() + 20_000).toISOString() });
    await eventually(async () => (await count(flooding)) > 0, { ...PATIENT, interval: 20 });
    await run(other);
    expect(await count(flooding)).toBeLessThan(FLOOD / 2);
    await eventually(async () => (await count(flooding)) === FLOOD, PATIENT);
  });

  test("of events to many plans, another plan's event does not wait", async () => {
    const { api, start, count, countRows } = await startOwn();
    const subscribe = async (event: string) => {
      const name = unique('plan');
      await api.send('/plan/register', { name, planDefinition: { items: ending('done'), triggers: [{ event }] } });
      return name;
    };
    const emitting = (emit: string) =>
      register(api, ending('done', { itemActions: [{ emit, forEach: '${params.list}', input: {} }] }));
    await times(20, () => subscribe('many'));
    const [listener, flooding, other] = [await subscribe('one'), await emitting('many'), await emitting('one')];
    await start(flooding, { list: range(FLOOD / 20) });
    await start(other, { list: [1] });
    await eventually(async () => (await count(listener)) === 1, { ...PATIENT, interval: 20 });
    expect(await countRows('pipelines')).toBeLessThan(FLOOD / 2);
    await eventually(async () => (await countRows('pipelines')) === FLOOD + 3, PATIENT);
  });

  test('of held keys, a replica that has just started finds the tasks whose rate has room', async () => {
    const { service, api, start, countRows } = await startOwn();
    const limited = (queueName: string, per: string) =>
      register(
        api,
        awaiting({ queueName, addressName: 'a', forEach: '${params.list}', rate: { key: '${item}', max: 1, per } }),
      );
    const twice = (keys: string[]) => ({ list: [...keys, ...keys] });
    const [flooding, other] = [await limited('slow', '1h'), await limited('quick', '3s')];
    for (const part of range(FLOOD / 500)) await start(flooding, twice(range(500).map((key) => `${part}-${key}`)));
    const held = (queueName: string) => countRows(`tasks where queue_name = '${queueName}' and status = 'held'`);
    await eventually(async () => (await held('slow')) === FLOOD, PATIENT);
    await start(other, twice(range(20).map(String)));
    await service.kill();
    await service.start();
    // Sweeping 500 keys a second would take twice as long.
    await eventually(async () => (await held('quick')) === 0, { timeout: 20_000, interval: 200 });
  });
});

describeReal('a backlog larger than the heap', () => {
  test('of large child starts stays in the database until its turn', async () => {
    const { service, api, startMany, count } = await startOwn({ NODE_OPTIONS: '--max-old-space-size=256' });
    const child = await register(api, ending('done'));
    const parent = await register(api, [
      { ...item('INIT', 'END'), on: 'done', itemActions: [{ plan: child, detached: true }] },
    ]);
    await startMany(parent, 1, { text: 'x' });
    await eventually(async () => (await count(child)) === 1);
    await service.stop();
    // As a replica leaves them that dies with a backlog.
    const start = { op: 'startChild', pipelineId: 'ID', plan: { name: child }, params: { text: 'TEXT' } };
    const origin = { parent: { pipelineId: 'ID', taskId: 'ID', depth: 0 }, initiator: { name: 'a', permissions: [] } };
    await query(
      service.env.DATABASE_URL,
      `insert into shiftline.outbox_messages (id, due_at, body)
       select id, 0, replace(replace($1, 'ID', id::text), 'TEXT', repeat('x', 3900000)) from unnest($2::uuid[]) as id`,
      [JSON.stringify({ ...start, ...origin }), range(200).map(() => v7())],
    );
    await service.start();
    await eventually(async () => !service.isRunning() || (await count(child)) === 201, PATIENT);
    expect(service.isRunning()).toBe(true);
  });
});
