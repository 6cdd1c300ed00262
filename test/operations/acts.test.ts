import { visitCounts } from '../../src/engine/visits.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';
import { redactorOf } from '../../src/redaction/redactor.ts';
import { claimOnce, enter, given, item, steps, undoable, work } from '../engine/given.ts';

const OPERATOR = { name: 'olga', permissions: ['operate'] };

function operated(plan, params = {}, options = {}) {
  const run = given(plan, params, options);
  const act = (op, fields = {}) => run.service.submit({ op, pipelineId: run.id, ...fields }, OPERATOR)?.code;
  const migrate = (next, stateMap?) => {
    const definition = JSON.parse(JSON.stringify(Array.isArray(next) ? { items: next } : next));
    return act('migrate', {
      planId: run.service.plans.register('main', planDefinitionSchema.parse(definition)).id,
      stateMap,
    });
  };
  const shiftFor = (address, toState, fields = {}) =>
    run.shift(toState, { taskId: run.attemptOf(address).id, ...fields });
  return Object.assign(run, { act, migrate, shiftFor, record: () => run.service.record(run.id) });
}

const byConsumer = [
  enter('A', work('a'), work('b')),
  item('A', 'B', undefined, { itemActions: [work('c')] }),
  item('B', 'END'),
];
const fanOut = (more = {}) => steps(work('each', { forEach: '${params.list}', ...more }));

