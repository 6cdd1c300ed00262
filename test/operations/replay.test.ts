/** REPLAY_RUNS=10000 REPLAY_SEED=7 npm test -- replay */
import fc from 'fast-check';
import { compilePlan } from '../../src/plan/compile.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';
import { replay } from '../../src/rehearsal/replay.ts';
import { enter, given, item, work } from '../engine/given.ts';
import { outlines } from '../engine/simulation/plans.ts';
import { events, simulate } from '../engine/simulation/run.ts';

const RUNS = Number(process.env.REPLAY_RUNS ?? 150);
const SEED = Number(process.env.REPLAY_SEED ?? 6);

function historyOf(service, id) {
  const record = service.record(id);
  return { ...record, tasks: [...record.tasks.values()], readAt: service.now };
}

function verdictOf(service, history, draft, stateMap?) {
  // An inline child's plan is not registered.
  const planById = (id) => (id === history.plan.id ? history.plan : service.plans.find(id));
  const steps = replay(history, { draft, stateMap, planById });
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

function rehearse({ service, id }, plan, stateMap?, history = historyOf(service, id)) {
  const definition = planDefinitionSchema.parse(
    JSON.parse(JSON.stringify(Array.isArray(plan) ? { items: plan } : plan)),
  );
  return verdictOf(service, history, compilePlan('draft', 'main', definition), stateMap);
}

describe('a change', () => {
  const scored = (limit, more = []) => [
    enter('A', work('score')),
    ...more,
    item('A', 'REVIEW', 'done', { when: `results.score > ${limit}` }),
    item('A', 'OK', 'done'),
    item('OTHER', 'OK', { signal: 'stop' }),
    item('REVIEW', 'OK'),
  ];
  const reviewed = () => {
    const run = given(scored(10), { total: 5 });
    run.wait('1h');
    run.signal('stop');
    run.wait('1h');
    run.complete('score', 20);
    run.wait('1h');
    run.shift('OK', { params: { by: 'ann' } });
    return run;
  };

  test('of a guard is caught, with the step and both ways', () => {
    expect(rehearse(reviewed(), scored(15))).toBe('same');
    expect(rehearse(reviewed(), scored(25))).toEqual({
      sequence: 2,
      state: 'A',
      was: { toState: 'REVIEW', cause: 'done' },
      wouldBe: { toState: 'OK', cause: 'done' },
      message:
        'It went to "REVIEW" when its tasks were done. It would have gone to "OK" when its tasks were done, and completed there.',
    });
  });

  test.each([
    [
      'a timer that comes first',
      scored(10, [item('A', 'LATE', { after: '90m' })]),
      { toState: 'LATE', cause: 'timer' },
    ],
    ['a signal that had come', scored(10, [item('A', 'STOPPED', { signal: 'stop' })]), { toState: 'STOPPED' }],
    ['a guard that fails', scored('params.limit'), { toState: null, error: { code: 'EXPRESSION_FAILED' } }],
    ['a deadline', { items: scored(10), deadline: '150m' }, { error: { code: 'DEADLINE' } }],
    ['a schema for init', { items: scored(10), params: { required: ['by'] } }, { error: { code: 'INVALID_PARAMS' } }],
    [
      'a schema for a shift',
      [...scored(10).slice(0, -1), item('REVIEW', 'OK', undefined, { params: { required: ['why'] } })],
      { error: { code: 'INVALID_PARAMS' } },
    ],
    [
      'a shift that is gone',
      [...scored(10).slice(0, -1), item('REVIEW', 'NO')],
      { error: { code: 'INVALID_TRANSITION' } },
    ],
    [
      'an end that fails',
      { items: scored(10), states: { OK: { end: 'failed' } } },
      { toState: 'OK', error: { code: 'OK' } },
    ],
  ])('is caught: %s', (_, plan, wouldBe) => {
    expect(rehearse(reviewed(), plan)).toMatchObject({ wouldBe });
  });

  test('that would have made no difference is not', () => {
    expect(rehearse(reviewed(), scored(10, [item('A', 'LATE', { after: '3h' })]))).toBe('same');
    const renamed = JSON.parse(JSON.stringify(scored(10)).replaceAll('REVIEW', 'CHECK'));
    expect(rehearse(reviewed(), renamed, { REVIEW: 'CHECK' })).toBe('same');
    expect(rehearse(reviewed(), [...scored(10).slice(0, -1), item('REVIEW', 'OK', 'done')])).toBe('same');
  });

  test('of an `assign` reaches the guards that read it', () => {
    const loop = (step) => [
      item('INIT', 'A', 'done', { assign: { n: 0 } }),
      item('A', 'A', 'done', { when: 'results.n < 4', assign: { n: `\${results.n + ${step}}` } }),
      item('A', 'END', 'done'),
    ];
    expect(rehearse(given(loop(1)), loop(2))).toMatchObject({ sequence: 4, wouldBe: { toState: 'END' } });
  });

  test('that handles a failure is seen in a pipeline that failed', () => {
    const run = given(scored(10));
    run.kill('score', 'NO_DATA');
    const handled = (code) => scored(10, [item('A', 'REVIEW', 'failed', { when: `error.code == "${code}"` })]);
    expect(rehearse(run, handled('OTHER'))).toBe('same');
    expect(rehearse(run, handled('NO_DATA'))).toMatchObject({ was: { toState: null }, wouldBe: { toState: 'REVIEW' } });
  });

  test('shows no sensitive value, even where it drops the marking', () => {
    const run = given({ items: scored(10), sensitive: ['token'] }, { token: 'very-secret' });
    const telling = {
      items: [enter('NO')],
      states: { NO: { end: 'failed', error: { message: '${params.token + "!"}' } } },
    };
    expect(JSON.stringify(rehearse(run, telling))).toMatch(/^(?!.*very-secret).*redacted/);
  });

  test('that adds an action takes it as done, and one that removes an action loses its result', () => {
    const [, ...rest] = scored(10);
    expect(rehearse(reviewed(), [enter('A', work('score'), work('audit')), ...rest])).toBe('same');
    expect(rehearse(reviewed(), [enter('A', work('audit')), ...rest])).toMatchObject({
      wouldBe: { toState: null, error: { code: 'EXPRESSION_FAILED' } },
    });
  });

  test('is judged across a migration', () => {
    const run = given(scored(10));
    const renamed = (limit) => JSON.parse(JSON.stringify(scored(limit)).replaceAll('"A"', '"B"'));
    const { id: planId } = run.service.plans.register('main', { items: renamed(10) });
    run.service.submit({ op: 'migrate', pipelineId: run.id, planId, stateMap: { A: 'B' } });
    run.complete('score', 20);
    expect([rehearse(run, renamed(10)), rehearse(run, renamed(25)).sequence]).toEqual(['same', 2]);
  });
});

describe('within one millisecond', () => {
  const race = (join) => ({
    items: [
      enter('A', work('x'), work('y')),
      item('A', 'X', 'done', { when: 'has(results.x)' }),
      item('A', 'Y', 'done'),
    ],
    states: { A: { join } },
  });

  test.each([
    [['x', 'y'], 'same'],
    [['y', 'x'], { was: { toState: 'X' }, wouldBe: { toState: 'Y' } }],
  ])('the first of %s decides a join', (order, verdict) => {
    const run = given(race(2));
    for (const name of order) run.complete(name, 1);
    expect([rehearse(run, race(2)), rehearse(run, race(1))]).toMatchObject(['same', verdict]);
  });

  test.each([
    [[0, 1], 'same'],
    [[1, 0], { wouldBe: { toState: 'OTHER' } }],
  ])('the first of the elements %s decides a partial join', (order, verdict) => {
    const plan = (join) => ({
      items: [
        enter('A', work('x', { forEach: '${[0, 1]}' })),
        item('A', 'FIRST', 'done', { when: 'results.x[0] != null' }),
        item('A', 'OTHER', 'done'),
      ],
      states: { A: { join } },
    });
    const run = given(plan(2));
    for (const index of order) run.complete(run.attempts[index], index);
    expect([rehearse(run, plan(2)), rehearse(run, plan(1))]).toMatchObject(['same', verdict]);
  });

  const guarded = (when?) => [
    enter('A', work('late', { detached: true })),
    item('A', 'B', 'done', { itemActions: [work('x')] }),
    item('B', undefined, { signal: 'note' }, { assign: { noted: '${has(results.late)}' } }),
    item('B', 'YES', 'done', { when }),
    item('B', 'NO', 'done'),
  ];
  const noted = (isLateFirst, when?) => {
    const run = given(guarded(when));
    const inputs = [() => run.complete('late', 1), () => run.signal('note')];
    for (const input of isLateFirst ? inputs : inputs.reverse()) input();
    run.complete('x');
    return run;
  };

  test('a late result keeps its place before or after a signal', () => {
    expect(rehearse(noted(true), guarded('results.noted'))).toBe('same');
    expect(rehearse(noted(false), guarded('results.noted'))).toMatchObject({ wouldBe: { toState: 'NO' } });
  });

  test('what version 0.1.0 recorded is replayed by its times, or else is inconclusive', () => {
    const verdictOnOld = (run, plan) => {
      const history = historyOf(run.service, run.id);
      const strip = ({ arrival, revision, doneInSequence, dead, ...old }) => old;
      for (const rows of ['transactions', 'journal', 'tasks']) history[rows] = history[rows].map(strip);
      history.pipeline = { ...history.pipeline, visit: { ...history.pipeline.visit, arrivals: undefined } };
      return rehearse(run, plan, undefined, history);
    };
    const raced = (gap) => {
      const run = given(race(2));
      run.complete('y', 1);
      run.wait(gap);
      run.complete('x', 1);
      return run;
    };
    expect(verdictOnOld(raced('1ms'), race(2))).toBe('same');
    expect(verdictOnOld(raced('1ms'), race(1))).toMatchObject({ wouldBe: { toState: 'Y' } });
    expect(verdictOnOld(noted(false, '!results.noted'), guarded('!results.noted'))).toBe('inconclusive');
  });
});

describe('a signal that was not used', () => {
  const plan = [
    enter('A', work('x')),
    item('A', 'B', 'done'),
    item('B', 'YES', { signal: 'go' }, { requires: 'approve' }),
    item('C', 'YES', { signal: 'go' }),
  ];

  test.each([
    ['it expired', { ttl: '1s' }, undefined],
    ['its sender lacked a permission', {}, { name: 'bob', permissions: [] }],
  ])('because %s is not used in a replay', (_, fields, sender) => {
    const run = given(plan);
    expect(run.service.submit({ op: 'signal', pipelineId: run.id, name: 'go', ...fields }, sender)).toBeUndefined();
    run.wait('1m');
    run.complete('x');
    expect([run.status, rehearse(run, plan)]).toEqual(['B running', 'same']);
  });
});

test('a signal that was found behind a long backlog comes before the move that waited for it', () => {
  const plan = [
    enter('A', work('x')),
    item('A', 'B', 'done'),
    item('B', 'YES', { signal: 'go', key: 'k' }, { when: 'results.go == 2100' }),
    item('B', 'NO', 'done'),
  ];
  const run = given(plan);
  for (let n = 1; n <= 2100; n++) run.service.signalByKey('k', 'go', n);
  run.service.submit({ op: 'complete', taskId: run.attemptOf('x').id });
  run.outage('1s');
  expect([run.status, rehearse(run, plan)]).toEqual(['YES completed', 'same']);
});

test.each([
  [['byId', 'byKey'], 'FIRST'],
  [['byKey', 'byId'], 'SECOND'],
])('signals that came %s in a pause keep their order', (order, end) => {
  const plan = [
    enter('A'),
    item('A', 'B', { signal: 'paid', key: 'k' }),
    item('B', 'FIRST', { signal: 'go' }),
    item('B', 'SECOND', 'done'),
  ];
  const run = given(plan);
  const send = { byId: () => run.signal('go'), byKey: () => run.service.signalByKey('k', 'paid') };
  run.service.submit({ op: 'pause', pipelineId: run.id });
  for (const how of order) send[how]();
  run.service.submit({ op: 'resume', pipelineId: run.id });
  expect([run.status, rehearse(run, plan)]).toEqual([`${end} completed`, 'same']);
});

test('a pipeline that an outage took past its deadline, and that was retried, gives the same', () => {
  const items = [
    enter('A', work('x')),
    item('A', 'END', 'done'),
    item('A', 'NEVER', { after: '1s' }, { when: 'has(params.never)' }),
    item('A', 'LATE', { after: '1h' }),
  ];
  const run = given({ items, deadline: '1m' });
  run.outage('2h');
  run.retry();
  expect([run.status, rehearse(run, { items, deadline: '1m' })]).toEqual(['LATE completed', 'same']);
});

test("a failure hook's result is there after a retry, also where the ending had to wait for a child", () => {
  const plan = {
    items: [
      item('INIT', 'A', { after: '1s' }, { itemActions: [{ name: 'child', plan: 'child' }] }),
      item('A', 'TOLD', { signal: 'go' }, { when: 'has(results.tell)' }),
      item('A', 'END', 'done'),
    ],
    onFailure: [work('tell')],
    deadline: '1m',
  };
  const run = given(plan, {}, { plans: { child: { items: [enter('BUSY', work('x')), item('BUSY', 'END', 'done')] } } });
  run.outage('2m');
  run.complete('tell', 1);
  run.retry();
  run.signal('go');
  expect([run.status, rehearse(run, plan)]).toEqual(['TOLD completed', 'same']);
});

describe('generated plans and histories', () => {
  const state = fc.constantFrom('A', 'B', 'C');
  const guard = fc.constantFrom(
    undefined,
    undefined,
    'visits.A < 3',
    'results.n < 3',
    'has(results.x) && results.x == 1',
    'has(params.k)',
  );
  const trigger = fc.constantFrom(
    undefined,
    'done',
    'done',
    'failed',
    { after: '1m' },
    { after: '5m' },
    { signal: 'go' },
    { signal: 'paid', key: 'k' },
  );
  const anItem = fc
    .record({
      fromState: state,
      stateName: fc.constantFrom('A', 'B', 'C', 'A', 'B', 'C', 'END', undefined),
      on: trigger,
      when: guard,
      assign: fc.constantFrom(undefined, undefined, { n: '${results.n + 1}' }),
      set: fc.constantFrom(undefined, undefined, undefined, { s: 1 }),
      itemActions: fc.subarray([work('x'), work('y', { optional: true }), work('z', { forEach: '${[1, 2]}' })], {
        maxLength: 2,
      }),
    })
    .filter(({ stateName, on }) => stateName !== undefined || on !== undefined)
    .map((each) => (each.stateName ? each : { ...each, itemActions: [work('remind')] }));
  const first = item('INIT', 'A', 'done', { assign: { n: 0 }, itemActions: [work('x')] });
  const plans = fc.array(anItem, { minLength: 6, maxLength: 14 }).map((items) => [first, ...items]);

  const openTask = (run, pick) => {
    const open = run.attempts.filter((attempt) => run.task(attempt).status === 'open');
    return open[pick % open.length];
  };
  const act = (run, op, fields = {}) => run.service.submit({ op, pipelineId: run.id, ...fields });
  const stateFor = (pick) => 'ABC'[pick % 3];
  const EVENTS = {
    complete: (run, pick) => openTask(run, pick) && run.complete(openTask(run, pick), pick % 2),
    kill: (run, pick) => openTask(run, pick) && run.kill(openTask(run, pick)),
    shift: (run, pick) =>
      run.shift(stateFor(pick), { params: pick % 2 ? { k: 1 } : {}, taskId: openTask(run, pick)?.id }),
    signal: (run, pick) => run.signal('go', pick),
    wait: (run) => run.wait('2m'),
    force: (run, pick) => act(run, 'force', { toState: stateFor(pick) }),
    keyed: (run) => run.service.signalByKey('k', 'paid'),
    outage: (run) => run.outage('6m'),
    pause: (run) => act(run, run.pipeline.phase === 'paused' ? 'resume' : 'pause'),
    retry: (run) => act(run, 'retry'),
  };
  const scripts = (names) =>
    fc.array(fc.tuple(fc.constantFrom('complete', 'complete', ...names), fc.nat(5)), { minLength: 10, maxLength: 30 });
  function play(plan, script) {
    const run = given(plan);
    for (const [name, pick] of script) {
      run.wait('7ms');
      EVENTS[name](run, pick);
    }
    run.wait('7ms');
    return run;
  }

  test('an unchanged plan gives the same', () => {
    const isSame = (plan, script) => expect(rehearse(play(plan, script), plan)).toBe('same');
    fc.assert(fc.property(plans, scripts(Object.keys(EVENTS)), isSame), { seed: SEED, numRuns: RUNS });
  });

  test('a changed target diverges at the step where a real run of the changed plan does', () => {
    const samples = fc.sample(fc.tuple(plans, scripts(['kill', 'signal', 'wait', 'force']), fc.nat()), {
      seed: SEED,
      numRuns: RUNS,
    });
    const path = (run) => run.service.record(run.id).transactions.map(({ toState }) => toState);
    const forces = (run, before) => {
      const { journal } = run.service.record(run.id);
      const made = journal.filter(({ kind, sequence }) => kind === 'force' && sequence < before - 1);
      return made.map(({ sequence, createdAt }) => [sequence, createdAt]).join();
    };
    let caught = 0;
    for (const [plan, script, pick] of samples) {
      const changed = plan.map((each, index) =>
        index === 1 + (pick % (plan.length - 1)) && each.stateName ? { ...each, stateName: 'ELSEWHERE' } : each,
      );
      const run = play(plan, script);
      const verdict = rehearse(run, changed);
      if (path(run).includes('END')) continue;
      const changedRun = play(changed, script);
      const step = path(changedRun).indexOf('ELSEWHERE') + 1;
      // Whether a force is refused, and what it skips, depends on the items that enter its state. So the two runs may
      // part before the changed item is reached, on an act that the history does not have.
      if (forces(changedRun, step || Infinity) !== forces(run, step || Infinity)) continue;
      expect(verdict.wouldBe?.toState === 'ELSEWHERE' ? verdict.sequence : 0).toBe(step);
      if (step > 0) caught += 1;
    }
    expect(caught).toBeGreaterThan(RUNS / 20);
  });
});

test("every history of the engine's simulation, running or ended, gives the same on its own plan", () => {
  let count = 0;
  function assertSame(service, id) {
    const history = historyOf(service, id);
    expect(verdictOf(service, history, history.plan)).toBe('same');
  }
  /** The simulation itself has no migrations, and no signals that expire. */
  function afterEvent(service, n?: number) {
    const ids = [...service.store.pipelines.keys()];
    if (n === undefined) {
      for (const id of ids) assertSame(service, id);
      return;
    }
    const pipelineId = ids[n % ids.length];
    const { plan } = service.record(pipelineId);
    if (n % 11 === 0 && service.plans.find(plan.id)) {
      const { id: planId } = service.plans.register(plan.name, { ...plan.definition, description: `${count++}` });
      service.submit({ op: 'migrate', pipelineId, planId });
    }
    if (n % 13 === 0) service.submit({ op: 'signal', pipelineId, name: 'go', payload: `${count++}`, ttl: '4s' });
    if (n % 7 === 0) assertSame(service, pipelineId);
  }
  const run = (outlines, events) => void simulate(outlines, events, undefined, undefined, afterEvent);
  fc.assert(fc.property(outlines, events, run), { seed: SEED, numRuns: RUNS, includeErrorInReport: true });
});
