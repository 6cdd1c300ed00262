import { z } from 'zod';
import { ExactNumber } from '../../src/common/json/exact.ts';
import { plan } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { given, item, steps, work } from './given.ts';

const byKey = (signal, key = '${params.account}') => ({ signal, key });
const kitWith = (...items) => createTestKit({ plans: [{ name: 'main', planDefinition: { items } }] });
const waitFor = (on, more = {}) => [item('INIT', 'WAITING', 'done'), item('WAITING', 'APPROVED', on, more)];
const expiring = [...waitFor(byKey('approve')), item('WAITING', 'EXPIRED', { after: '1h' })];
const start = (kit, params = {}) => kit.start('main', { account: 'A', ...params });

describe('a key that is used again', () => {
  test.each([
    ['6d', '0s', undefined, 'WAITING'],
    ['6d', '6d', undefined, 'WAITING'],
    ['8d', '0s', undefined, 'APPROVED'],
    ['1h', '0s', '1m', 'APPROVED'],
  ])(
    '%s after its pipeline began, a signal that waits %s with the ttl %s leaves the next one %s',
    async (late, wait, ttl, state) => {
      const kit = kitWith(...expiring);
      await start(kit);
      await kit.advance(late);
      await kit.signal('A', 'approve', null, { ttl });
      await kit.advance(wait);
      expect((await start(kit)).state).toBe(state);
    },
  );

  test('a repeated signal does not move the next pipeline, which takes its own', async () => {
    const kit = kitWith(...expiring);
    await start(kit);
    for (const payload of ['first', 'first']) await kit.signal('A', 'approve', payload);
    const next = await start(kit);
    await kit.signal('A', 'approve', 'second');
    expect(next.results).toEqual({ approve: 'second' });
  });

  test.each([
    ['has gone', (run) => run.cancel()],
    ['is still there', () => {}],
  ])('what a listener that %s left unused is not for a later one', async (_state, leave) => {
    const kit = kitWith(...waitFor(byKey('approve'), { when: 'params.isReady' }));
    const first = await start(kit, { isReady: false });
    await kit.signal('A', 'approve');
    await leave(first);
    expect((await start(kit, { isReady: true })).state).toBe('WAITING');
  });

  test('nor is a signal of a step that the listener never reached', async () => {
    const kit = kitWith(...expiring, item('APPROVED', 'SHIPPED', byKey('shipped')));
    await (await start(kit)).cancel();
    await kit.signal('A', 'shipped');
    const next = await start(kit);
    await kit.signal('A', 'approve');
    expect(next.state).toBe('APPROVED');
  });

  test('nor is one for a pipeline that ended before it listened', async () => {
    const kit = kitWith(item('INIT', 'WAITING', { after: '1m' }), ...expiring.slice(1));
    const first = await start(kit);
    await kit.signal('A', 'approve');
    await first.cancel();
    const next = await start(kit);
    await kit.advance('1m');
    expect(next.state).toBe('WAITING');
  });

  test('a child that replaces a failed one gets the signal that came between the two', () => {
    const invoice = { items: expiring, states: { EXPIRED: { end: 'failed' } } };
    const run = given(steps({ plan: 'invoice' }), { account: 'A' }, { plans: { invoice } });
    run.wait('1h');
    run.service.signalByKey('A', 'approve');
    expect([run.status, run.retry(), run.status]).toEqual(['S0 failed', undefined, 'END completed']);
  });

  test('a signal reaches a pipeline that has started and does not listen yet', async () => {
    const kit = kitWith(item('INIT', 'WAITING', { after: '1m' }), ...expiring.slice(1));
    await start(kit);
    await kit.advance('2h');
    const next = await start(kit);
    await kit.signal('A', 'approve');
    await kit.advance('1m');
    expect(next.state).toBe('APPROVED');
  });

  test("all the signals that were sent ahead of a key's first pipeline reach it", async () => {
    const kit = kitWith(
      ...expiring,
      item('APPROVED', 'TWICE', byKey('approve')),
      item('TWICE', 'SHIPPED', byKey('shipped')),
    );
    for (const name of ['shipped', 'approve', 'approve']) await kit.signal('A', name);
    expect((await start(kit)).state).toBe('SHIPPED');
  });

  test('a plan that continues as new gets the signals that came between two of its pipelines', async () => {
    const again = { plan: 'main', detached: true };
    const kit = kitWith(
      ...waitFor(byKey('approve')),
      item('APPROVED', 'NEXT', { after: '1m' }, { itemActions: [again] }),
    );
    await start(kit);
    for (const payload of [1, 2]) await kit.signal('A', 'approve', payload);
    await kit.advance('1m');
    expect(kit.pipelines.map(({ results }) => results.approve)).toEqual([1, 2]);
  });

  test("a branch of the builder's `parallel` started when its pipeline did", async () => {
    const order = plan('order')
      .wait('pause', '1m')
      .parallel('both', { pay: (flow) => flow.signal('paid', { key: 'A' }) });
    const kit = createTestKit({ plans: [order] });
    for (const round of [1, 2]) {
      const run = await kit.start(order, {});
      await kit.signal('A', 'paid', round);
      expect((await run.finish()).results.paid).toBe(round);
    }
  });
});

