import { enter, given, item, steps, undoable, work } from './given.ts';

/** Completes each message as it comes, and returns their addresses. Two at once would show as a pair. */
function completeTheRest(run) {
  const order = [];
  for (let sent = run.sent(); sent.length > 0; sent = run.sent()) {
    order.push(sent.join('+'));
    for (const address of sent) run.complete(address);
  }
  return order;
}

describe('compensation', () => {
  test.each([
    ['a dead task', (run) => run.kill('c'), 'failed', 'BROKEN', []],
    ['a deadline', (run) => run.wait('1h'), 'failed', 'DEADLINE', ['un-c']],
    ['a failed end', (run) => run.shift('NO'), 'failed', 'NO', ['un-c']],
    ['a cancel', (run) => run.cancel(), 'cancelled', 'CANCELLED', ['un-c']],
  ])('%s undoes newest first, one at a time, then sends the hook', (_, cause, phase, code, unknown) => {
    const run = given({
      items: [...steps(undoable('a'), undoable('b'), undoable('c')).items, item('S2', 'NO')],
      states: { NO: { end: 'failed' } },
      deadline: '1h',
      onFailure: [work('hook', { input: '${error.code}' })],
    });
    run.complete('a');
    run.complete('b');
    run.sent();
    cause(run);
    expect([run.pipeline.phase, run.shift('NO')]).toEqual(['compensating', 'WRONG_PHASE']);
    expect(completeTheRest(run)).toEqual([...unknown, 'un-b', 'un-a', 'hook']);
    expect(run.pipeline).toMatchObject({ phase, error: { code } });
    expect(run.message('hook').input).toBe(code);
  });

  test('each undo in a loop carries its own task', () => {
    const action = undoable('a', { input: '${visits.A}' });
    const run = given([enter('A', action), item('A', 'A', 'done', { itemActions: [action] })]);
    run.complete('a', 'one');
    run.complete('a', 'two');
    run.kill('a');
    expect(run.message('un-a').undo).toEqual({ taskId: `TASK-${run.attempts[1].id}`, input: 2, result: 'two' });
    run.complete('un-a');
    expect(run.message('un-a').undo).toMatchObject({ input: 1, result: 'one' });
  });

  test('an attempt that timed out is undone, though a later one reported failure', () => {
    const run = given(steps(undoable('a', { timeout: '10s' })));
    run.wait('12s');
    run.kill('a');
    expect(run.sent()).toEqual(['a', 'a', 'un-a']);
  });

  test('what was never sent is not undone', () => {
    const run = given(steps(undoable('a', { forEach: '${[1, 2, 3]}', maxParallel: 1 })));
    run.kill('a');
    expect([run.status, run.sent()]).toEqual(['S0 failed', ['a']]);
  });

  test('a success after its undo gets another, as a new task, and its repeat gets none', () => {
    const run = given(steps(undoable('a')));
    run.cancel();
    run.complete('un-a');
    expect([run.complete('a', 'late'), run.complete('a', 'late')]).toEqual(['STALE_TASK', 'STALE_TASK']);
    expect(run.message('un-a').undo.result).toBe('late');
    run.complete('un-a');
    expect([run.sent(), new Set(run.attempts.map(({ id }) => id)).size]).toEqual([['a', 'un-a', 'un-a'], 3]);
  });

  test('a dead undo is stuck until it is revived', () => {
    const run = given(steps(undoable('a')));
    run.cancel();
    run.kill('un-a');
    expect(run.status).toBe('S0 stuck');
    run.revive('un-a');
    run.complete('un-a');
    expect(run.status).toBe('S0 cancelled');
  });
});

describe('reviving a task that has succeeded', () => {
  test('counts that success, in place of an attempt whose report would be taken for a repeat', () => {
    const run = given(steps([work('a', { optional: true }), work('b')]));
    run.kill('a');
    run.kill('b');
    run.complete('a', 'late');
    run.service.submit({ op: 'retry', pipelineId: run.id });
    run.revive('a');
    expect(run.task('a')).toMatchObject({ status: 'done', attempt: 1 });
    expect(run.pipeline.results).toEqual({ a: 'late' });
  });

  test("never turns a child's oversized output into null", () => {
    const child = { ...steps(), output: '${params.text}' };
    const run = given(steps({ plan: child }), { text: 'x'.repeat(3 * 2 ** 20) });
    expect(run.pipeline.error.code).toBe('TOO_LARGE');
    expect(run.service.submit({ op: 'retry', pipelineId: run.id })?.code).toBe('TOO_LARGE');
  });
});

