import { defineTask, eq, lt, orElse, plan } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { given, item, steps, undoable, work } from './given.ts';

/** Each round runs the steps in turn, and then rests in IDLE until it is shifted to START. */
const looping = (...list) => [
  item('INIT', 'START', 'done'),
  ...[...list, []].map((step, index) =>
    item(index === 0 ? 'START' : `S${index - 1}`, index === list.length ? 'IDLE' : `S${index}`, 'done', {
      itemActions: [step].flat(),
    }),
  ),
  item('IDLE', 'START'),
];
const firstRoundOnly = { when: 'visits.START == 1' };

describe('results in a loop', () => {
  test('a step that this round skips has none, though its guard and input read the last one', () => {
    const page = work('page', { when: "results.?page.orValue('') != 'last'", input: "${results.?page.orValue('')}" });
    const run = given(looping(page));
    run.complete('page', 'second');
    run.shift('START');
    expect([run.message('page').input, run.pipeline.results]).toEqual(['second', {}]);
    run.complete('page', 'last');
    run.shift('START');
    expect([run.status, run.pipeline.results]).toEqual(['IDLE running', {}]);
  });

  test('the loser of a race has none', () => {
    const run = given({ items: looping([work('a'), work('b')]), states: { S0: { join: 1 } } });
    run.complete('a', 1);
    run.shift('START');
    run.complete('b', 2);
    expect(run.pipeline.results).toEqual({ b: 2 });
  });

  test('a straggler from the last round does not bring one back', () => {
    const run = given(looping(work('a', { detached: true, ...firstRoundOnly })));
    run.shift('START');
    run.complete('a', 1);
    expect(run.pipeline.results).toEqual({});
  });

  test('a step that is forced past has none', () => {
    const run = given(looping(work('a')));
    run.complete('a', 1);
    run.force('S0', true);
    expect(run.pipeline.results).toEqual({});
  });

  test("a shift without a result does not find the last round's answer", () => {
    const run = given(looping(work('a')));
    run.complete('a');
    run.shift('START', { result: 'yes' });
    run.complete('a');
    expect(run.pipeline.results.START).toBe('yes');
    run.shift('START');
    expect(run.pipeline.results).toEqual({});
  });

  test("two steps that share a name keep this round's value, and not the last round's", () => {
    const draft = work('draft', { name: 'text', when: 'visits.START != 3' });
    const run = given(looping(draft, work('revise', { name: 'text', ...firstRoundOnly })));
    run.complete('draft', 'one');
    run.complete('revise', 'one, revised');
    run.shift('START');
    run.complete('draft', 'two');
    expect(run.pipeline.results).toEqual({ text: 'two' });
    run.shift('START');
    expect(run.pipeline.results).toEqual({});
  });

  test('a default from `assign` stays until the step has replaced it', () => {
    const [first, ...rest] = looping(work('price', { when: 'visits.START == 2' }));
    const run = given([{ ...first, assign: { price: 0, total: 0 } }, ...rest]);
    expect(run.pipeline.results).toEqual({ price: 0, total: 0 });
    run.shift('START');
    run.complete('price', 15);
    run.shift('START');
    expect(run.pipeline.results).toEqual({ total: 0 });
  });

  test('removing one gives its room back', () => {
    const run = given(looping(work('a', firstRoundOnly)));
    const { dataBytes } = run.pipeline;
    run.complete('a', 'x'.repeat(1000));
    run.shift('START');
    expect(run.pipeline.dataBytes).toBe(dataBytes);
  });

  test('a step that a branch of the builder goes past has none', async () => {
    const echo = defineTask({ queue: 'q', address: 'echo' });
    const rounds = plan('rounds').doWhile(
      'round',
      (body) =>
        body
          .when(
            'which',
            ({ results }) => eq(results.round, 1),
            (flow) => flow.step('second', echo, () => 'second'),
            (flow) => flow.step('other', echo, () => 'other'),
          )
          .step('risky', echo, () => 'risky')
          .recover((flow) => flow.step('mend', echo, () => 'mend'))
          .step('look', echo, ({ results }) =>
            [results.second, results.other, results.mend].map((each) => orElse(each, '-')),
          ),
      ({ results }) => lt(results.round, 3),
    );
    const kit = createTestKit({ plans: [rounds], handlers: [echo.handle((input) => input)] });
    const run = await kit.fail('risky', { times: 1, retryable: false }).run(rounds, {});
    expect(run.calls.filter(({ name }) => name === 'look').map(({ input }) => input.join())).toEqual([
      '-,other,mend',
      'second,-,-',
      '-,other,-',
    ]);
    expect(Object.keys(run.results).sort()).toEqual(['look', 'other', 'risky', 'round']);
  });

  test.each([{}, { forEach: '${[1]}' }])('an undo reads the results of its own round, with %j', (more) => {
    const compensate = work('refund', { input: '${results.quote}' });
    const run = given(looping(work('quote'), work('charge', { compensate, ...more })));
    for (const amount of [10, 20]) {
      run.complete('quote', amount);
      run.complete('charge');
      run.shift('START');
    }
    run.kill('quote');
    for (const amount of [20, 10]) {
      expect(run.message('refund').input).toBe(amount);
      run.complete('refund');
    }
    expect(run.pipeline.phase).toBe('failed');
  });
});