test.each([
  ['by key', (kit, _run, ttl) => kit.signal('A', 'approve', null, { ttl }), ['WAITING', 'APPROVED', 'WAITING']],
  ['by id', (_kit, run, ttl) => run.signal('approve', null, { ttl }), ['WAITING', 'APPROVED', 'APPROVED']],
])('a signal %s waits for its `ttl`', async (_way, send, expected) => {
  const states = [];
  for (const ttl of ['1d', '30d', undefined]) {
    const kit = kitWith(item('INIT', 'WAITING', { after: '8d' }), item('WAITING', 'APPROVED', byKey('approve')));
    const run = await start(kit);
    await send(kit, run, ttl);
    await kit.advance('8d');
    states.push(run.state);
  }
  expect(states).toEqual(expected);
});

test.each([
  ['by key', 'by key'],
  ['by key', 'by id'],
  ['by id', 'by key'],
])('a rejection %s comes before a later approval %s', async (...ways) => {
  const kit = kitWith(item('INIT', 'WAITING'), expiring[1], item('WAITING', 'REJECTED', byKey('reject')));
  const run = await start(kit);
  for (const [index, name] of ['reject', 'approve'].entries())
    await (ways[index] === 'by id' ? run.signal(name) : kit.signal('A', name));
  expect((await run.shift('WAITING')).state).toBe('REJECTED');
});

describe('a paused listener', () => {
  function pausedBeforeYounger(more = {}) {
    const run = given(waitFor(byKey('approve'), more), { account: 'A', isFirst: true });
    const { id } = run.service.init({ name: 'main' }, { params: { account: 'A', isFirst: false } });
    const act = (op) => run.service.submit({ op, pipelineId: run.id }) ?? run.wait('0s');
    act('pause');
    return { run, act, states: () => [run.pipeline.state, run.service.record(id).pipeline.state] };
  }

  test.each([
    ['by key', ({ service }) => service.signalByKey('A', 'approve', null, '1m')],
    ['by id', ({ service, id }) => service.submit({ op: 'signal', pipelineId: id, name: 'approve', ttl: '1m' })],
  ])('keeps its signal %s from a younger one, and from expiring', (_way, send) => {
    const { run, act, states } = pausedBeforeYounger();
    send(run);
    run.wait('1h');
    act('resume');
    expect(states()).toEqual(['APPROVED', 'WAITING']);
  });

  test('passes on a signal that it does not want, once it is resumed', () => {
    const { run, act, states } = pausedBeforeYounger({ when: '!params.isFirst' });
    run.service.signalByKey('A', 'approve');
    act('resume');
    expect(states()).toEqual(['WAITING', 'APPROVED']);
  });
});

