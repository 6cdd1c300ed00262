import { enter, given, item, steps, work } from './given.ts';

describe('automatic items', () => {
  test('only a shift takes an item without `on`, and never one with it', () => {
    const run = given([enter('A', work('a')), item('A', 'AUTO', 'done'), item('A', 'MANUAL')]);
    expect(run.shift('AUTO')).toBe('INVALID_TRANSITION');
    run.shift('MANUAL');
    expect([run.status, run.task('a').status]).toEqual(['MANUAL completed', 'abandoned']);
    expect(run.complete('a', 1)).toBe('STALE_TASK');
    expect(run.pipeline.results).toEqual({});
  });

  test.each([
    [20, 'BIG'],
    [7, 'MEDIUM'],
    [1, 'SMALL'],
  ])('the first guard that holds wins: %d is %s', (n, state) => {
    const route = (to, when?) => item('INIT', to, 'done', { when });
    const items = [route('BIG', 'params.n > 9'), route('MEDIUM', 'params.n > 5'), route('SMALL')];
    expect(given(items, { n }).pipeline.state).toBe(state);
  });

  test('`fromState` may be a list', () => {
    const run = given([enter('A'), item('A', 'B'), item(['A', 'B'], 'OFF', { signal: 'stop' })]);
    run.shift('B');
    run.signal('stop');
    expect(run.status).toBe('OFF completed');
  });

  test('on entering a state, signals come first, then done, then timers', () => {
    const exits = [
      item('B', 'TIMER', { after: '0s' }),
      item('B', 'DONE', 'done'),
      item('B', 'SIGNAL', { signal: 's' }),
    ];
    const ends = [true, false].map((signalled) => {
      const run = given([item('INIT', 'B'), ...exits]);
      if (signalled) run.signal('s');
      run.shift('B');
      return run.pipeline.state;
    });
    expect(ends).toEqual(['SIGNAL', 'DONE']);
  });

  test('set and assign read the data from before the item, and its actions read it after', () => {
    const run = given([
      item('INIT', 'A', 'done', { assign: { n: 1 } }),
      item('A', 'B', 'done', {
        set: { was: '${results.n}' },
        assign: { n: '${results.n + 1}', old: '${results.n}', visitsB: '${visits.B}' },
        itemActions: [work('a', { input: ['${params.was}', '${results.n}', '${visits.B}'] })],
      }),
    ]);
    expect(run.pipeline.results).toEqual({ n: 2, old: 1, visitsB: 0 });
    expect(run.message('a').input).toEqual([1, 2, 1]);
    expect(run.message('a')).not.toHaveProperty('params');
  });

  test('an automatic item needs its permission from the initiator, whom a child inherits', () => {
    const guarded = { items: [item('INIT', 'A', 'done', { requires: 'pay' })] };
    const start = (...permissions) => given(steps({ plan: guarded }), {}, { actor: { name: 'u', permissions } });
    expect(start('pay').status).toBe('END completed');
    expect(start('read').pipeline).toMatchObject({ phase: 'failed', error: { category: 'forbidden' } });
  });
});

describe('a shift request', () => {
  const schema = (key) => ({ type: 'object', required: [key] });
  const rules = { params: schema('by'), form: schema('note'), requires: 'approve', when: 'params.by.size() > 1' };
  const good = { params: { by: 'ann' }, result: { note: 'ok' } };

  test.each([
    ['INVALID_PARAMS', { ...good, params: {} }, ['approve']],
    ['INVALID_PARAMS', { ...good, result: {} }, ['approve']],
    ['FORBIDDEN', good, ['pipeline:write']],
    ['INVALID_TRANSITION', { ...good, params: { by: 'x' } }, ['approve']],
    ['EXPRESSION_FAILED', { ...good, params: { by: 1 } }, ['approve']],
  ])('is refused with %s, and changes nothing', (code, fields, permissions) => {
    const run = given([item('INIT', 'OK', undefined, rules)]);
    const before = run.pipeline;
    expect(run.shift('OK', fields, { name: 'u', permissions })).toBe(code);
    expect(run.pipeline).toBe(before);
    run.shift('OK', good);
    expect(run.pipeline.results).toEqual({ OK: { note: 'ok' } });
  });
});