describe('pause', () => {
  test('keeps a report, and sends nothing until it is resumed', () => {
    const run = operated(steps(work('a'), work('b')));
    run.sent();
    run.act('pause', { reason: 'partner is down' });
    expect([run.complete('a', 1), run.complete('a', 2), run.status, run.sent()]).toEqual([
      undefined,
      undefined,
      'S0 paused',
      [],
    ]);
    run.act('resume');
    expect([run.status, run.sent(), run.pipeline.results]).toEqual(['S1 running', ['b'], { a: 1 }]);
    expect(run.record().journal).toMatchObject([
      { kind: 'pause', actor: 'olga', detail: { reason: 'partner is down' } },
      { kind: 'resume', actor: 'olga' },
    ]);
  });

  test("validates a consumer's shift, keeps it, and knows its repeat", () => {
    const run = operated(byConsumer, { fixed: 1 });
    run.act('pause');
    expect(run.shift('B')).toBe('WRONG_PHASE');
    expect(run.shiftFor('a', 'END')).toBe('INVALID_TRANSITION');
    expect(run.shiftFor('a', 'B', { params: { fixed: 2 } })).toBe('PARAM_CONFLICT');
    expect(run.shiftFor('a', 'B', { params: { added: 1 } })).toBeUndefined();
    expect(run.shiftFor('a', 'B', { params: { added: 1 } })).toBeUndefined();
    expect(run.shiftFor('b', 'B')).toBe('STALE_TASK');
    expect([run.status, run.pipeline.params]).toEqual(['A paused', { fixed: 1 }]);
    run.act('resume');
    expect([run.status, run.sent()]).toEqual(['B running', ['a', 'b', 'c']]);
    expect(run.record().transactions.at(-1)).toMatchObject({
      params: { added: 1 },
      actor: 'anonymous',
      cause: 'shift',
    });
    expect(run.shiftFor('a', 'B')).toBeUndefined();
  });

  test("hides the echo of a kept shift's sensitive param", () => {
    const run = operated({ items: byConsumer, sensitive: ['token'] });
    run.act('pause');
    run.shiftFor('a', 'B', { params: { token: 'very-secret' }, result: 'made very-secret' });
    expect(redactorOf(run.pipeline).results(run.pipeline.results, 'current')).toEqual({ a: 'made [redacted]' });
  });

  test('a kept shift that can no longer be made leaves the pipeline stuck', () => {
    const run = operated([enter('A', work('a'), work('b')), item('A', 'B', undefined, { when: "!('b' in results)" })]);
    run.act('pause');
    run.shiftFor('a', 'B');
    run.complete('b');
    run.act('resume');
    expect([run.status, run.pipeline.problem.code]).toEqual(['A stuck', 'INVALID_TRANSITION']);
  });

  test.each([
    [['report', 'signal'], 'DONE'],
    [['signal', 'report'], 'SIGNALLED'],
    [['report', 'keyed'], 'DONE'],
    [['keyed', 'report'], 'KEYED'],
    [[], 'LATE'],
  ])('resume applies %j in order, and timers last', (order, state) => {
    const run = operated([
      enter('A', work('a')),
      item('A', 'DONE', 'done'),
      item('A', 'SIGNALLED', { signal: 'go' }),
      item('A', 'KEYED', { signal: 'paid', key: 'k' }),
      item('A', 'LATE', { after: '1m' }),
    ]);
    run.act('pause');
    run.wait('1h');
    const send = {
      report: () => run.complete('a'),
      signal: () => run.signal('go'),
      keyed: () => run.service.signalByKey('k', 'paid'),
    };
    for (const what of order) send[what]();
    run.wait('1s');
    expect(run.status).toBe('A paused');
    run.act('resume');
    expect(run.pipeline.state).toBe(state);
  });

  test('holds retries and the deadline, and gives an attempt that ran out its time again', () => {
    const run = operated({ ...steps([work('slow', { timeout: '10s' }), work('flaky')]), deadline: '2h' });
    run.sent();
    run.act('pause');
    run.fail('flaky');
    run.wait('1h');
    expect([run.sent(), run.task('slow').status, run.task('flaky').heldBy]).toEqual([[], 'open', 'pause']);
    run.act('resume');
    expect(run.sent()).toEqual(['flaky']);
    run.wait('12s');
    expect(run.sent()).toEqual(['slow']);
    run.act('pause');
    run.wait('2h');
    expect(run.status).toBe('S0 paused');
    run.act('resume');
    expect(run.pipeline.error.code).toBe('DEADLINE');
  });

  test('holds no place under a limit', () => {
    const plan = steps(work('a', { concurrency: { max: 1 } }));
    const first = operated(plan);
    const second = operated(plan, {}, { service: first.service });
    second.act('pause');
    first.complete('a');
    expect(operated(plan, {}, { service: first.service }).complete('a')).toBeUndefined();
    second.act('resume');
    second.complete('a');
    expect(second.status).toBe('END completed');
  });

  test("a fan-out's reports leave the pipeline's row as small as it was, and maxParallel holds", () => {
    const run = operated(fanOut({ maxParallel: 200 }), { list: Array.from({ length: 500 }, (_, index) => index) });
    run.act('pause');
    const size = JSON.stringify(run.pipeline).length;
    for (const attempt of [...run.attempts]) run.complete(attempt, 'x');
    expect(JSON.stringify(run.pipeline).length - size).toBeLessThan(30);
    expect(run.sent()).toHaveLength(200);
    run.act('resume');
    expect(run.sent()).toHaveLength(200);
  });

  test("keeps a child's end, and a cancel undoes what was reported", () => {
    const run = operated(steps([{ plan: 'child' }, undoable('a')]), {}, { plans: { child: steps(work('inner')) } });
    run.act('pause');
    run.complete('inner');
    run.complete('a');
    expect(run.status).toBe('S0 paused');
    run.cancel();
    run.complete('un-a');
    expect([run.status, run.act('pause'), run.act('resume')]).toEqual(['S0 cancelled', 'WRONG_PHASE', 'WRONG_PHASE']);
  });
});

