/** Only sensitive paths change what is passed on, and no caller's input is searched for a secret. */
import { redactorOf } from '../../src/redaction/redactor.ts';
import { runInMemory } from '../../src/sdk/testing/index.ts';
import { action, chain, does, given, HIDDEN, sensitive, TOKEN } from './sensitive-runs.ts';

const NUMBER = '4242424242424242';
const card = (cvv: string) => ({ card: { number: NUMBER, cvv }, shop: 'shop-123' });
const charge = action('charge', { input: '${params.card}' });
const withToken = (name: string, more = {}) => action(name, { input: '${params.token}', ...more });

describe('a short secret that turns up by chance', () => {
  test('changes no message, event or output', () => {
    const total = '${results.charge.total}';
    const next = does(action('ship'), { emit: 'paid', input: { total } }, { emit: 'paid' });
    const steps = [does(charge), { set: { total }, ...next }, {}];
    const run = given(chain(steps, { sensitive: ['card'], output: { total } }), card('100'));
    run.complete('charge', { total: '100.00' });
    expect(run.message('ship')).toMatchObject({
      params: { total: '100.00' },
      results: { charge: { total: '100.00' } },
    });
    expect(run.events()).toEqual([{ total: '100.00' }, { shop: 'shop-123', total: '100.00' }]);
    run.complete('ship');
    expect(run.view().output).toEqual({ total: '100.00' });
  });

  test('may be in a key', () => {
    const limited = action('ship', { concurrency: { key: '${params.shop}', max: 1 } });
    const run = given(chain([does(limited), {}], { sensitive: ['card'] }), card('123'));
    expect(run.message('ship').params.shop).toBe('shop-123');
  });

  test("is hidden where a report is shown, and in an error's text, but its code is passed on whole", () => {
    const error = { message: '${results.charge.note}: ${error.message}' };
    const tell = does({ emit: 'declined', input: '${error}' });
    const steps = [does(charge), does(action('ship')), { on: 'failed', when: "error.code == 'HTTP_402'", ...tell }];
    const run = given(chain(steps, { sensitive: ['card'], states: { S3: { end: 'failed', error } } }), card('402'));
    run.complete('charge', { note: 'cvv 402' });
    expect(run.view().results.charge).toEqual({ note: `cvv ${HIDDEN}` });
    run.fail('ship', { message: 'Bad cvv 402', code: 'HTTP_402' });
    expect(run.events()).toEqual([{ message: `Bad cvv ${HIDDEN}`, code: 'HTTP_402' }]);
    expect(run.view().error).toEqual({ message: `${HIDDEN}: Bad cvv ${HIDDEN}` });
  });

  test("is not hidden in a parent because its child's plan lists an equal value", () => {
    const run = given(
      chain([{ on: undefined, ...does({ plan: 'pay', input: { cvv: '${params.cards[0].cvv}' } }) }, {}]),
      {
        cards: [{ cvv: '100', limit: 100 }],
        amount: 100,
      },
    );
    run.service.plans.register('pay', chain([does(action('inner')), {}], { sensitive: ['cvv'] }));
    run.submit({ op: 'shift', pipelineId: run.id, toState: 'S1' });
    expect(run.view().params).toEqual({ cards: [{ cvv: HIDDEN, limit: 100 }], amount: 100 });
  });
});