describe('a pipeline is stuck', () => {
  test('by a failing expression, which it names, and keeps the report', () => {
    const run = given([enter('A', work('a')), item('A', 'B', 'done', { set: { x: '${results.a.id}' } })]);
    expect(run.complete('a', {})).toBeUndefined();
    expect([run.status, run.pipeline.results]).toEqual(['A stuck', { a: {} }]);
    expect(run.pipeline.problem.message).toContain('results.a.id');
  });

  test('by a `set` that would change a param', () => {
    const { pipeline } = given([item('INIT', 'A', 'done', { set: { x: 2 } })], { x: 1 });
    expect(pipeline).toMatchObject({ phase: 'stuck', params: { x: 1 }, problem: { code: 'PARAM_CONFLICT' } });
  });

  test('when done matches no guard, unless there is another way out', () => {
    const never = item('INIT', 'A', 'done', { when: 'false' });
    expect(given([never]).status).toBe('INIT stuck');
    for (const on of [undefined, { after: '1h' }, { signal: 's' }]) {
      expect(given([never, item('INIT', 'B', on)]).status).toBe('INIT running');
    }
  });

  test('when a signal could only feed a `done` that has been answered', () => {
    const stay = (on) => item('INIT', undefined, on);
    expect(given([stay('done'), item('INIT', 'A', 'done'), stay({ signal: 's' })]).status).toBe('INIT stuck');
  });

  test('after 100 automatic items with no wait, but not by a longer loop that waits', () => {
    const loop = (action) => [enter('A', action), item('A', 'A', 'done', { itemActions: [action] })];
    expect(given(loop(work('a', { detached: true }))).pipeline).toMatchObject({ phase: 'stuck', sequence: 100 });
    const run = given(loop(work('a')));
    for (let round = 0; round < 150; round++) run.complete('a');
    expect(run.pipeline).toMatchObject({ phase: 'running', sequence: 151 });
  });
});

describe('timers', () => {
  const reminder = (after, more = {}) => item('INIT', undefined, { after }, { itemActions: [work('nudge')], ...more });

  test.each([[{ after: '${params.wait}' }], [{ after: 'PT1M' }], [{ at: '${params.at}' }]])(
    '%j is never early',
    (on) => {
      const run = given([item('INIT', 'A', on)], { wait: '1m', at: '2030-01-01T01:01:00+01:00' });
      run.wait('59999ms');
      run.signal('other');
      expect(run.status).toBe('INIT running');
      run.wait('1ms');
      expect(run.status).toBe('A completed');
    },
  );

  test('a reminder fires once a visit, and the visit goes on', () => {
    const run = given([reminder('1h'), item('INIT', 'INIT'), item('INIT', 'A')]);
    run.wait('5h');
    expect([run.sent(), run.pipeline.sequence]).toEqual([['nudge'], 0]);
    run.kill('nudge');
    expect(run.status).toBe('INIT running');
    run.shift('INIT');
    run.wait('5h');
    expect(run.sent()).toEqual(['nudge']);
  });

  test('a timer whose guard fails is spent', () => {
    const run = given([
      reminder('1h', { when: "'s' in results" }),
      item('INIT', undefined, { signal: 's' }),
      item('INIT', 'A'),
    ]);
    run.wait('1h');
    run.signal('s');
    run.wait('1d');
    expect(run.sent()).toEqual([]);
  });

  test('after an outage, timers and the deadline take effect in the order that they fell due', () => {
    const after = (deadline) => {
      const run = given({ items: [item('INIT', 'A', { after: '20s' }), reminder('10s')], deadline });
      run.outage('60s');
      return [run.status, run.pipeline.error?.code, run.sent()];
    };
    expect(after('30s')).toEqual(['A completed', undefined, ['nudge']]);
    expect(after('15s')).toEqual(['INIT failed', 'DEADLINE', ['nudge']]);
    expect(after('5s')).toEqual(['INIT failed', 'DEADLINE', []]);
  });
});

