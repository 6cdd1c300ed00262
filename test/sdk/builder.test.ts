import { z } from 'zod';
import {
  at,
  defineTask,
  eq,
  gt,
  lt,
  orElse,
  PlanError,
  plan,
  planNamed,
  plus,
  size,
} from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { orderPlan } from './order-plan.ts';

const task = (address, more = {}) => defineTask({ queue: 'work', address, ...more });
const [echo, undo, double] = [task('echo'), task('undo'), task('double', { queue: 'math' })];
const handlers = [echo.handle((input) => input), undo.handle(() => 'undone'), double.handle((n) => n * 2)];
const nothing = () => null;

function kitFor(...plans) {
  const kit = createTestKit({ plans, handlers });
  expect(kit.warnings).toEqual([]);
  return kit;
}
const run = (built, params = {}) => kitFor(built).run(built, params);
const inputs = ({ calls }) => calls.map(({ name, input }) => [name, input]);

test('the order plan is JSON that a person would write', () => {
  const { params, ...definition } = orderPlan().definition;
  expect(params.required).toEqual(['line', 'total', 'paymentToken']);
  const stock = { queueName: 'stock', input: '${params.line}' };
  const input = { amount: '${params.total}', token: '${params.paymentToken}' };
  const charge = { name: 'charge', queueName: 'pay', addressName: 'capture', idempotent: false, timeout: '30s', input };
  expect(definition).toEqual({
    items: [
      {
        fromState: 'INIT',
        stateName: 'HOLD',
        on: 'done',
        itemActions: [
          { name: 'hold', addressName: 'reserve', ...stock, compensate: { addressName: 'release', ...stock } },
        ],
      },
      { fromState: 'HOLD', stateName: 'CHECK_TOTAL', on: 'done' },
      {
        fromState: 'CHECK_TOTAL',
        stateName: 'REVIEW',
        on: 'done',
        when: 'params.total > 1000',
        assign: { APPROVED: {} },
      },
      { fromState: 'CHECK_TOTAL', stateName: 'CHARGE', on: 'done', itemActions: [charge] },
      { fromState: 'REVIEW', stateName: 'APPROVED', requires: 'orders:approve' },
      { fromState: 'REVIEW', stateName: 'EXPIRED', on: { after: '2d' }, assign: { review: null } },
      {
        fromState: 'APPROVED',
        stateName: 'CHARGE',
        on: 'done',
        assign: { review: '${results.APPROVED}' },
        itemActions: [charge],
      },
      { fromState: 'CHARGE', stateName: 'PLACED', on: 'done' },
      {
        fromState: 'PLACED',
        stateName: 'EMIT_ORDER_PLACED',
        on: 'done',
        set: { receiptId: '${results.charge.id}' },
        itemActions: [{ emit: 'order.placed' }],
      },
      { fromState: 'EMIT_ORDER_PLACED', stateName: 'COMPLETED', on: 'done' },
    ],
    states: { EXPIRED: { end: 'failed', error: { code: 'EXPIRED', message: expect.any(String) } } },
    output: { receiptId: '${results.charge.id}' },
    sensitive: ['paymentToken'],
  });
  kitFor(orderPlan());
});

test('a step added in the middle renames no state, and changes no other builder', async () => {
  const beginning = plan('p').step('holdStock', echo, nothing);
  const ending = (flow) => flow.human('sign off').step('ship-it', echo, nothing);
  const statesOf = (built) => built.definition.items.map((item) => item.stateName);
  const longer = statesOf(ending(beginning.wait('größe2', '1s')));
  const shorter = statesOf(ending(beginning));
  expect(shorter).toEqual(['HOLD_STOCK', 'SIGN_OFF', 'SIGN_OFF_DONE', 'SHIP_IT', 'COMPLETED']);
  expect(longer).toEqual(shorter.toSpliced(1, 0, 'GRÖSSE2'));
});

test('compensation sees its own result, an optional step may die, and the hook hears the error', async () => {
  const built = plan('p')
    .step('book', echo, () => ({ id: 7 }))
    .compensate(undo, ({ results }) => orElse(results.book.id, 0))
    .step('extra', echo, nothing)
    .optional()
    .onFailure(echo, ({ error, results }) => [error.message, orElse(results.extra, 'none')])
    .step('pay', echo, nothing);
  const ran = await kitFor(built).fail('extra').fail('pay', { message: 'declined' }).run(built, {});
  expect(ran.phase).toBe('failed');
  expect(inputs(ran)).toEqual([
    ['book', { id: 7 }],
    ['undo', 7],
    ['onFailure1', ['declined', 'none']],
  ]);
});

test('a recovered step goes on with its error', async () => {
  const built = plan('p')
    .step('try', echo, () => 1)
    .recover((flow) => flow.step('plan b', echo, ({ results }) => results.tryError.message))
    .output(({ results }) => [results.try, orElse(results['plan b'], 'unused')]);
  expect((await run(built)).output).toEqual([1, 'unused']);
  expect((await kitFor(built).fail('try', { message: 'no' }).run(built, {})).output).toEqual([null, 'no']);
});