describe('a long secret in a report', () => {
  test("becomes a path only if the task's own input carried it", () => {
    const bearer = action('given', { input: '${"Bearer " + params.token}' });
    const run = given(chain([does(bearer, action('other')), does(action('next')), {}], { sensitive }));
    run.complete('given', { id: 1, note: `used ${TOKEN}` });
    run.complete('other', `knew ${TOKEN}`);
    expect(run.message('next').results).toEqual({ given: { id: 1, note: HIDDEN }, other: `knew ${TOKEN}` });
    expect(run.view().results).toEqual({ given: { id: 1, note: HIDDEN }, other: `knew ${HIDDEN}` });
  });

  test("is a path in a consumer's shift params, through a pause too", () => {
    const run = given(chain([does(withToken('a')), { on: undefined, ...does(action('next')) }, {}], { sensitive }));
    run.submit({ op: 'pause', pipelineId: run.id });
    const params = { notes: ['fine', `used ${TOKEN}`] };
    run.submit({ op: 'shift', pipelineId: run.id, taskId: run.message('a').id, toState: 'S2', params });
    run.submit({ op: 'resume', pipelineId: run.id });
    expect(run.message('next').params.notes).toEqual(['fine', HIDDEN]);
    expect(run.everything()).not.toContain('canary');
  });

  const shown = [
    { amount: 1, note: 'fine' },
    { amount: 2, note: HIDDEN },
  ];
  function afterFanOut(steps: object[], more = {}) {
    const run = given(chain([does(withToken('pay', { forEach: '${[1, 2]}' })), ...steps], { sensitive, ...more }));
    for (const [index, { id }] of [...run.messages].entries()) {
      const result = { amount: index + 1, note: index === 0 ? 'fine' : `used ${TOKEN}` };
      run.submit({ op: 'complete', taskId: id, result });
    }
    return run;
  }

  test('leaves the other elements of a fan-out alone, and all that is not computed from it', () => {
    const made = {
      amounts: '${results.pay.map(each, each.amount)}',
      notes: '${results.pay.map(each, each.note.upperAscii())}',
      tail: '${results.pay[1].note.substring(12)}',
    };
    const next = action('next', { rate: { key: 'k-${results.pay[1].amount}', max: 9, per: '1s' } });
    const run = afterFanOut([{ set: made, ...does(next, { emit: 'paid', input: made }) }, {}], { output: made });
    const expected = { amounts: [1, 2], notes: ['FINE', HIDDEN], tail: HIDDEN };
    expect(run.message('next')).toMatchObject({ params: expected, results: { pay: shown } });
    run.complete('next');
    expect([run.events()[0], run.view().output]).toEqual([expected, expected]);
    expect(run.everything()).not.toMatch(/nary/i);
  });

  test('cannot be a key', () => {
    const run = afterFanOut([does(action('next', { concurrency: { key: '${results.pay[1].note}', max: 1 } })), {}]);
    expect(run.view()).toMatchObject({ phase: 'stuck', error: { message: expect.stringContaining('is sensitive') } });
  });

  test('keeps its place on the way through children, whose consumers may repeat it again', () => {
    const plan = chain([does(action('inner', { input: '${params.note}' })), {}], {
      output: { amount: '${params.amount}', note: '${results.inner}' },
    });
    const run = afterFanOut([does({ name: 'sub', plan, forEach: '${results.pay}' }), does(action('next')), {}]);
    expect(run.views().slice(1)).toMatchObject(shown.map((params) => ({ params })));
    for (const { id, input } of run.messages.filter(({ addressName }) => addressName === 'inner'))
      run.submit({ op: 'complete', taskId: id, result: input.replace('used ', '') });
    expect(run.message('next').results.sub).toEqual(shown);
    expect(run.everything()).not.toContain('canary');
  });

  test("is hidden in its own round of a loop, and in no other, while that round's undo gets it", () => {
    const undo = action('undo', { input: '${results.pay}' });
    const items = [
      { fromState: ['INIT', 'B'], stateName: 'A', on: 'done', ...does(withToken('pay', { compensate: undo })) },
      { fromState: 'A', stateName: 'B', on: 'done', ...does(action('next')) },
    ];
    const run = given({ items, sensitive });
    run.complete('pay', `used ${TOKEN}`);
    expect(run.message('next').results.pay).toBe(HIDDEN);
    run.complete('next');
    run.complete('pay', 'fine');
    expect(run.message('next').results.pay).toBe('fine');
    run.submit({ op: 'cancel', pipelineId: run.id });
    run.complete('undo');
    expect(run.message('undo').input).toBe(`used ${TOKEN}`);
    expect(run.everything()).not.toContain('canary');
  });

  test('becomes a path when a migration makes it sensitive, though its task is still out', () => {
    const copy = { name: 'sub', plan: chain([{}], { output: '${params}' }) };
    const second = { set: { kept: '${results.early}' }, ...does(withToken('late')) };
    const steps = [does(action('early'), copy), second, does(action('next')), {}];
    const run = given(chain(steps));
    run.complete('early', { id: 1, note: `saw ${TOKEN}` });
    const { id: planId } = run.service.plans.register('p', chain(steps, { sensitive }));
    run.submit({ op: 'migrate', pipelineId: run.id, planId });
    run.complete('late', `used ${TOKEN}`);
    const early = { id: 1, note: HIDDEN };
    expect(run.message('next')).toMatchObject({
      params: { kept: early },
      results: { early, late: HIDDEN, sub: { token: HIDDEN, orderId: 'order-7' } },
    });
  });
});