describe('keys go by value', () => {
  test.each([
    ['${params.n}', '4711.0', '4711'],
    ['${params.n}', '4.711e3', '4711'],
    ['inv-${params.n}', '10.50', 'inv-10.5'],
    ['${params.n}', '3544790567247868102', '3544790567247868102'],
  ])('%s of %s is %s', async (template, number, key) => {
    const kit = kitWith(...waitFor(byKey('approve', template)));
    const run = await start(kit, { n: new ExactNumber(number) });
    await kit.signal(key, 'approve');
    expect(run.state).toBe('APPROVED');
  });

  test('under a limit too', async () => {
    const itemActions = [work('a', { concurrency: { key: '${params.n}', max: 1 } })];
    const kit = kitWith(item('INIT', 'A', 'done', { itemActions }), item('A', 'END', 'done'));
    const runs = [await start(kit, { n: 7 }), await start(kit, { n: new ExactNumber('7.0') })];
    expect(runs.map(({ tasks }) => tasks[0].status)).toEqual(['open', 'held']);
  });

  test.each([
    waitFor(byKey('approve', 'inv-${params.n}')),
    [
      item('INIT', 'END', 'done', {
        itemActions: [work('a', { rate: { key: 'shop-${params.n}', max: 1, per: '1s' } })],
      }),
    ],
    [item('INIT', 'END', 'done', { itemActions: [work('do-${params.n}')] })],
  ])('and a null in a key or a name fails its expression (%#)', async (...items) => {
    const run = await start(kitWith(...items), { n: null });
    expect([run.phase, run.error.code]).toEqual(['stuck', 'EXPRESSION_FAILED']);
  });
});

describe('`requires` on a signal', () => {
  const [clerk, boss] = [{ permissions: ['pipeline:write'] }, { permissions: ['approve'] }];
  const guarded = waitFor(byKey('approve'), { requires: 'approve' });

  test('is asked of its sender, and not of whoever started the pipeline', async () => {
    const kit = kitWith(...guarded);
    const [byBoss, byClerk] = [await start(kit), await kit.start('main', { account: 'B' }, clerk)];
    await expect(byBoss.signal('approve', null, clerk)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await kit.signal('A', 'approve', null, clerk);
    await kit.signal('B', 'approve', null, boss);
    expect([byBoss.state, byClerk.state]).toEqual(['WAITING', 'APPROVED']);
  });

  test('also when the signal comes early', async () => {
    const run = await start(kitWith(item('INIT', 'WAITING'), guarded[1]));
    await expect(run.signal('approve', null, clerk)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await run.signal('approve', null, boss);
    expect((await run.shift('WAITING', clerk)).state).toBe('APPROVED');
  });

  test('is not escaped by a later item that asks for nothing', async () => {
    const large = waitFor(byKey('approve'), { requires: 'approve', when: 'results.approve > 100' });
    const kit = kitWith(...large, item('WAITING', 'SMALL', byKey('approve')));
    const run = await start(kit);
    await expect(run.signal('approve', 9000, clerk)).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await kit.signal('A', 'approve', 9000, clerk);
    expect(run.state).toBe('WAITING');
    expect((await run.signal('approve', 5, clerk)).state).toBe('SMALL');
  });
});

test("a signal that does not fit the builder's schema is refused by id, and never used by key", async () => {
  const invoice = plan('invoice').signal('paid', { key: 'A', payload: z.object({ amount: z.number() }) });
  const kit = createTestKit({ plans: [invoice] });
  const run = await kit.start(invoice, {});
  await expect(run.signal('paid', { amount: '5' })).rejects.toMatchObject({
    code: 'INVALID_PARAMS',
    message: expect.stringContaining('payload.amount'),
  });
  await kit.signal('A', 'paid', { amount: '5' });
  await kit.signal('A', 'paid', { amount: 6 });
  expect(run.results).toEqual({ paid: { amount: 6 } });
});

test('a signal that the plan never listens for is refused, with the likely spelling', async () => {
  const run = await start(kitWith(...expiring));
  await expect(run.signal('aprove')).rejects.toMatchObject({
    code: 'INVALID_TRANSITION',
    message: expect.stringContaining('Did you mean "approve"?'),
  });
});

test('a shift gets past thousands of signals that a guard on the time rejects', () => {
  const on = { signal: 'tick', key: 'k' };
  const run = given([item('INIT', 'TICKED', on, { when: 'now < pipeline.createdAt' }), item('INIT', 'CLOSED')]);
  run.service.submitTogether(Array(2500).fill({ op: 'signalByKey', key: 'k', name: 'tick' }));
  expect(run.shift('CLOSED')).toBeUndefined();
  expect(run.status).toBe('CLOSED completed');
});