test('a switch takes its first case that holds, an empty one too', async () => {
  const built = plan('p')
    .switch('size')
    .case(
      ({ params }) => gt(params.n, 100),
      (flow) => flow,
    )
    .case(
      ({ params }) => gt(params.n, 10),
      (flow) => flow.end('early', ({ params }) => params.n),
    )
    .case(
      ({ params }) => gt(params.n, 1),
      (flow) => flow.fail('refused', ({ params }) => ({ category: 'invalid', details: params })),
    )
    .otherwise((flow) => flow.step('small', echo, nothing))
    .output(() => 'last');
  const runs = await Promise.all([101, 11, 2, 0].map((n) => run(built, { n })));
  expect(runs.map(({ path, output }) => [path.join(' '), output])).toEqual([
    ['SIZE COMPLETED', 'last'],
    ['SIZE EARLY', 11],
    ['SIZE REFUSED', null],
    ['SIZE SMALL COMPLETED', 'last'],
  ]);
  expect(runs[2].error).toMatchObject({ code: 'REFUSED', category: 'invalid', details: { n: 2 } });
});

test('a loop counts its rounds and carries a value', async () => {
  const built = plan('p')
    .assign('zero', () => ({ sum: 0 }))
    .doWhile(
      'round',
      (body) =>
        body
          .step('twice', double, ({ params, results }) => at(params.list, results.round))
          .assign('add', ({ results }) => ({ sum: plus(results.sum, results.twice) })),
      ({ params, results }) => lt(results.round, size(params.list)),
    )
    .output(({ results }) => results.sum);
  expect((await run(built, { list: [1, 2, 3] })).output).toBe(12);
});

test('single parallel steps share a state; longer branches read the outside, and are undone with it', async () => {
  const both = plan('p')
    .step('base', double, () => 1)
    .parallel('both', {
      short: (flow) => flow.step('a', double, ({ results }) => results.base),
      long: (flow) =>
        flow
          .step('b', double, ({ params, results }) => plus(params.n, results.base))
          .compensate(undo, ({ results }) => results.b)
          .step('c', echo, ({ results, pipeline }) => [results.b, pipeline.id]),
    });
  const ran = await run(
    both.output(({ results }) => [results.a, results.c]),
    { n: 3 },
  );
  expect(ran.output).toEqual([4, [10, ran.id]]);
  expect([ran.path, ran.children.length]).toEqual([['BASE', 'BOTH', 'COMPLETED'], 1]);
  expect(inputs(await run(both.fail('regret'), { n: 3 })).at(-1)).toEqual(['undo', 10]);
});

test('forEach runs a task or a plan for each element, in order', async () => {
  const quadruple = plan('quadruple')
    .step('once', double, ({ params }) => params.n)
    .step('again', double, ({ results }) => results.once)
    .output(({ results }) => results.again);
  const built = plan('p')
    .forEach(
      'sums',
      ({ params }) => params.list,
      echo,
      ({ item, index }) => plus(item, index),
      { maxParallel: 1 },
    )
    .forEach(
      'large',
      ({ results }) => results.sums,
      quadruple,
      ({ item }) => ({ n: item }),
    )
    .output(({ results }) => results.large);
  expect((await run(built, { list: [10, 20] })).output).toEqual([40, 84]);
  expect((await run(built, { list: [] })).output).toEqual([]);
});

test('a dynamic step runs only the tasks that it lists', async () => {
  const built = plan('p')
    .dynamic(
      'pick',
      { same: echo, twice: double },
      ({ params }) => params.mode,
      () => 4,
    )
    .output(({ results }) => results.pick);
  expect((await run(built, { mode: 'same' })).output).toBe(4);
  expect((await run(built, { mode: 'twice' })).output).toBe(8);
  expect(await run(built, { mode: 'undo' })).toMatchObject({ phase: 'stuck', calls: [] });
});

test('a child known by name, an inline handler and a detached task', async () => {
  const greet = plan('greet')
    .run(
      'shout',
      ({ params }) => params.name,
      (name, { attempt }) => `${name.toUpperCase()}${attempt}`,
    )
    .output(({ results }) => results.shout);
  const built = plan('p')
    .send('audit', task('record', { queue: 'unserved' }), nothing)
    .child('hello', planNamed('greet', 1), () => ({ name: 'ada' }))
    .output(({ results }) => results.hello);
  const ran = await kitFor(built, greet).run(built, {});
  expect([ran.output, ran.tasks[0].status]).toEqual(['ADA1', 'open']);
});

test('waits last as long as the data says', async () => {
  const built = plan('p')
    .wait('pause', ({ params }) => params.pause)
    .waitUntil('morning', new Date('2030-01-05T09:00Z'));
  const { transactions } = await run(built, { pause: '36h' });
  expect(transactions.map(({ createdAt }) => createdAt.slice(5, 13))).toEqual(['01-01T00', '01-02T12', '01-05T09']);
});