describe("a caller's own input", () => {
  const CALLER = { name: 'caller', permissions: ['pipeline:write', 'operate'] };
  const secrets = [['4711'], [NUMBER]];

  test.each(secrets)('reads the same whether or not it is the secret %s', (secret) => {
    const plan = chain([does(action('inner')), {}], { output: '${params}' });
    const error = { message: 'Refused ${results.guess}' };
    const definition = {
      sensitive: ['pin'],
      states: { END: { end: 'failed', error } },
      items: [
        { fromState: 'INIT', stateName: 'A', on: 'done', ...does(action('guess')) },
        { fromState: 'A', on: { signal: 'guess' }, assign: { copy: '${results.guess}' } },
        { fromState: 'A', stateName: 'FORM', ...does({ plan }, { plan, name: 'second' }) },
        { fromState: 'FORM', stateName: 'END' },
      ],
    };
    const seenAfter = (pin: string) => {
      const run = given(definition, { pin, first: secret });
      const command = (op: string, more) => run.submit({ op, pipelineId: run.id, ...more }, CALLER)?.message;
      // The task's result and the signal share a name.
      run.complete('guess', 'reported');
      const answers = [
        command('signal', { name: 'guess', payload: secret }),
        command('shift', { toState: secret }),
        command('shift', { toState: 'FORM', params: { pin: secret } }),
        command('shift', { toState: 'FORM', params: { second: secret }, result: secret }),
        command('pause', { reason: secret }),
        command('resume', {}),
      ];
      run.complete('inner');
      const [, childId] = run.service.store.pipelines.keys();
      command('cancel', { pipelineId: childId, reason: secret });
      command('shift', { toState: 'END' });
      expect(run.view().error).toEqual({ message: `Refused ${secret}` });
      const seen = `${answers} ${run.everything()}`;
      return seen.replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-[\d-]+T[\d:.]+Z|"releasedAt":\d+/g, '');
    };
    expect(seenAfter(secret)).toBe(seenAfter(secret.replace('4', '5')));
  });

  test("is not searched when a child's output brings the pipeline's first secret", () => {
    const plan = chain([does(action('mint')), {}], { sensitive: ['results.mint'], output: '${results.mint}' });
    const steps = [{ on: { signal: 'guess' }, ...does({ plan }) }, {}];
    const run = given(chain(steps), {});
    run.submit({ op: 'signal', pipelineId: run.id, name: 'guess', payload: '4710 4711' });
    run.complete('mint', '4711');
    const { pipeline, transactions } = run.service.record(run.id);
    expect(run.view().results).toEqual({ guess: '4710 4711', child: HIDDEN });
    expect(redactorOf(pipeline).results(transactions[0].results, transactions[0])).toEqual({ guess: '4710 4711' });
  });

  test('is told apart from the reports that have its name, before it and after', () => {
    const steps = [does(action('check')), {}, { on: { signal: 'check' }, ...does(action('check')) }, {}];
    const run = given(chain(steps, { sensitive: ['pin'] }), { pin: 'zyx' });
    run.complete('check', 'saw zyx');
    run.submit({ op: 'signal', pipelineId: run.id, name: 'check', payload: 'guess zyx' });
    run.complete('check', 'saw zyx');
    const { pipeline, transactions } = run.service.record(run.id);
    expect(transactions.slice(1).map((each) => redactorOf(pipeline).results(each.results, each).check)).toEqual([
      `saw ${HIDDEN}`,
      'guess zyx',
      `saw ${HIDDEN}`,
    ]);
  });
});

test('runInMemory returns the real output', async () => {
  const planDefinition = chain([{}], { sensitive, output: { token: '${params.token}' } });
  expect(await runInMemory({ name: 'echo', planDefinition }, { token: TOKEN })).toEqual({ token: TOKEN });
});