describe('signals', () => {
  test('early ones wait in order, and each is used once', () => {
    const run = given([
      item('INIT', 'A'),
      item('A', 'B', { signal: 's' }),
      item('B', 'C', { signal: 's' }, { set: { second: '${results.s}' } }),
      item('C', 'D', { signal: 's' }),
    ]);
    run.signal('s', 1);
    run.signal('s', 2);
    run.shift('A');
    expect([run.status, run.pipeline.params]).toEqual(['C running', { second: 2 }]);
  });

  test('one that matches no guard leaves no result, and waits for a later state', () => {
    const run = given([item('INIT', 'A', { signal: 's' }, { when: 'results.s > 5' }), item('A', 'B', { signal: 's' })]);
    run.signal('s', 1);
    expect([run.status, run.pipeline.results]).toEqual(['INIT running', {}]);
    run.signal('s', 9);
    expect([run.status, run.pipeline.results]).toEqual(['B completed', { s: 1 }]);
    expect(run.signal('s')).toBe('WRONG_PHASE');
  });

  test.each([
    ['6d', 'B completed'],
    ['7d', 'A running'],
  ])('one sent by key is kept for 7 days: after %s, %s', (wait, status) => {
    const run = given([item('INIT', 'A'), item('A', 'B', { signal: 's', key: '${params.id}' })], { id: 7 });
    run.service.signalByKey('7', 's');
    run.service.signalByKey('8', 's');
    run.wait(wait);
    run.shift('A');
    expect(run.status).toBe(status);
  });
});

describe('ends', () => {
  test("a state's output overrides the plan's", () => {
    const plan = {
      items: [item('INIT', 'A'), item('INIT', 'B')],
      output: '${params.n}',
      states: { B: { output: 'b' } },
    };
    const outputs = ['A', 'B'].map((state) => {
      const run = given(plan, { n: 1 });
      run.shift(state);
      return run.pipeline.output;
    });
    expect(outputs).toEqual([1, 'b']);
  });

  test('a failed end has its own error, and its last task is still delivered', () => {
    const states = { NO: { end: 'failed', error: { message: 'No ${params.what}', category: 'invalid' } } };
    const run = given({ items: [enter('NO', work('tell'))], states }, { what: 'stock' });
    expect(run.pipeline).toMatchObject({ phase: 'failed', error: { message: 'No stock', category: 'invalid' } });
    expect(run.complete('tell')).toBeUndefined();
  });

  test("init is refused by the plan's schema", () => {
    expect(() => given({ ...steps(), params: { required: ['id'] } })).toThrow('params.id');
  });
});

test('a computed `after` that is already overdue fires at once', () => {
  const after = '${timestamp(params.due) - now}';
  for (const due of ['2029-12-31T00:00:00Z', '1900-01-01T00:00:00Z']) {
    const run = given([item('INIT', 'WAITING', 'done'), item('WAITING', 'DUE', { after })], { due });
    expect(run.status).toBe('DUE completed');
  }
});

describe("a shift's params and the plan's schema", () => {
  const discount = { type: 'number', maximum: 50 };
  const kind = (name, more) => ({ properties: { kind: { const: name }, discount: more }, additionalProperties: false });
  const strict = { properties: { kind: {}, discount }, required: ['kind'], additionalProperties: false };

  test.each([
    ['properties', strict],
    ['a reference', { $ref: '#/$defs/order', $defs: { order: strict } }],
    ['a pattern', { patternProperties: { '^dis': discount } }],
    ['the branch that earlier params chose', { oneOf: [kind('shop', discount), kind('staff', {})] }],
    ['a schema that would then ask for more', { ...strict, dependentRequired: { discount: ['reason'] } }],
  ])('a param declared by %s must fit, and undeclared ones stay allowed', (_how, params) => {
    const run = given({ params, items: [item('INIT', 'A'), item('A', 'END')] }, { kind: 'shop' });
    expect(run.shift('A', { params: { note: 'x' } })).toBeUndefined();
    expect(run.shift('END', { params: { discount: 90 } })).toBe('INVALID_PARAMS');
    expect(run.shift('END', { params: { discount: 10, other: 1 } })).toBeUndefined();
  });
});