describe('retry', () => {
  test('revives the dead tasks of a stuck pipeline', () => {
    const run = operated(byConsumer);
    expect(run.act('retry')).toBe('WRONG_PHASE');
    run.kill('a');
    run.kill('b');
    run.sent();
    run.act('retry');
    expect([run.status, run.sent(), run.task('a').attempt]).toEqual(['A running', ['a', 'b'], 2]);
  });

  test('reopens a failed pipeline, with its abandoned tasks and the timers that have not fired', () => {
    const run = operated([
      enter('A', work('a'), work('b'), work('c')),
      item('A', 'END', 'done'),
      item('A', undefined, { after: '1m' }, { itemActions: [work('first')] }),
      item('A', undefined, { after: '1h' }, { itemActions: [work('second')] }),
    ]);
    run.wait('2m');
    run.kill('a');
    run.complete('c', 'late');
    expect(run.status).toBe('A failed');
    run.sent();
    run.act('retry');
    run.wait('1h');
    expect([run.sent(), run.pipeline.error, run.pipeline.endedAt]).toEqual([['a', 'b', 'second'], undefined, null]);
    run.complete('a', 1);
    run.complete('b', 2);
    expect([run.status, run.pipeline.results]).toEqual(['END completed', { a: 1, b: 2, c: 'late' }]);
  });

  test('a reopened fan-out keeps to maxParallel, and to its order', () => {
    const run = operated(fanOut({ maxParallel: 1 }), { list: [0, 1, 2, 3] });
    run.kill('each');
    run.sent();
    run.act('retry');
    for (const index of [0, 1, 2, 3]) {
      expect([run.sent().length, run.message('each').input]).toEqual([1, index]);
      run.complete('each', index);
    }
    expect(run.pipeline.results.each).toEqual([0, 1, 2, 3]);
  });

  test('gives a new deadline, and revives a dead undo', () => {
    const late = operated({ ...steps(work('a')), deadline: '1m' });
    late.wait('1h');
    late.act('retry');
    expect(late.status).toBe('S0 running');

    const undoing = operated(steps(undoable('a'), work('b')));
    undoing.complete('a');
    undoing.kill('b');
    undoing.kill('un-a');
    undoing.act('retry');
    undoing.complete('un-a');
    expect([undoing.status, undoing.act('retry')]).toEqual(['S1 failed', 'WRONG_PHASE']);
  });

  test('refuses a claimed task without rerun, a child, and an end that the plan chose', () => {
    const claimed = operated(steps(work('a', claimOnce)));
    claimed.claim('a');
    claimed.wait('1m');
    expect([claimed.act('retry'), claimed.act('retry', { rerun: true }), claimed.status]).toEqual([
      'WRONG_PHASE',
      undefined,
      'S0 running',
    ]);

    const parent = operated(steps({ plan: 'child' }), {}, { plans: { child: steps(work('inner')) } });
    parent.kill('inner');
    expect(parent.act('retry', { pipelineId: parent.children[0].id })).toBe('WRONG_PHASE');
    parent.act('retry');
    parent.complete('inner');
    expect(parent.status).toBe('END completed');

    expect(operated({ items: [enter('NO')], states: { NO: { end: 'failed' } } }).act('retry')).toBe('WRONG_PHASE');
  });
});

describe('force', () => {
  test('writes a transaction, runs no actions, and makes old reports stale', () => {
    const run = operated(byConsumer);
    run.sent();
    expect(run.act('force', { toState: 'b' })).toBe('INVALID_TRANSITION');
    run.act('force', { toState: 'B', reason: 'checked by phone' });
    expect([run.status, run.sent(), run.shiftFor('a', 'B')]).toEqual(['B running', [], 'STALE_TASK']);
    expect(run.record().transactions.at(-1)).toMatchObject({ cause: 'force', actor: 'olga', toState: 'B' });
    expect(run.record().journal.at(-1).detail.reason).toBe('checked by phone');
  });

  test('needs `skip` to pass over the work of a state that would then count as done', () => {
    const run = operated(steps(work('check'), work('charge')));
    const refusal = run.service.submit({ op: 'force', pipelineId: run.id, toState: 'S1' });
    expect(refusal).toMatchObject({ code: 'INVALID_TRANSITION', details: { skipped: ['charge'] } });
    expect([run.status, run.force('S1', true), run.status]).toEqual(['S0 running', undefined, 'END completed']);
  });

  test('leaves a paused pipeline paused, unless it ends it', () => {
    const run = operated(steps(work('a'), work('b')));
    run.act('pause');
    run.act('force', { toState: 'S1', skip: true });
    expect(run.status).toBe('S1 paused');
    run.act('force', { toState: 'END' });
    expect([run.status, run.act('force', { toState: 'S0' })]).toEqual(['END completed', 'WRONG_PHASE']);
  });
});

