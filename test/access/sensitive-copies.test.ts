/** What a consumer reported is searched for secrets wherever it is copied, and a caller's text beside it is not. */
import { z } from 'zod';
import { runOutcome } from '../../src/app/run.ts';
import { redactorOf } from '../../src/redaction/redactor.ts';
import { plan } from '../../src/sdk/builder/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { action, chain, does, given, HIDDEN } from './sensitive-runs.ts';

const CVV = 'zyx';
const REPORT = { id: 'ch_1', avs: `cvv ${CVV} ok` };
const SHOWN = { id: 'ch_1', avs: `cvv ${HIDDEN} ok` };
const charge = action('charge', { input: '${params.cvv}' });
const start = (steps: object[], more = {}, params = {}) =>
  given(chain(steps, { sensitive: ['cvv'], ...more }), { cvv: CVV, ...params });
function afterCharge(steps: object[], more = {}, params = {}) {
  const run = start([does(charge), ...steps], more, params);
  run.complete('charge', REPORT);
  return run;
}
/** Messages hold the real values. */
function readable(run: ReturnType<typeof given>) {
  run.messages.length = 0;
  return run.everything();
}

test("a short secret stays hidden in the results of the builder's longer parallel branch", async () => {
  const built = plan('pay', { params: z.object({ cvv: z.string() }), sensitive: ['cvv'] }).parallel('both', {
    left: (flow) =>
      flow
        .run(
          'charge',
          ({ params }) => params.cvv,
          (cvv) => ({ avs: `cvv ${cvv} ok`, cvv }),
        )
        .run(
          'size',
          ({ results }) => results.charge.cvv,
          (cvv) => cvv.length,
        ),
    right: (flow) =>
      flow.run(
        'other',
        () => 1,
        () => 2,
      ),
  });
  const run = await createTestKit({ plans: [built] }).run(built, { cvv: CVV });
  expect(run.results).toMatchObject({ charge: { avs: SHOWN.avs, cvv: HIDDEN }, size: 3 });
  expect(JSON.stringify([run, ...run.children].map(({ pipeline, tasks }) => [pipeline, tasks]))).not.toContain(CVV);
});

describe.each([
  ['a copy', '${results.charge}', SHOWN],
  ['a nested copy', { all: [1, { avs: '${results.charge.avs}' }] }, { all: [1, { avs: SHOWN.avs }] }],
  ['text', ['Got ${results.charge.avs}', 'Got ${results.charge.id}'], [HIDDEN, 'Got ch_1']],
  ['a computed value', '${has(results.charge) ? results.charge : null}', { id: 'ch_1', avs: HIDDEN }],
])('%s of a report', (_what, copy, shown) => {
  test('is hidden in params and results, however often it is copied, and the output has it as it came', () => {
    const steps = [{ assign: { copy } }, { set: { again: '${results.copy}' } }, {}];
    const run = afterCharge(steps);
    expect(run.view()).toMatchObject({ results: { copy: shown }, params: { again: shown } });
    expect(readable(run)).not.toContain(CVV);
    expect(JSON.stringify(afterCharge(steps, { output: '${params.again}' }).view().output)).toContain(REPORT.avs);
  });

  test('reaches the next consumer as it is', () => {
    const run = afterCharge([{ assign: { copy }, ...does(action('next')) }, {}]);
    expect(JSON.stringify(run.message('next').results.copy)).toContain(REPORT.avs);
  });

  test('is hidden in a child that is not given the secret, in what its consumer repeats, and on its return', () => {
    const inner = does(action('inner', { input: '${params.copy}' }));
    const child = chain([inner, {}], { output: ['${params.copy}', '${results.inner}'] });
    const run = afterCharge([does({ name: 'sub', plan: child, input: { copy } }), {}]);
    run.complete('inner', REPORT);
    expect(run.views()[1].params).toEqual({ copy: shown });
    expect(run.view().results.sub).toEqual([shown, SHOWN]);
    expect(readable(run)).not.toContain(CVV);
  });
});

test('the elements of a fan-out stay reported through children', () => {
  const each = { name: 'sub', plan: chain([{}], { output: '${params}' }), forEach: '${results.charge}' };
  const run = start([does(charge), does(each), {}]);
  run.complete('charge', [{ id: 'ch_0' }, REPORT]);
  expect(run.view().results.sub).toEqual([{ id: 'ch_0' }, SHOWN]);
  expect(readable(run)).not.toContain(CVV);
});

test("a child's report is searched in its parent for a secret that only one of them has", () => {
  const output = '${results.inner}';
  const ignorant = start([does({ name: 'sub', plan: chain([does(action('inner')), {}], { output }), input: {} }), {}]);
  ignorant.complete('inner', REPORT);
  expect(ignorant.view().results.sub).toEqual(SHOWN);

  const minting = chain([does(action('mint'), action('inner')), {}], { output, sensitive: ['results.mint'] });
  const run = given(chain([does({ name: 'sub', plan: minting }), {}]), {});
  run.complete('mint', CVV);
  run.complete('inner', REPORT);
  expect(run.view().results.sub).toEqual(SHOWN);
});

test('a copy that is replaced is judged by its new value', () => {
  const steps = [{ assign: { copy: 'Got ${results.charge.avs}' } }, { assign: { copy: '${params.guess}' } }, {}];
  expect(afterCharge(steps, {}, { guess: CVV }).view().results.copy).toBe(CVV);
});

test.each([CVV, 'abc'])("a caller's guess %s reads the same beside a report, in a child too", (guess) => {
  const mixed = {
    list: ['${results.charge.avs}', '${params.guess}'],
    harmless: '${params.guess} ${results.charge.id}',
    telling: '${params.guess} ${results.charge.avs}',
  };
  const shown = { list: [SHOWN.avs, guess], harmless: `${guess} ch_1`, telling: HIDDEN };
  const child = { name: 'sub', plan: chain([{}], { output: '${params}' }), input: '${results.mixed}' };
  const run = afterCharge([{ assign: { mixed }, ...does(child) }, {}], {}, { guess });
  expect(run.view().results).toMatchObject({ mixed: shown, sub: shown });
  expect(run.views()[1].params).toEqual(shown);
});

test("a caller's shift is not searched in a child whose params are a whole report", () => {
  const run = afterCharge([does({ plan: chain([{ on: undefined }]), input: '${results.charge}' }), {}]);
  const [, pipelineId] = run.service.store.pipelines.keys();
  run.submit({ op: 'shift', pipelineId, toState: 'S1', params: { guess: CVV } });
  expect(run.views()[1].params).toEqual({ ...SHOWN, guess: CVV });
});

test("the plan's caller gets a copied report as it came", () => {
  const run = afterCharge([{}], { output: '${results.charge}' });
  const { pipeline } = run.service.record(run.id);
  expect(JSON.parse(runOutcome(pipeline, redactorOf(pipeline)) as string)).toEqual(REPORT);
});

test('an element that is read by its index keeps what is hidden in it', () => {
  const assign = { pin: '${params.cards[0].pin}', avs: '${results.list[1]}' };
  const steps = [{ assign: { list: [0, '${results.charge.avs}'] } }, { assign }, {}];
  const run = afterCharge(steps, { sensitive: ['cvv', 'cards.pin'] }, { cards: [{ pin: 'wvu' }] });
  expect(run.view().results).toMatchObject({ pin: HIDDEN, avs: SHOWN.avs });
});
