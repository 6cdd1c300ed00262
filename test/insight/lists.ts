import { createClient } from '../../src/sdk/client/index.ts';
import { eventually, unique } from '../support/index.ts';
import { awaiting, manual, pagesOf, using } from './given.ts';

export function listTests(setup) {
  const { register, init, shift, ids, start, tasksOf, fail } = using(setup);

  test('every filter, paged, gives what filtering the whole list gives; stats count the same', async () => {
    const name = unique('plan');
    const versions = [
      await register(manual, name),
      await register({ items: [...manual.items, { fromState: 'A', stateName: 'OK', form: { type: 'object' } }] }, name),
    ];
    const commands = Array.from({ length: 60 }, (_, index) => ({
      op: 'init',
      planId: versions[index % 2].id,
      toState: ['A', 'END', 'A', undefined, 'A'][index % 5],
      correlationId: `${name}-${index}`,
    }));
    const all = [];
    for (const part of [commands.slice(0, 30), commands.slice(30)]) {
      for (const { data } of await setup.api.send('/batch', { commands: part })) all.unshift(data);
    }
    const middle = all[29].createdAt;
    const filters = {
      '': () => true,
      [`planId=${versions[0].id}`]: (each) => each.planId === versions[0].id,
      'state=A': (each) => each.currentStatus === 'A',
      'phase=running': (each) => each.phase === 'running',
      'phase=stuck': () => false,
      'awaiting=person': (each) => each.currentStatus === 'A' && each.planId === versions[1].id,
      [`createdAfter=${middle}`]: (each) => each.createdAt >= middle,
      [`createdBefore=${middle}&state=A`]: (each) => each.createdAt < middle && each.currentStatus === 'A',
      [`correlationId=${name}-1&phase=completed`]: (each) => each.correlationId === `${name}-1`,
      [`correlationId=${name}-1&phase=running`]: () => false,
    };
    for (const [query, holds] of Object.entries(filters)) {
      const listed = await pagesOf(setup.api, `/pipeline?planName=${name}&limit=13&${query}`);
      expect([query, listed]).toEqual([query, all.filter(holds)]);
    }

    expect(await setup.api.read(`/plan/${versions[1].id}/stats`)).toMatchObject({
      pipelines: 30,
      phases: { running: 24, completed: 6 },
      states: [
        { state: 'INIT', pipelines: 6, oldestWaitMs: expect.any(Number) },
        { state: 'A', pipelines: 18, phases: { running: 18 }, oldestWaitMs: expect.any(Number) },
        { state: 'END', pipelines: 6, oldestWaitMs: null },
        { state: 'OK', pipelines: 0, oldestWaitMs: null },
      ],
    });
    const overview = await setup.api.read('/overview');
    expect(overview.plans.find((plan) => plan.name === name)).toMatchObject({
      planId: versions[1].id,
      phases: { running: 48, completed: 12 },
    });
    expect(overview.attention.awaitingPerson).toBe((await ids('/pipeline?awaiting=person')).length);
  });

  test('searchable params are found from init or a later shift, by text or number, digit for digit', async () => {
    const plan = await register({ ...manual, searchable: ['orderId', '__proto__'] });
    const startWith = (params: string) =>
      setup.api.send('/pipeline/init', `{"planId":"${plan.id}","params":${params}}`);
    const [number, text] = [await startWith('{"orderId":7,"__proto__":"a b"}'), await startWith('{"orderId":"7"}')];
    const long = await startWith('{"orderId":9007199254740993}');
    const later = await shift(await init(plan), 'A', { params: { orderId: 'x\u0000y' } });

    const search = (query: string) => ids(`/pipeline?planName=${plan.name}&${query}`);
    expect(await search('param.orderId=7')).toEqual([text.id, number.id]);
    expect(await search('param.orderId=7&param[__proto__]=a+b')).toEqual([number.id]);
    expect(await search('param.orderId=9007199254740993')).toEqual([long.id]);
    expect(await search('param.orderId=9007199254740992')).toEqual([]);
    expect(await search('param.orderId=x%00y&state=A')).toEqual([later.id]);
    const page = await createClient({ url: setup.api.url }).listPipelines({
      planId: plan.id,
      param: { orderId: 7 },
      limit: 1,
    });
    expect(page).toMatchObject({ items: [{ id: text.id }], nextCursor: expect.any(String) });

    const refused = await setup.api.get(`/pipeline?planName=${plan.name}&param.orderID=7`);
    expect(refused).toMatchObject({
      http: 400,
      error: { message: expect.stringContaining('Did you mean "orderId"?') },
    });
    expect((await setup.api.get('/pipeline?param.orderId=1&param.orderId=2')).http).toBe(400);
  });

  test('a migration moves the counts, and makes params searchable', async () => {
    const old = await register(manual);
    const pipeline = await init(old, { toState: 'A', params: { ref: old.name } });
    const next = await register({ ...manual, searchable: ['ref'] }, old.name);
    await setup.api.send(`/pipeline/${pipeline.id}/migrate`, { planId: next.id });
    expect((await setup.api.read(`/plan/${old.id}/stats`)).pipelines).toBe(0);
    expect((await setup.api.read(`/plan/${next.id}/stats`)).pipelines).toBe(1);
    expect(await ids(`/pipeline?param.ref=${old.name}`)).toEqual([pipeline.id]);
  });

  test('tasks by status and queue, and the queue in the overview', async () => {
    const queueName = unique('queue');
    const action = { queueName, addressName: 'work', forEach: '${params.list}', retry: { delay: '1h' } };
    const pipeline = await start(awaiting(action, { planDefinition: manual }), { params: { list: [1, 2, 3, 4, 5] } });
    const [first, ...rest] = await tasksOf(pipeline);
    const child = rest.pop();
    await fail(first, 'Busy');
    const open = await pagesOf(setup.api, `/task?status=open&queueName=${queueName}&limit=3`);
    expect(open).toEqual(rest.reverse());
    expect((await setup.api.read('/task?status=open&limit=2')).items).toEqual([child, open[0]]);
    expect((await setup.api.read('/task?status=held&limit=1')).items).toMatchObject([{ id: first.id }]);

    const depth = setup.hasBroker
      ? { messages: 5, consumers: 0, unsent: 0 }
      : { messages: null, consumers: null, unsent: 4 };
    await eventually(async () =>
      expect((await setup.api.read('/overview')).queues).toContainEqual({ name: queueName, overdue: 0, ...depth }),
    );
  });
}
