import { claimOnce, enter, given, item, steps, undoable, work } from './given.ts';

describe('actions', () => {
  test('done waits for all but the skipped and the detached, and a dead optional one gives null', () => {
    const run = given(
      steps([
        work('a', { name: 'x' }),
        work('b', { optional: true }),
        work('c', { when: 'false' }),
        work('d', { detached: true }),
      ]),
    );
    expect(run.sent()).toEqual(['a', 'b', 'd']);
    run.complete('a', 1);
    expect(run.status).toBe('S0 running');
    run.kill('b');
    expect([run.status, run.pipeline.results]).toEqual(['END completed', { x: 1, b: null }]);
    run.fail('d');
    run.wait('2s');
    expect(run.sent()).toEqual(['d']);
  });

  test("a straggler from an earlier visit never replaces a later visit's result", () => {
    const again = { itemActions: [work('a')] };
    const run = given([enter('A', work('a')), item('A', 'A', undefined, again)]);
    run.shift('A');
    run.complete(run.attempts[1], 'new');
    expect(run.complete(run.attempts[0], 'old')).toBeUndefined();
    expect(run.pipeline.results).toEqual({ a: 'new' });
  });

  test('nor does a task that died in an earlier visit, and is revived after a later one has set the result', () => {
    const aside = work('a', { detached: true });
    const run = given([
      enter('A', aside),
      item('A', 'B'),
      item('B', 'C', undefined, { assign: { a: 'new' } }),
      item('C', 'D'),
    ]);
    run.kill('a');
    run.shift('B');
    run.shift('C');
    expect([run.revive('a'), run.complete('a', 'old')]).toEqual([undefined, undefined]);
    expect(run.pipeline.results).toEqual({ a: 'new' });
  });

  test('data chooses an address freely, and a queue or plan only from the list', () => {
    const toQueue = { ...steps({ queueName: '${params.to}', addressName: 'do-${params.to}' }), queues: ['eu'] };
    expect(given(toQueue, { to: 'eu' }).attempts).toMatchObject([{ queueName: 'eu', name: 'do-eu' }]);
    const toPlan = { ...steps({ plan: '${params.to}' }), plans: ['eu'] };
    expect(given(toPlan, { to: 'eu' }, { plans: { eu: steps() } }).status).toBe('END completed');
    for (const plan of [toQueue, toPlan])
      expect(given(plan, { to: 'us' }).pipeline.problem.code).toBe('EXPRESSION_FAILED');
  });
});