describe('migrate', () => {
  test("renames the state, and understands a consumer that was told the old version's names", () => {
    const run = operated(byConsumer);
    const next = [enter('X'), item('X', 'Y', undefined, { itemActions: [work('new')] }), item('Y', 'END')];
    expect(run.migrate(next)).toBe('INVALID_TRANSITION');
    run.migrate(next, { A: 'X', B: 'Y' });
    expect([run.status, run.pipeline.sequence, visitCounts(run.pipeline)]).toEqual(['X running', 1, { INIT: 1, X: 1 }]);
    expect([run.shiftFor('a', 'B'), run.shiftFor('a', 'B'), run.status]).toEqual([undefined, undefined, 'Y running']);
    expect(run.sent().at(-1)).toBe('new');
  });

  test('a state that gains `done` waits for the tasks that are out', () => {
    const run = operated(byConsumer);
    run.complete('a');
    run.migrate([enter('A', work('a')), item('A', 'END', 'done')]);
    expect(run.status).toBe('A running');
    run.complete('b');
    expect(run.status).toBe('END completed');
  });

  test('timers count from the original entry, and one that has fired stays spent', () => {
    const plan = (after) => [
      enter('A'),
      item('A', undefined, { after: '1m' }, { itemActions: [work('remind')] }),
      item('A', 'END', { after }),
    ];
    const run = operated(plan('1d'));
    run.wait('1h');
    run.migrate(plan('2h'));
    run.wait('59m');
    expect([run.status, run.sent()]).toEqual(['A running', ['remind']]);
    run.wait('1m');
    expect(run.status).toBe('END completed');
  });

  test('never ends or fails a pipeline unasked', () => {
    const run = operated(byConsumer);
    run.wait('1h');
    expect(run.migrate({ items: byConsumer, deadline: '1m' })).toBe('INVALID_TRANSITION');
    expect(run.migrate([enter('A')])).toBe('INVALID_TRANSITION');
    expect(run.record().plan.definition.items).toHaveLength(3);
    run.migrate([enter('A')], { A: 'A' });
    expect(run.status).toBe('A completed');
  });

  test('what either version calls sensitive is hidden', () => {
    const run = operated({ items: byConsumer, sensitive: ['old'] }, { old: 'first-secret', new: 'second-secret' });
    run.migrate({ items: byConsumer, sensitive: ['new'] });
    run.shift('B');
    expect(run.message('c').params).toEqual({ old: '[redacted]', new: '[redacted]' });
  });
});

test('an act that expects another state is refused', () => {
  const run = operated(byConsumer);
  expect([run.act('cancel', { expected: { state: 'B' } }), run.status]).toEqual(['WRONG_PHASE', 'A running']);
});

test.each([
  [{ after: '1s' }, { after: 'PT1S' }],
  [{ after: '${params.wait}' }, { after: '${ params.wait }' }],
  [{ at: '2030-01-01T00:00:01Z' }, { at: '2030-01-01T01:00:01+01:00' }],
])('a reminder on %j stays spent when a migration respells it %j, or drops it for a version', (before, after) => {
  const version = (end, ...timers) => [
    item('INIT', 'WAITING', 'done'),
    ...timers.map((on) => item('WAITING', undefined, on, { itemActions: [work('remind')] })),
    item('WAITING', end),
  ];
  const run = operated(version('A', before), { wait: '1s' });
  run.wait('1s');
  expect(run.sent()).toEqual(['remind']);
  for (const next of [version('B', after), version('C'), version('D', before)]) {
    expect([run.migrate(next), run.sent()]).toEqual([undefined, []]);
  }
});

test.each([[[]], [[work('mail')]]])(
  'a migration does not pass off a charge that never ran as done, beside %j',
  (itemActions) => {
    const run = operated([item('INIT', 'RETRY', 'done', { itemActions }), item('RETRY', 'PAID')]);
    const next = [
      item('INIT', 'DUE', 'done'),
      item('DUE', 'RETRY', 'done', { itemActions: [work('charge')] }),
      item('RETRY', 'PAID', 'done'),
    ];
    expect(run.migrate(next)).toBe('INVALID_TRANSITION');
    expect(run.migrate(next, { RETRY: 'DUE' })).toBeUndefined();
    if (itemActions.length > 0) run.complete('mail');
    expect([run.status, run.sent().at(-1)]).toEqual(['RETRY running', 'charge']);
  },
);

test('a migration does not go on without a branch that a step has become', () => {
  const run = operated(steps([work('charge'), work('ship')]));
  const branch = { name: 'pay', plan: steps(work('charge'), work('receipt')) };
  expect(run.migrate(steps([branch, work('ship')]))).toBe('INVALID_TRANSITION');
  expect(run.migrate(steps([work('charge'), work('ship'), work('mail')]))).toBeUndefined();
});