describe('cancel', () => {
  test('stops detached tasks too, which a failure leaves alone', () => {
    const ends = [(run) => run.cancel(), (run) => run.kill('a')].map((end) => {
      const run = given(steps([work('a'), work('d', { detached: true })]));
      end(run);
      return run.task('d').status;
    });
    expect(ends).toEqual(['abandoned', 'open']);
  });

  test('may be repeated, stops timers, and is refused after another end', () => {
    const run = given([item('INIT', 'A', { after: '1s' })]);
    expect([run.cancel(), run.cancel()]).toEqual([undefined, undefined]);
    run.wait('1m');
    expect(run.status).toBe('INIT cancelled');
    expect(given(steps()).cancel()).toBe('WRONG_PHASE');
  });
});

describe('children', () => {
  test("input is a child's params, and its output the result", () => {
    const double = { ...steps(), output: '${params.n * 2}' };
    const actions = [
      { plan: 'double', input: { n: 2 } },
      { name: 'each', planDefinition: double, forEach: '${[3, 4]}', input: { n: '${item}' } },
    ];
    expect(given(steps(actions), {}, { plans: { double } }).pipeline.results).toEqual({ double: 4, each: [6, 8] });
  });

  test("a failed child is not retried, and its error becomes the parent's", () => {
    const run = given(steps({ plan: steps(work('a')) }));
    run.kill('a', 'NO_STOCK');
    expect(run.pipeline).toMatchObject({ phase: 'failed', error: { code: 'NO_STOCK' } });
    expect(run.children).toHaveLength(1);
  });

  test('leaving the state, or a timeout, cancels the child', () => {
    const child = { plan: steps(work('a')), timeout: '1m' };
    for (const leave of [(run) => run.shift('B'), (run) => run.wait('1m')]) {
      const run = given([enter('A', child), item('A', 'B'), item('A', 'C', 'done')]);
      leave(run);
      expect(run.children).toMatchObject([{ phase: 'cancelled' }]);
    }
  });

  test('open children stop first, and completed ones are undone in their turn', () => {
    const run = given(
      steps(undoable('a'), { plan: steps(undoable('b')) }, undoable('c'), { plan: steps(undoable('d')) }),
    );
    for (const address of ['a', 'b', 'c']) run.complete(address);
    run.sent();
    run.cancel();
    expect(completeTheRest(run)).toEqual(['un-d', 'un-c', 'un-b', 'un-a']);
    expect(run.status).toBe('S3 cancelled');
  });

  test("a completed child's last task is undone, though a limit held it when the child ended", () => {
    const run = given(
      steps({ plan: { items: [enter('END', undoable('a', { concurrency: { max: 1 } }))] } }, work('b')),
    );
    run.complete('a');
    run.sent();
    run.kill('b');
    expect(completeTheRest(run)).toEqual(['un-a']);
  });

  test('a plan can continue as new more often than children may nest', () => {
    const run = given([item('INIT', 'NEXT', { after: '1s' }, { itemActions: [{ plan: 'main', detached: true }] })]);
    run.wait('150s');
    expect(run.children.map(({ phase }) => phase)).toEqual([...Array(149).fill('completed'), 'running']);
  });
});

describe('a cancel with `undo: false`', () => {
  test('undoes nothing, in children neither, nor after a late success, and sends `onFailure`', () => {
    const child = { name: 'child', plan: steps(undoable('b'), work('wait')) };
    const run = given({ ...steps(undoable('a'), [child, undoable('late')]), onFailure: [work('tell')] });
    run.complete('a');
    run.complete('b');
    run.sent();
    run.cancel({ undo: false });
    run.complete('late');
    expect([run.sent(), run.pipeline.phase, run.children[0].phase]).toEqual([['tell'], 'cancelled', 'cancelled']);
  });

  test.each([
    ['under way', () => {}],
    ['dead', (run) => run.kill('un-b')],
  ])('ends a pipeline whose undo is %s, and sends no more', (_state, prepare) => {
    const run = given(steps(undoable('a'), { name: 'child', plan: steps(undoable('z'), undoable('b')) }, work('c')));
    for (const step of ['a', 'z', 'b']) run.complete(step);
    run.kill('c');
    prepare(run);
    run.sent();
    run.cancel({ undo: false });
    expect([run.sent(), run.pipeline.phase, run.children[0].phase]).toEqual([[], 'failed', 'cancelled']);
  });
});

describe('work that failed and may have run', () => {
  test.each([
    ['its consumer says so', (run) => run.fail('a', { category: 'indeterminate' }, { retryable: false })],
    ['its result was refused', (run) => run.complete('a', 'x'.repeat(5 << 20)) && run.kill('a')],
    ['its shift was refused', (run) => run.shift('NOWHERE', { taskId: run.attemptOf('a').id }) && run.kill('a')],
  ])('is undone where %s', (_cause, fail) => {
    const run = given(steps(undoable('a')));
    fail(run);
    expect(run.sent()).toEqual(['a', 'un-a']);
  });
});

test('an undone task keeps the time of its end', () => {
  const run = given(steps(undoable('a'), work('b')));
  run.complete('a');
  const { updatedAt } = run.task('a');
  run.wait('1h');
  run.cancel();
  expect(run.task('a').updatedAt).toBe(updatedAt);
});