describe('retries and timeouts', () => {
  test('by default: ten attempts over eight minutes, each delay twice the last, with up to a quarter more', () => {
    const run = given(steps(work('a')));
    for (const delay of [1, 2, 4, 8, 16, 32, 64, 128, 256].map((seconds) => seconds * 1000)) {
      run.sent();
      run.fail('a');
      run.wait(`${delay - 1}ms`);
      expect(run.sent()).toEqual([]);
      run.wait(`${delay / 4 + 1}ms`);
      expect(run.sent()).toEqual(['a']);
    }
    run.fail('a');
    expect(run.pipeline).toMatchObject({ phase: 'failed', error: { message: 'busy' } });
  });

  test.each([
    [{ on: ['BUSY'] }, 'BUSY', 'held'],
    [{ on: ['BUSY'] }, 'DECLINED', 'dead'],
    [{ on: ['BUSY'] }, undefined, 'dead'],
    [{ except: ['DECLINED'] }, 'DECLINED', 'dead'],
    [{ except: ['DECLINED'] }, undefined, 'held'],
  ])('with retry %j, the code %s leaves the task %s', (retry, code, status) => {
    const run = given(steps(work('a', { retry })));
    run.fail('a', { code });
    expect(run.task('a').status).toBe(status);
  });

  test('`except` can rule out repeating an attempt that timed out', () => {
    const run = given(steps(work('a', { timeout: '1s', retry: { except: ['TIMEOUT'] } })));
    run.wait('1h');
    expect([run.sent(), run.status]).toEqual([['a'], 'S0 failed']);
  });

  describe('`exhausted: "stuck"`', () => {
    const retry = { maxAttempts: 1, exhausted: 'stuck' };

    test.each([{}, { optional: true }, { forEach: '${[1]}', optional: true }])(
      'waits for a person, with %j',
      (more) => {
        const run = given([
          ...steps(undoable('a'), work('b', { retry, ...more })).items,
          item('S1', 'PLAN_B', 'failed'),
        ]);
        run.complete('a');
        run.fail('b');
        expect([run.sent(), run.status, run.pipeline.problem.message]).toEqual([['a', 'b'], 'S1 stuck', 'busy']);
        run.revive('b');
        run.complete('b');
        expect(run.status).toBe('END completed');
      },
    );

    test('does not hold up a failure that no attempt would mend, its own or that of a task beside it', () => {
      for (const declined of ['b', 'c']) {
        const run = given(steps(undoable('a'), [work('b', { retry }), work('c', { retry })]));
        run.complete('a');
        run.kill(declined === 'b' ? 'b' : (run.fail('b') ?? 'c'), 'DECLINED');
        expect([run.sent().at(-1), run.pipeline.error.code]).toEqual(['un-a', 'DECLINED']);
      }
    });
  });

  describe('a consumer that lacks the handler', () => {
    const lacking = { code: 'UNKNOWN_ADDRESS' };

    test.each([{ retry: { maxAttempts: 1 } }, { idempotent: false, timeout: '1h' }])(
      'spends no attempt, with %j',
      (more) => {
        const run = given(steps(undoable('a'), work('b', more)));
        run.complete('a');
        let offers = 0;
        for (const until = run.service.now + 3_600_000; run.service.now < until; offers++) {
          run.fail('b', lacking);
          run.service.advanceTo(run.service.nextDueAt);
        }
        expect(offers).toBeLessThan(200);
        expect(run.service.record(run.id).journal).toHaveLength(1);
        run.complete('b');
        expect(run.status).toBe('END completed');
      },
    );

    test('leaves the whole allowance to the consumer that has it', () => {
      const run = given(steps(work('a', { retry: { maxAttempts: 2 } })));
      for (const error of [lacking, lacking, {}, lacking]) {
        run.fail('a', error);
        run.wait('2s');
      }
      expect(run.status).toBe('S0 running');
      run.fail('a');
      expect(run.status).toBe('S0 failed');
    });

    test('cannot hand on a task that has been claimed', () => {
      const run = given(steps(work('a', { idempotent: false, timeout: '1h' })));
      run.claim('a');
      run.fail('a', lacking);
      expect(run.task('a').status).toBe('dead');
    });
  });

  test('`maxDelay` caps the backoff', () => {
    const run = given(steps(work('a', { retry: { maxAttempts: 9, delay: '4s', backoff: 100, maxDelay: '4s' } })));
    for (let round = 0; round < 3; round++) {
      run.fail('a');
      run.wait('5s');
    }
    expect(run.task('a').attempt).toBe(4);
  });

  test('a heartbeat restarts `timeout`, and starts `runTimeout` once', () => {
    const run = given(steps(work('a', { timeout: '10s', runTimeout: '15s', retry: { maxAttempts: 1 } })));
    for (let beat = 0; beat < 2; beat++) {
      run.wait('9s');
      expect(run.heartbeat('a')).toBeUndefined();
    }
    run.wait('5999ms');
    expect(run.status).toBe('S0 running');
    run.wait('1ms');
    expect([run.pipeline.error.code, run.heartbeat('a')]).toEqual(['TIMEOUT', 'STALE_TASK']);
  });

  test("an old attempt's failure is stale, and the first success counts, from any attempt", () => {
    const run = given(steps(work('a', { timeout: '10s' })));
    run.wait('24s');
    const [first, second, third] = run.attempts;
    expect(run.fail(first)).toBe('STALE_TASK');
    expect([run.complete(second, 2), run.complete(third, 3)]).toEqual([undefined, undefined]);
    expect([run.status, run.pipeline.results]).toEqual(['END completed', { a: 2 }]);
  });
});

describe('a task that runs at most once', () => {
  test('shows no data, goes to one claim, and is not retried', () => {
    const run = given(steps(work('a', { ...claimOnce, input: 'secret' })));
    expect(run.message('a').mustClaim).toBe(true);
    expect(run.message('a')).not.toHaveProperty('input');
    expect([run.claim('a'), run.claim('a'), run.claim('a', 'other')]).toEqual([undefined, undefined, 'STALE_TASK']);
    run.fail('a');
    expect(run.status).toBe('S0 failed');
  });

  test('unclaimed, it has not run: it needs no undo, and can no longer be claimed', () => {
    const run = given(steps(undoable('a', claimOnce)));
    run.wait('30s');
    expect([run.status, run.sent(), run.claim('a')]).toEqual(['S0 failed', ['a'], 'STALE_TASK']);
  });

  const silentAfterClaim = (plan) => {
    const run = given(plan);
    run.claim('a');
    run.wait('30s');
    return run;
  };

  test('claimed and silent, it is undone, or takes `failed`, or waits for its report', () => {
    expect(silentAfterClaim(steps(undoable('a', claimOnce))).sent()).toEqual(['a', 'un-a']);
    expect(silentAfterClaim([enter('A', work('a', claimOnce)), item('A', 'B', 'failed')]).status).toBe('B completed');
    const run = silentAfterClaim(steps(work('a', claimOnce)));
    expect(run.status).toBe('S0 stuck');
    run.complete('a');
    expect(run.status).toBe('END completed');
  });

  test('it runs again only with `rerun`, and a rerun that nobody claims leaves the doubt', () => {
    const run = silentAfterClaim(steps(work('a', claimOnce)));
    expect([run.revive('a'), run.revive('a', true), run.status]).toEqual(['WRONG_PHASE', undefined, 'S0 running']);
    run.wait('30s');
    expect(run.status).toBe('S0 stuck');
  });
});

