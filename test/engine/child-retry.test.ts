import { defineTask, plan } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { claimOnce, enter, given, item, steps, undoable, work } from './given.ts';

const child = (name, plan, more = {}) => ({ name, plan, input: {}, ...more });
const payment = steps(work('charge', claimOnce), work('receipt'));

function failAtReceipt(run) {
  run.claim('charge');
  run.complete('charge');
  run.kill('receipt');
  run.sent();
  return run;
}

describe('retrying a parent', () => {
  test.each([
    ['child', steps(child('pay', payment))],
    ['grandchild', steps(child('order', steps(child('pay', payment))))],
    ['child under a limit', steps(child('pay', payment, { concurrency: { max: 1 } }))],
    ['element of a list', steps(child('pay', payment, { forEach: '${[1]}' }))],
  ])('resumes its failed %s, however often that fails', (_kind, definition) => {
    const run = failAtReceipt(given(definition));
    const childIds = run.children.map(({ id }) => id);
    expect([run.status, run.retry(), run.sent()]).toEqual(['S0 failed', undefined, ['receipt']]);
    run.kill('receipt');
    expect([run.status, run.retry(), run.sent()]).toEqual(['S0 failed', undefined, ['receipt']]);
    run.complete('receipt');
    expect([run.status, run.children.map(({ id }) => id)]).toEqual(['END completed', childIds]);
  });

  test('resumes a child that was cancelled because a task beside it failed, with all that it had to leave', () => {
    const mailing = steps(work('charge'), [work('mail', { detached: true })], work('receipt'));
    const run = given(steps([child('pay', mailing), work('ship')]));
    run.complete('charge');
    run.kill('ship');
    run.sent();
    expect([run.children[0].phase, run.retry(), run.sent().sort()]).toEqual([
      'cancelled',
      undefined,
      ['mail', 'receipt', 'ship'],
    ]);
  });

  test('resumes a child that had timed out', () => {
    const run = given(steps(child('pay', steps(work('charge'), work('receipt')), { timeout: '1m' })));
    run.complete('charge');
    run.wait('1m');
    run.sent();
    expect([run.status, run.retry(), run.sent()]).toEqual(['S0 failed', undefined, ['receipt']]);
  });

  test('needs `rerun` for a claimed task of the child', () => {
    const run = given(steps(child('pay', payment)));
    run.claim('charge');
    run.kill('charge');
    run.sent();
    expect([run.retry(), run.sent()]).toEqual(['WRONG_PHASE', []]);
    expect([run.retry(true), run.sent(), run.children.length]).toEqual([undefined, ['charge'], 1]);
  });

  test('starts a new child in place of one that has undone all its work', () => {
    const run = given(steps(child('pay', steps(undoable('charge'), work('receipt')))));
    run.complete('charge');
    run.kill('receipt');
    run.complete('un-charge');
    run.sent();
    expect([run.retry(), run.sent(), run.children.length]).toEqual([undefined, ['charge'], 2]);
  });

  const ending = (definition) => ({
    items: [...definition.items, item('S1', 'NO', 'failed')],
    states: { NO: { end: 'failed' } },
  });
  test.each([
    ['undid only some of its work', steps(work('charge'), [undoable('hold'), work('receipt')])],
    ['ended in a failed state', ending(steps(work('charge'), work('receipt')))],
    [
      'committed some of its work',
      {
        items: steps(undoable('charge'), [undoable('hold'), work('receipt')]).items.map((each) => ({
          ...each,
          commit: true,
        })),
      },
    ],
    ['had a child of its own do work', ending(steps(child('inner', steps(work('charge'))), work('receipt')))],
  ])('needs `rerun` to replace a child that %s', (_what, definition) => {
    const run = given(steps(child('pay', definition)));
    run.complete('charge');
    run.kill('receipt');
    if (run.sent().includes('un-hold')) run.complete('un-hold');
    expect([run.status, run.retry(), run.sent()]).toEqual(['S0 failed', 'WRONG_PHASE', []]);
    expect([run.retry(true), run.sent()]).toEqual([undefined, ['charge']]);
  });

  test('needs `rerun` to replace a child that has been purged', () => {
    const run = failAtReceipt(given(steps(child('pay', payment))));
    run.service.store.pipelines.delete(run.children[0].id);
    run.retry();
    expect([run.sent(), run.status, run.pipeline.error.message]).toEqual([
      [],
      'S0 failed',
      expect.stringContaining('"rerun"'),
    ]);
    expect([run.retry(), run.retry(true), run.sent()]).toEqual(['WRONG_PHASE', undefined, ['charge']]);
  });

  test('starts a child whose plan was missing', () => {
    const run = given(steps(child('pay', 'payment')));
    run.service.plans.register('payment', payment);
    expect([run.status, run.retry(), run.sent()]).toEqual(['S0 failed', undefined, ['charge']]);
  });

  test("resumes a branch of the builder's `parallel`", async () => {
    const calls = [];
    const step = (name) => defineTask({ queue: 'q', address: name });
    const order = plan('order').parallel('both', {
      pay: (flow) => flow.step('charge', step('charge'), () => 1).step('receipt', step('receipt'), () => 1),
    });
    const handlers = ['charge', 'receipt'].map((name) => step(name).handle(() => calls.push(name)));
    const kit = createTestKit({ plans: [order], handlers }).fail('receipt', { times: 1, retryable: false });
    const run = await (await kit.start(order, {})).retry();
    expect([run.phase, calls]).toEqual(['completed', ['charge', 'receipt']]);
  });
});

