import { parseJson } from '../../src/common/json/exact.ts';
import { SecretMatcher } from '../../src/common/secrets/secret-matcher.ts';
import { fullMessage } from '../../src/delivery/encode.ts';
import { action, chain, does, given, HIDDEN, sensitive, TOKEN } from './sensitive-runs.ts';

test('a plan that hides nothing stores nothing for it', () => {
  const run = given(chain([{ set: { copy: '${params.token}' }, ...does(action('a')) }, {}]));
  expect(run.message('a').params.copy).toBe(TOKEN);
  expect(run.service.record(run.id).pipeline.secrets).toBeUndefined();
});

test('only an explicit input carries the value, and a result is not sensitive for that', () => {
  const actions = does(action('charge', { input: { token: '${params.token}' } }), action('log'));
  const run = given(chain([actions, {}], { sensitive }));
  expect(run.message('charge').input).toEqual({ token: TOKEN });
  expect(run.message('log').params).toEqual({ token: HIDDEN, orderId: 'order-7' });
  run.complete('charge', { id: 'ch_1', note: `Charged ${TOKEN}.`, [TOKEN]: 1 });
  expect(run.view().results.charge).toEqual({ id: 'ch_1', note: HIDDEN, [HIDDEN]: HIDDEN });
});

test.each([
  ['${params.token}', HIDDEN],
  ['Bearer ${params.token}', HIDDEN],
  ['${size(params.token)}', HIDDEN],
  ["${params['to' + 'ken']}", HIDDEN],
  ['${params.?token.orValue("")}', HIDDEN],
  ['${[params].map(p, p.token.upperAscii())}', HIDDEN],
  ['${params}', { token: HIDDEN, orderId: 'order-7' }],
  [
    { id: '${params.orderId}', deep: ['${params.token}'] },
    { id: 'order-7', deep: HIDDEN },
  ],
  ['${params.orderId + "!"}', 'order-7!'],
])('%j is hidden as far as it reads a sensitive value, through set, assign and output', (made, shown) => {
  const steps = [{ set: { made } }, { assign: { copy: '${params.made}' } }];
  const { params, results, output } = given(chain(steps, { sensitive, output: { out: '${results.copy}' } })).view();
  expect([params.made, results.copy, output.out]).toEqual([shown, shown, shown]);
});

test.each([
  ['card.number', { card: { number: TOKEN, brand: 'visa' } }, { card: { number: HIDDEN, brand: 'visa' } }],
  ['cards[].number', { cards: [{ number: TOKEN, n: 1 }] }, { cards: [{ number: HIDDEN, n: 1 }] }],
  ['params.token', { token: TOKEN }, { token: HIDDEN }],
  ['a.b', { 'a.b': TOKEN }, { 'a.b': HIDDEN }],
  [
    '__proto__',
    parseJson(`{"__proto__":"${TOKEN}","constructor":1}`),
    parseJson(`{"__proto__":"${HIDDEN}","constructor":1}`),
  ],
])('%s names what a reader would think', (name, params, shown) => {
  expect(JSON.stringify(given(chain([{}], { sensitive: [name] }), params).view().params)).toBe(JSON.stringify(shown));
});

test('a computed input, and a replaced result, stay hidden where they are repeated', () => {
  const steps = [
    does(action('login')),
    does(action('call', { input: ['${results.login}', '${params.token.upperAscii()}'] })),
    { assign: { login: null }, ...does(action('after')) },
    {},
  ];
  const run = given(chain(steps, { sensitive: ['token', 'results.login'] }));
  run.complete('login', { session: 'session_canary' });
  run.complete('call', `sent session_canary and ${TOKEN.toUpperCase()}`);
  expect(run.message('after').results.call).toBe(HIDDEN);
  expect(run.everything()).not.toMatch(/canary/i);
});

test('an echo that a shift or a set turns into a param is hidden there too', () => {
  const asks = does(action('a', { input: '${params.token}' }));
  const run = given(chain([asks, { on: undefined, set: { kept: '${results.a}' } }], { sensitive }));
  const report = { toState: 'S2', result: `got ${TOKEN}`, params: { seen: { text: `saw ${TOKEN}`, n: 1 } } };
  run.submit({ op: 'shift', pipelineId: run.id, taskId: run.message('a').id, ...report });
  expect(run.view().params).toMatchObject({ kept: HIDDEN, seen: { text: HIDDEN, n: 1 } });
});

test('on failure the undo gets its value, and errors and hooks do not', () => {
  const hold = action('hold', { input: '${params.token}', compensate: action('release') });
  const run = given(chain([does(hold), does(action('charge')), {}], { sensitive, onFailure: [action('tell')] }));
  run.complete('hold', 1);
  run.fail('charge', { message: `Bad ${TOKEN}`, code: TOKEN, details: { sent: [TOKEN] } });
  expect(run.message('release').undo.input).toBe(TOKEN);
  run.complete('release');
  expect(run.view().error).toEqual({ message: `Bad ${HIDDEN}`, code: HIDDEN, details: { sent: [HIDDEN] } });
  expect(run.message('tell').params.token).toBe(HIDDEN);
  expect(run.everything()).not.toContain('canary');
});

test("a plan's own error keeps its words", () => {
  const error = { message: '${params.orderId}: ${params.token.substring(13)} refused', details: { all: '${params}' } };
  expect(given(chain([{}], { sensitive, states: { S1: { end: 'failed', error } } })).view().error).toEqual({
    message: `order-7: ${HIDDEN} refused`,
    details: { all: { token: HIDDEN, orderId: 'order-7' } },
  });
});

