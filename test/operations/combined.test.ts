/** Where operations meet searches, sensitive values and long tables. */
import { v7 } from 'uuid';
import { enter, item, work } from '../engine/given.ts';
import { describeWith, eventually, freshDatabase, query, startService, unique } from '../support/index.ts';

const API_KEYS = JSON.stringify([
  { name: 'admin', key: 'admin-key', permissions: ['*'] },
  { name: 'shop', key: 'shop-key', permissions: ['pipeline:write'] },
  { name: 'author', key: 'author-key', permissions: ['plan:write'] },
]);
const DAY_MS = 86_400_000;

describeWith(['postgres'], 'operations, combined', () => {
  let service: Awaited<ReturnType<typeof startService>>;
  let api: typeof service.api;
  let name: string;
  beforeAll(async () => {
    service = await startService({ DATABASE_URL: await freshDatabase(), API_KEYS }, { clock: true });
    api = service.api.withKey('admin-key');
  }, 120_000);
  beforeEach(() => {
    name = unique('plan');
  });
  const sql = (text: string, values?) => query(service.env.DATABASE_URL, text, values);
  const register = (planDefinition, planName = name) => api.send('/plan/register', { name: planName, planDefinition });
  const init = (params) => api.send('/pipeline/init', { planName: name, params });
  const working = (more) => ({ items: [enter('A', work('a', { queueName: name })), item('A', 'B', 'done')], ...more });
  const poll = () => api.send('/task/poll', { queueName: name });

  test('a param that a migration makes sensitive leaves the index and the waiting messages', async () => {
    await register(working({ searchable: ['ssn', 'orderId'] }));
    const { id } = await init({ ssn: '078-05-1120', orderId: 7 });
    const found = async (search) => (await api.list(`/pipeline?planName=${name}&param.${search}`)).length;
    expect(await found('ssn=078-05-1120')).toBe(1);
    const next = await register(working({ searchable: ['orderId'], sensitive: ['ssn'] }));
    await api.send(`/pipeline/${id}/migrate`, { planId: next.id });
    expect([await found('ssn=078-05-1120'), await found('orderId=7')]).toEqual([0, 1]);
    expect(await poll()).toMatchObject([{ params: { ssn: '[redacted]', orderId: 7 } }]);
  });

  test('a parent hides what its named child does', async () => {
    await register({ items: [item('INIT', 'A')], sensitive: ['token'] }, `${name}-child`);
    await register({ items: [enter('A', { plan: `${name}-child` }), item('A', 'B', 'done')] });
    const { id } = await init({ token: 'tok_4242' });
    await eventually(async () => expect((await api.read(`/pipeline/${id}`)).params).toEqual({ token: '[redacted]' }));
  });

  test("a child that ended long ago hears of its parent's migration", async () => {
    const plan = { items: [item('INIT', 'A', 'done')], output: '${params}' };
    const items = [enter('A', { plan }), item('A', 'B', 'done'), item('B', 'C', 'done'), item('C', 'D')];
    await register({ items });
    const { id } = await init({ pin: '4711', total: 4711 });
    await eventually(async () => expect((await api.read(`/pipeline/${id}`)).currentStatus).toBe('C'));
    await api.send(`/pipeline/${id}/migrate`, { planId: (await register({ items, sensitive: ['pin'] })).id });
    const shown = { pin: '[redacted]', total: 4711 };
    await eventually(async () => {
      expect(await api.list(`/pipeline?parentId=${id}`)).toMatchObject([{ params: shown, output: shown }]);
      expect((await api.read(`/pipeline/${id}`)).results).toEqual({ child: shown });
    });
  });

  test("repeating another caller's init confirms no guess at its params", async () => {
    await register(working({ sensitive: ['pin'] }));
    const start = (key, correlationId, pin) =>
      api.withKey(key).post('/pipeline/init', { planName: name, correlationId, params: { pin } });
    await start('admin-key', 'theirs', '4711');
    const [right, wrong] = [await start('shop-key', 'theirs', '4711'), await start('shop-key', 'theirs', '4712')];
    expect([right.http, right.error.message]).toEqual([409, wrong.error.message]);
    const { data } = await start('shop-key', 'own', '4711');
    for (const key of ['shop-key', 'admin-key']) expect((await start(key, 'own', '4711')).data.id).toBe(data.id);
  });

  test('a rehearsal confirms a guess only to a caller who may read the value', async () => {
    const guarded = (when) => ({
      items: [item('INIT', 'YES', 'done', { when }), item('INIT', 'NO', 'done')],
      sensitive: ['pin'],
    });
    await register(guarded('params.total > 10'));
    await init({ pin: '4242', total: 5 });
    const rehearse = (key, when) => api.withKey(key).send('/plan/rehearse', { name, planDefinition: guarded(when) });
    const wrongGuess = await rehearse('author-key', 'params.pin == "1111"');
    expect(wrongGuess).toMatchObject({ divergedCount: 0, warnings: [{ code: 'SENSITIVE_HIDDEN' }] });
    expect(await rehearse('author-key', 'params.pin == "4242"')).toEqual(wrongGuess);
    expect(await rehearse('author-key', 'params.total > 1')).toMatchObject({ divergedCount: 1 });
    expect(await rehearse('admin-key', 'params.pin == "4242"')).toMatchObject({ divergedCount: 1, warnings: [] });
  });

  test('nor does it confirm a guess at a result', async () => {
    const guarded = (when) => ({
      items: [
        item('INIT', 'A', 'done', { itemActions: [{ queueName: name, addressName: 'card' }] }),
        item('A', 'YES', 'done', { when }),
        item('A', 'NO', 'done'),
      ],
      sensitive: ['results.card'],
    });
    await register(guarded('has(params.never)'));
    await init({});
    const [{ taskId }] = await poll();
    await api.send('/task/complete', { taskId, result: '4242' });
    const planDefinition = guarded('results.card == "4242"');
    const rehearse = (key) => api.withKey(key).send('/plan/rehearse', { name, planDefinition });
    expect(await rehearse('author-key')).toMatchObject({ inconclusive: 0, divergedCount: 0 });
    expect(await rehearse('admin-key')).toMatchObject({ divergedCount: 1 });
  });

  test('a bulk filter searches params in either spelling', async () => {
    await register(working({ searchable: ['a', 'b'] }));
    await Promise.all([init({ a: 1, b: 1 }), init({ a: 1, b: 2 }), init({ a: 2, b: 2 })]);
    const matched = async (search) =>
      (await api.send('/pipeline/bulk', { op: 'cancel', dryRun: true, filter: { planName: name, ...search } })).matched;
    const searches = [{ param: { a: 1 } }, { 'param.a': 1 }, { 'param.a': 1, param: { b: 2 } }];
    expect(await Promise.all(searches.map(matched))).toEqual([2, 2, 1]);
  });

  test("a queue's tasks are found behind many others, a stretch to a page", async () => {
    await register(working({}));
    await init({});
    const [{ taskId }] = await poll();
    await api.send('/task/complete', { taskId });
    await sql(`
      insert into shiftline.tasks (id, pipeline_id, sequence, pinned, queue_name, status, attempt, detail)
      select ('f' || lpad(to_hex(n), 31, '0'))::uuid, gen_random_uuid(), 1, false, 'busy', 'done', 1, '{}'
      from generate_series(1, 50000) n`);
    expect(await api.read(`/task?queueName=${name}`)).toEqual({ items: [], nextCursor: expect.any(String) });
    expect(await api.list(`/task?queueName=${name}`)).toMatchObject([{ id: taskId }]);
  }, 60_000);

  test('an ended job is deleted after 30 days', async () => {
    const [old, recent] = [31, 29].map((days) => v7({ msecs: Date.now() - days * DAY_MS }));
    for (const id of [old, recent]) {
      const job = await api.send('/pipeline/bulk', { op: 'cancel', filter: { planName: name } });
      await sql('update shiftline.bulk_jobs set id = $1 where id = $2', [id, job.id.replace('BULK-', '')]);
    }
    await service.hurry(async () => expect(await api.list('/job')).toMatchObject([{ id: `BULK-${recent}` }]));
  });
});