test('a signal comes by key or by id, or times out as null', async () => {
  const built = plan('p')
    .signal('paid', { key: ({ params }) => params.id })
    .signal('second', { signal: 'ping' })
    .orAfter('1h')
    .output(({ results }) => [results.paid, results.second]);
  const kit = kitFor(built);
  await kit.signal('7', 'paid', 'early');
  expect((await (await kit.start(built, { id: 7 })).signal('ping', 1)).output).toEqual(['early', 1]);
  const late = await kit.start(built, { id: 8 });
  await kit.signal('8', 'paid', 'late');
  expect((await late.finish()).output).toEqual(['late', null]);
});

test("a human task checks its form, and never reuses an earlier round's answer", async () => {
  const built = plan('p').doWhile(
    'rounds',
    (body) => body.human('review', { form: z.object({ again: z.boolean().optional() }) }),
    ({ results }) => orElse(results.review.again, false),
  );
  const ran = await kitFor(built).start(built, {});
  await expect(ran.shift('REVIEW_DONE', { result: { again: 1 } })).rejects.toMatchObject({ code: 'INVALID_PARAMS' });
  expect((await ran.shift('REVIEW_DONE', { result: { again: true } })).state).toBe('REVIEW');
  expect((await ran.shift('REVIEW_DONE')).phase).toBe('completed');
});

test('raw items are taken as they are, between built steps', async () => {
  const built = plan('p')
    .step('first', double, () => 1)
    .raw('own', ({ entry, exit }) => [{ fromState: entry, stateName: exit, assign: { more: '${results.first + 1}' } }])
    .output(({ results }) => results.more);
  expect((await (await kitFor(built).start(built, {})).shift('OWN_DONE')).output).toBe(3);
});

test("a step's options replace its task's, and a limit's key may be computed", () => {
  const slow = task('slow', { timeout: '1m', retry: { maxAttempts: 9 } });
  const options = {
    timeout: '5s',
    concurrency: { key: ({ params }) => params.user, max: 1 },
    rate: { key: '${x}', max: 1, per: '1s' },
  };
  expect(plan('p').step('s', slow, nothing, options).definition.items[0].itemActions[0]).toMatchObject({
    timeout: '5s',
    retry: { maxAttempts: 9 },
    concurrency: { key: '${params.user}', max: 1 },
    rate: { key: '$${x}' },
  });
});

const start = plan('p').step('first', echo, nothing);
const long = (more) => start.parallel('both', { long: (flow) => more(flow.wait('pause', '1s')) });
test.each(
  [
    [start.wait('first', '1s'), 'step "first": Another step has this name'],
    [start.wait('First', '1s'), 'The state "FIRST" is taken'],
    [start.wait('init', '1s'), 'The state "INIT" is taken'],
    [start.wait('completed', '1s'), 'The state "COMPLETED" is taken'],
    [start.wait('…', '1s'), 'needs a letter or a digit'],
    [start.step('s', undefined, nothing), 'needs a task from defineTask()'],
    [start.step('s', echo, () => {}), 'returned nothing'],
    [start.step('s', echo, ({ results }) => results.frist), 'Did you mean "first"?'],
    [start.step('s', echo, ({ params }) => `Dear ${params.name}`), 'params.name has no value until a pipeline runs'],
    [start.step('s', echo, ({ params }) => params.n + 1), 'plus()'],
    [start.step('s', echo, ({ params }) => ({ ...params })), 'cannot be spread'],
    [start.step('s', echo, ({ params }) => [...params.list]), 'cannot be looped over'],
    [start.step('s', echo, ({ results }) => results), 'as a whole'],
    [start.step('s', echo, () => ({ n: Number.NaN })), 'cannot hold NaN'],
    [start.step('s', echo, () => new Map()), 'cannot hold a Map'],
    [start.step('s', echo, async () => 1), 'cannot hold a Promise'],
    [
      start.when(
        'w',
        ({ params }) => params.kind === 'a',
        (flow) => flow,
      ),
      'must return a reference',
    ],
    [
      start.when(
        'w',
        ({ params }) => eq(params.n, 1),
        (flow) => flow.output(nothing),
      ),
      'In a branch, use .end()',
    ],
    [
      start
        .switch('w')
        .otherwise((flow) => flow.fail('no'))
        .wait('later', '1s'),
      'step "later": It can never run',
    ],
    [start.optional().recover((flow) => flow), 'nothing to recover from'],
    [long((flow) => flow.signal('go')), 'needs a `key`'],
    [long((flow) => flow.end('stop')), 'cannot be used in a parallel branch'],
    [long((flow) => flow.assign('change', () => ({ first: 1 }))), 'cannot change "first"'],
    [plan('p', { params: z.object({ at: z.date() }) }), 'must describe JSON'],
  ].map(([built, message]) => [message, built]),
)('a mistake is named: %s', (message, built) => {
  expect(() => built.definition).toThrow(PlanError);
  expect(() => built.definition).toThrow(message);
});