describe('a child keeps its place until it has undone its work', () => {
  const job = steps(undoable('lock'), work('work'));
  const limited = (more = {}) => child('job', 'job', { concurrency: { max: 1 }, ...more });

  test.each([
    ['is cancelled', {}, (run) => run.cancel()],
    ['times out', { timeout: '1m' }, (run) => run.wait('1m')],
  ])('when it %s', (_how, more, stop) => {
    const run = given(steps(limited(more)), {}, { plans: { job } });
    run.complete('lock');
    run.service.init({ name: 'main' });
    run.sent();
    stop(run);
    expect(run.sent()).toEqual(['un-lock']);
    run.complete('un-lock');
    expect(run.sent()).toEqual(['lock']);
  });

  test('under `maxParallel` too', () => {
    const each = child('job', job, { forEach: '${[1, 2]}', maxParallel: 1, timeout: '1m', optional: true });
    const run = given(steps(each));
    run.complete('lock');
    run.sent();
    run.wait('1m');
    expect(run.sent()).toEqual(['un-lock']);
    run.complete('un-lock');
    expect(run.sent()).toEqual(['lock']);
  });

  test('and one that had completed waits for a place before it is undone', () => {
    const run = given(steps(limited(), work('after')), {}, { plans: { job } });
    run.complete('lock');
    run.complete('work');
    run.service.init({ name: 'main' });
    run.sent();
    run.cancel();
    run.complete('lock');
    expect(run.sent()).toEqual(['work']);
    run.complete('work');
    expect(run.sent().sort()).toEqual(['after', 'un-lock']);
  });
});

test('a failed child whose detached child still runs is replaced only with `rerun`', () => {
  const shipping = { plan: 'shipping', detached: true, compensate: work('recall') };
  const order = { items: [enter('A', shipping), item('A', 'NO', 'done')], states: { NO: { end: 'failed' } } };
  const run = given(steps({ plan: 'order' }), {}, { plans: { order, shipping: steps(work('ship')) } });
  expect(run.sent()).toEqual(['ship']);
  expect(run.retry()).toBe('WRONG_PHASE');
  expect(run.sent()).toEqual([]);
  run.retry(true);
  expect(run.sent()).toEqual(['ship']);
});