test("a fan-out's sensitive results are hidden before they are gathered, in an undo's error too", () => {
  const mint = action('mint', { forEach: '${[1, 2]}', maxParallel: 1, compensate: action('revoke') });
  const run = given(chain([does(mint), {}], { sensitive: ['results.mint'] }), {});
  run.complete('mint', 'key_canary');
  run.fail('mint', { message: 'No more' });
  run.fail('revoke', { message: 'Cannot revoke key_canary' });
  expect(run.view().error.message).toBe(`Cannot revoke ${HIDDEN}`);
  expect(run.everything()).not.toContain('canary');
});

test("a signal's payload is sensitive under its result's name", () => {
  const run = given(
    chain([{ on: { signal: 'otp' }, set: { code: '${results.otp.code}' } }], { sensitive: ['results.otp'] }),
  );
  run.submit({ op: 'signal', pipelineId: run.id, name: 'otp', payload: { code: 'otp_canary' } });
  expect(run.view()).toMatchObject({ params: { code: HIDDEN }, results: { otp: HIDDEN } });
});

test("a paused pipeline hides a kept shift's param in that shift's result", () => {
  const run = given(chain([does(action('a')), { on: undefined }], { sensitive }), {});
  run.submit({ op: 'pause', pipelineId: run.id });
  const report = { toState: 'S2', params: { token: TOKEN }, result: `made ${TOKEN}` };
  run.submit({ op: 'shift', pipelineId: run.id, taskId: run.message('a').id, ...report });
  expect(run.view()).toMatchObject({ phase: 'paused', results: { a: `made ${HIDDEN}` } });
});

test.each([
  ['drops', { sensitive }, {}],
  ['adds', {}, { sensitive }],
])('after a migration that %s the name, the value and what came of it are hidden', (_what, before, after) => {
  const steps = [{ set: { upper: '${params.token.upperAscii()}' }, ...does(action('a')) }, {}];
  const run = given(chain(steps, before));
  const { id: planId } = run.service.plans.register('p', chain(steps, after));
  expect(run.submit({ op: 'migrate', pipelineId: run.id, planId })).toBeUndefined();
  const shown = { token: HIDDEN, upper: HIDDEN, orderId: 'order-7' };
  expect(run.view().params).toEqual(shown);
  expect(JSON.parse(fullMessage(run.service.findTask(run.message('a').id))).params).toEqual(shown);
});

test('a report is redacted that repeats a value which became sensitive after its task went out', () => {
  const steps = [does(action('a')), does(action('b')), {}];
  const run = given(chain(steps));
  const { id: planId } = run.service.plans.register('p', chain(steps, { sensitive }));
  run.submit({ op: 'migrate', pipelineId: run.id, planId });
  run.complete('a', { note: `paid to ${TOKEN}`, amount: 5 });
  expect(run.message('b').results).toEqual({ a: { note: HIDDEN, amount: 5 } });
});

test("an undo's results do not repeat its round's secret, though that became sensitive only later", () => {
  const charge = action('charge', { compensate: action('refund') });
  const items = [
    { fromState: 'INIT', stateName: 'AUTH', ...does(action('auth')) },
    { fromState: 'AUTH', stateName: 'CHARGE', on: 'done', ...does(charge) },
    { fromState: 'CHARGE', stateName: 'INIT', on: 'done' },
  ];
  const run = given({ items }, {});
  for (const round of [1, 2]) {
    run.submit({ op: 'shift', pipelineId: run.id, toState: 'AUTH' });
    run.complete('auth', { token: `tok_of_round_${round}` });
    run.complete('charge', { note: `used tok_of_round_${round}`, round });
  }
  const { id: planId } = run.service.plans.register('p', { items, sensitive: ['results.auth.token'] });
  run.submit({ op: 'migrate', pipelineId: run.id, planId });
  run.submit({ op: 'cancel', pipelineId: run.id });
  run.complete('refund');
  expect(run.message('refund').results).toEqual({ auth: { token: HIDDEN }, charge: { note: HIDDEN, round: 1 } });
});

test('a loop that copies a value into itself does not double its marks for ever', () => {
  const items = [
    { fromState: 'INIT', stateName: 'A', on: 'done', assign: { x: 0 } },
    { fromState: 'A', stateName: 'B', on: 'done', when: 'visits.A < 40', assign: { x: 0 } },
    { fromState: 'B', stateName: 'C', on: 'done', assign: { x: { a: '${results.x}', b: '${results.x}' } } },
    { fromState: 'C', stateName: 'A', on: 'done', ...does(action('turn')) },
    { fromState: 'A', stateName: 'END', on: 'done' },
  ];
  const run = given({ items, sensitive: ['results.x.secret'] });
  for (let turn = 1; turn < 40; turn += 1) run.complete('turn');
  expect(run.view().phase).toBe('completed');
  expect(JSON.stringify(run.service.record(run.id).pipeline.secrets).length).toBeLessThan(20_000);
});

test.each([
  [
    ['p@ss "word"'],
    'u=p%40ss%20%22word%22 f=p%40ss+%22word%22 j=p@ss \\"word\\"',
    `u=${HIDDEN} f=${HIDDEN} j=${HIDDEN}`,
  ],
  [['abcdefgh', 'efghijkl'], 'xabcdefghijklx', `x${HIDDEN}x`],
  [['123'], 'code 123, order 51234', `code ${HIDDEN}, order 51234`],
  [['', 'a', '12'], 'a 12', 'a 12'],
  [['redacted', '$& (.*'], 'redacted $& (.*', `${HIDDEN} ${HIDDEN}`],
  [['lone \ud800 half'], 'a lone \ud800 half', `a ${HIDDEN}`],
])('the echoes of %j in %j', (secrets, text, shown) => {
  expect(new SecretMatcher(secrets).scrub(text)).toBe(shown);
});
