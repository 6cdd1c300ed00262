import fc from 'fast-check';
import { MAX_AUTOMATIC_ITEMS } from '../../src/common/model/limits.ts';
import { compilePlan } from '../../src/plan/compile.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';
import { replay } from '../../src/rehearsal/replay.ts';
import { enter, given, item, work } from '../engine/given.ts';

const RUNS = Number(process.env.REPLAY_RUNS ?? 300);

function rehearse({ service, id }, plan, stateMap?) {
  const definition = planDefinitionSchema.parse(
    JSON.parse(JSON.stringify(Array.isArray(plan) ? { items: plan } : plan)),
  );
  const trial = {
    draft: compilePlan('draft', 'main', definition),
    stateMap,
    planById: (planId) => service.plans.find(planId),
  };
  const steps = replay({ ...service.record(id), readAt: service.now }, trial);
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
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

  test('is judged across a migration', () => {
    const run = given(scored(10));
    const renamed = (limit) => JSON.parse(JSON.stringify(scored(limit)).replaceAll('"A"', '"B"'));
    const { id: planId } = run.service.plans.register('main', { items: renamed(10) });
    run.service.submit({ op: 'migrate', pipelineId: run.id, planId, stateMap: { A: 'B' } });
    run.complete('score', 20);
    expect([rehearse(run, renamed(10)), rehearse(run, renamed(25)).sequence]).toEqual(['same', 2]);
  });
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

  test('an unchanged plan never diverges, and nearly every history is followed to its end', () => {
    const verdicts = fc
      .sample(fc.tuple(plans, scripts(Object.keys(EVENTS))), { seed: 6, numRuns: RUNS })
      .map(([plan, script]) => {
        const run = play(plan, script);
        const verdict = rehearse(run, plan);
        // The record does not show where an endless loop was stopped.
        return verdict === 'inconclusive' && run.pipeline.sequence >= MAX_AUTOMATIC_ITEMS ? 'halted' : verdict;
      });
    expect(verdicts.filter((verdict) => typeof verdict !== 'string')).toEqual([]);
    expect(verdicts.filter((verdict) => verdict === 'inconclusive').length).toBeLessThan(RUNS / 100);
  });

  test('a changed target diverges at the step where a real run of the changed plan does', () => {
    const samples = fc.sample(fc.tuple(plans, scripts(['kill', 'signal', 'wait', 'force']), fc.nat()), {
      seed: 6,
      numRuns: RUNS,
    });
    const path = (run) => run.service.record(run.id).transactions.map(({ toState }) => toState);
    let caught = 0;
    for (const [plan, script, pick] of samples) {
      const changed = plan.map((each, index) =>
        index === 1 + (pick % (plan.length - 1)) && each.stateName ? { ...each, stateName: 'ELSEWHERE' } : each,
      );
      const run = play(plan, script);
      const verdict = rehearse(run, changed);
      if (verdict === 'inconclusive' || path(run).includes('END')) continue;
      const step = path(play(changed, script)).indexOf('ELSEWHERE') + 1;
      expect(verdict.wouldBe?.toState === 'ELSEWHERE' ? verdict.sequence : 0).toBe(step);
      if (step > 0) caught += 1;
    }
    expect(caught).toBeGreaterThan(RUNS / 20);
  });
});