describe('`commit`', () => {
  const committing = (items) => items.map((each) => (each.stateName === 'IDLE' ? { ...each, commit: true } : each));
  const afterTwoMonths = (charge, then = []) => {
    const run = given(committing(looping(charge, ...then)));
    for (let month = 0; month < 2; month++) {
      run.complete('charge', month);
      for (const { addressName } of then) run.complete(addressName);
      run.shift('START');
    }
    return run;
  };

  test.each([
    ['tasks', undoable('charge')],
    ['lists', undoable('charge', { forEach: '${[1]}' })],
    ['children', { name: 'month', plan: steps(undoable('charge')) }],
  ])('keeps the %s of finished rounds from being undone', (_kind, charge) => {
    const run = afterTwoMonths(charge, [work('deliver')]);
    run.complete('charge', 2);
    run.sent();
    run.kill('deliver');
    expect(run.message('un-charge').undo.result).toBe(2);
    run.complete('un-charge');
    expect([run.sent(), run.pipeline.phase]).toEqual([['un-charge'], 'failed']);
  });

  test('holds where an operator forces the pipeline past it', () => {
    const run = given(committing(looping(undoable('charge'), work('mail'))));
    run.complete('charge');
    run.force('IDLE');
    run.sent();
    run.cancel();
    expect([run.sent(), run.pipeline.phase]).toEqual([[], 'cancelled']);
  });

  test('lets a failed round be retried', () => {
    const run = afterTwoMonths(undoable('charge'));
    run.sent();
    run.kill('charge');
    expect([run.pipeline.phase, run.retry(), run.sent()]).toEqual(['failed', undefined, ['charge']]);
  });

  test('holds when an attempt that had timed out reports after all', () => {
    const run = given(committing(looping(undoable('charge', { timeout: '1m' }))));
    const slow = run.attemptOf('charge');
    run.wait('65s');
    run.complete('charge');
    run.complete(slow);
    run.sent();
    run.cancel();
    expect([run.sent(), run.pipeline.phase]).toEqual([[], 'cancelled']);
  });

  test('leaves a task that is still under way to be undone', () => {
    const run = given(committing(looping(undoable('hold', { detached: true }))));
    run.cancel();
    expect(run.sent()).toEqual(['hold', 'un-hold']);
  });

  test('is a method of the builder', async () => {
    const task = (address) => defineTask({ queue: 'q', address });
    const monthly = plan('monthly').doWhile(
      'month',
      (body) =>
        body
          .step('charge', task('charge'), () => 1)
          .compensate(task('refund'), () => 1)
          .commit()
          .wait('rest', '30d'),
      ({ results }) => lt(results.month, 12),
    );
    const kit = createTestKit({ plans: [monthly], handlers: { q: { charge: () => 1, refund: () => 1 } } });
    const run = await kit.start(monthly, {});
    await kit.advance('45d');
    await run.cancel();
    expect([run.calls.map(({ addressName }) => addressName), kit.warnings]).toEqual([['charge', 'charge'], []]);
  });
});