describe('joins', () => {
  const three = [work('a'), work('b'), work('c')];
  const joining = (join, ...exits) => given({ items: [enter('A', ...three), ...exits], states: { A: { join } } });

  test('a race outlives a death, and abandons its losers', () => {
    const run = joining(1, item('A', 'WON', 'done'));
    run.kill('a');
    run.complete('b');
    expect([run.status, run.task('c').status]).toEqual(['WON completed', 'abandoned']);
  });

  test('`failed` comes once done cannot, with the error in scope', () => {
    const lost = (to, when) => item('A', to, 'failed', { when, set: { why: '${error.code}' } });
    const run = joining(2, item('A', 'WON', 'done'), lost('X', 'error.code == "X"'), lost('Y', 'error.code == "Y"'));
    run.kill('a', 'X');
    expect(run.status).toBe('A running');
    run.kill('b', 'Y');
    expect([run.status, run.pipeline.params]).toEqual(['Y completed', { why: 'Y' }]);
  });

  test('a race is not stuck while a task that its guard asks for is still out', () => {
    const run = joining(1, item('A', 'WON', 'done', { when: "'b' in results" }));
    run.complete('a');
    expect(run.status).toBe('A running');
    run.complete('b');
    expect(run.status).toBe('WON completed');
  });
});

describe('forEach', () => {
  const each = (more = {}) => work('a', { forEach: '${params.list}', ...more });
  const list = ['x', 'y', 'z'];

  test('results keep the order of the list, with null for a dead optional element', () => {
    const run = given(steps(each({ optional: true, input: '${index}:${item}' })), { list });
    expect(run.attempts.map((task) => run.message(task).input)).toEqual(['0:x', '1:y', '2:z']);
    run.complete(run.attempts[2], 'Z');
    run.kill(run.attempts[1]);
    run.complete(run.attempts[0], 'X');
    expect([run.status, run.pipeline.results]).toEqual(['END completed', { a: ['X', null, 'Z'] }]);
  });

  test('an empty list gives [], and anything else than a list is stuck', () => {
    expect(given(steps(each()), { list: [] }).pipeline).toMatchObject({ phase: 'completed', results: { a: [] } });
    expect(given(steps(each()), { list: 'x' }).status).toBe('INIT stuck');
  });

  const large = 'x'.repeat(2.5 * 2 ** 20);

  test("a loop's large list replaces the last one, and two at once are refused", () => {
    const action = each({ input: 1 });
    const run = given([enter('A', action), item('A', 'A', 'done', { itemActions: [action] })], { list: [1] });
    expect([run.complete('a', large), run.complete('a', large)]).toEqual([undefined, undefined]);

    const both = given(steps([each(), each({ addressName: 'b' })]), { list });
    expect([both.complete('a', large), both.complete('b', large)]).toEqual([undefined, 'TOO_LARGE']);
  });

  test('the death of the last optional element is never refused for the size of the others', () => {
    const run = given(steps([each({ optional: true }), work('b')]), { list: [1, 2] });
    run.complete(run.attempts[0], large);
    run.complete('b', large);
    expect([run.kill('a'), run.status]).toEqual([undefined, 'END completed']);
  });

  test('`maxParallel` holds for revived elements too', () => {
    const run = given([enter('A', each({ maxParallel: 1 })), item('A', 'B')], { list });
    const inputs = () => run.attempts.map((task) => run.message(task).input).join('');
    run.kill('a');
    run.revive(run.attempts[0]);
    expect(inputs()).toBe('xy');
    run.complete('a', 2);
    expect(inputs()).toBe('xyx');
    run.complete('a', 1);
    run.complete('a', 3);
    expect(run.pipeline.results).toEqual({ a: [1, 2, 3] });
  });
});

describe('limits', () => {
  test('concurrency counts open tasks of one queue and key, across pipelines', () => {
    const plan = steps(work('a', { concurrency: { key: '${params.key}', max: 1 } }));
    const first = given(plan, { key: 1 });
    const [same, other] = [1, 2].map((key) => given(plan, { key }, { service: first.service }));
    expect([first.sent(), same.sent(), other.sent()]).toEqual([['a'], [], ['a']]);
    // A task that waits for its retry is not open.
    first.fail('a');
    expect(first.attemptOf('a').pipelineId).toBe(same.id);
  });

  test('a rate counts every attempt, and time spent held does not count against `timeout`', () => {
    const run = given(steps(work('a', { rate: { max: 1, per: '1m' }, timeout: '1s' })));
    run.wait('59999ms');
    expect(run.task('a')).toMatchObject({ attempt: 1, status: 'held' });
    run.wait('1ms');
    expect(run.task('a')).toMatchObject({ attempt: 2, status: 'open' });
  });
});

test('a list with a computed address keeps its results under that address', () => {
  const each = work('do-${params.kind}', { forEach: '${params.list}' });
  const run = given(steps(each), { kind: 'x', list: [1] });
  run.complete('do-x', 2);
  expect(run.pipeline.results).toEqual({ 'do-x': [2] });
  expect(given(steps(each), { kind: 'x', list: [] }).pipeline.results).toEqual({ 'do-x': [] });
});
