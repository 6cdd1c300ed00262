import { readFileSync } from 'node:fs';
import { ERROR_CODES, WARNING_CODES } from '../../src/plan/check/findings.ts';
import { checkPlan } from '../../src/plan/check/index.ts';
import { planDefinitionSchema } from '../../src/plan/schema.ts';

const task = (addressName, more = {}) => ({ queueName: 'q', addressName, ...more });
const shift = (fromState, stateName, more = {}) => ({ fromState, stateName, ...more });
const done = (fromState, stateName, more = {}) => shift(fromState, stateName, { on: 'done', ...more });
const runs = (...itemActions) => ({ itemActions });
const reads = (expression) => ({ assign: { out: `\${${expression}}` } });
const rpc = (more = {}) => ({ exchange: 'shop', format: 'json', timeout: '1m', ...more });
const plan = (...items) => ({ items });
const oneStep = (...actions) => plan(done('INIT', 'A', runs(...actions)), done('A', 'END'));
const once = { idempotent: false, timeout: '1m' };
/** INIT leads to JOIN by way of LEFT or RIGHT. */
const diamond = (left, right, ...rest) =>
  plan(
    done('INIT', 'LEFT', { when: 'params.left', ...left }),
    done('INIT', 'RIGHT', right),
    done(['LEFT', 'RIGHT'], 'JOIN'),
    ...rest,
  );

const monthly = (lastItem) =>
  plan(
    done('INIT', 'WAITING'),
    shift('WAITING', 'CHARGING', { on: { after: '30d' }, ...runs(task('charge', { compensate: task('refund') })) }),
    done('CHARGING', 'WAITING', lastItem),
    shift('WAITING', 'END'),
  );

test('a cycle with a `commit` may hold an undo', () => {
  expect(findingsOf(monthly({ commit: true }))).toEqual([]);
});

test('a result may be missing after `clear`, and after a later round has skipped its step', () => {
  const cleared = plan(
    done('INIT', 'A', runs(task('a'))),
    done('A', 'B', { clear: ['a'] }),
    done('B', 'END', reads('results.a')),
  );
  const skipped = plan(
    done('INIT', 'A', runs(task('a'))),
    done('A', 'B', reads('results.a')),
    shift('B', 'A', runs(task('a', { when: 'params.again' }))),
    shift('B', 'END'),
  );
  for (const each of [cleared, skipped])
    expect(findingsOf(each).map(({ code }) => code)).toEqual(['RESULT_MAY_BE_MISSING']);
});

function findingsOf(definition) {
  const { errors, warnings } = checkPlan(planDefinitionSchema.parse(definition));
  expect(errors.filter(({ code }) => !ERROR_CODES.includes(code))).toEqual([]);
  return [...errors, ...warnings];
}

const ACTION = 'items[0].itemActions[0]';
const provoked = [
  [
    'NO_TIMEOUT',
    ACTION,
    oneStep(rpc({ timeout: undefined }), rpc({ name: 'b', timeout: undefined, reply: false })),
    /never answer/,
  ],
  ['NO_TIMEOUT', `${ACTION}.compensate`, oneStep(rpc({ compensate: rpc({ timeout: undefined }) })), /never answer/],
  ['UNSUPPORTED_BY_FORMAT', `${ACTION}.runTimeout`, oneStep(rpc({ runTimeout: '1m' })), /Use "timeout"/],
  ['UNSUPPORTED_BY_FORMAT', `${ACTION}.compensate.idempotent`, oneStep(rpc({ compensate: rpc(once) })), /cannot claim/],
  ...['shiftline.replies', 'shiftline.events', 'amq.default', 'amq.rabbitmq.log'].map((exchange) => [
    'INVALID_NAME',
    `${ACTION}.exchange`,
    oneStep(rpc({ exchange })),
    /reserved/,
  ]),
  ['INVALID_NAME', `${ACTION}.exchange`, oneStep(rpc({ exchange: '${params.to}' })), /plain text/],
  ['INVALID_NAME', `${ACTION}.routingKey`, oneStep(rpc({ routingKey: 'é'.repeat(128) })), /255 bytes/],
  ['INVALID_NAME', `${ACTION}.headers.BCC`, oneStep(rpc({ headers: { BCC: 'x' } })), /further queues/],
  [
    'INVALID_NAME',
    `${ACTION}.headers.id`,
    oneStep(task('t', { format: 'celery', reply: false, headers: { id: 1 } })),
    /Celery/,
  ],
  [
    'INVALID_QUEUE_NAME',
    `${ACTION}.queueName`,
    oneStep(task('t', { queueName: 'shiftline.answers.json.1' })),
    /reserved/,
  ],
  [
    'UNKNOWN_VARIABLE',
    `${ACTION}.headers.a`,
    oneStep(rpc({ headers: { a: '${reply}' }, failWhen: 'reply.no' })),
    /Only "failWhen"/,
  ],
  ['UNKNOWN_VARIABLE', `${ACTION}.failWhen`, oneStep(rpc({ failWhen: 'message.body.no' })), /Only a trigger/],
  ['NO_START', 'items', plan(shift('Init', 'A')), /Should "Init" be "INIT"/],
  ['DUPLICATE_TRANSITION', 'items[1]', plan(shift('INIT', 'A'), shift(['INIT'], 'A')), /items\[0\]/],
  ['INVALID_EXPRESSION', 'items[0].when', plan(shift('INIT', 'A', { when: 'params.a >' })), /does not parse/],
  [
    'INVALID_EXPRESSION',
    'items[0].itemActions[0].input.a[0]',
    oneStep(task('x', { input: { a: ['${1'] } })),
    /never closed/,
  ],
  ['INVALID_EXPRESSION', 'items[0].when', plan(shift('INIT', 'A', { when: "params.a.matches('(')" })), /RE2/],
  ['INVALID_EXPRESSION', 'items[0].assign.out', plan(done('INIT', 'A', reads("now + duration('2 days')"))), /"2d"/],
  ['UNKNOWN_VARIABLE', 'items[0].assign.out', plan(done('INIT', 'A', reads('result.a'))), /"results"/],
  ['UNKNOWN_VARIABLE', 'items[0].assign.out', plan(done('INIT', 'A', reads('error.code'))), /"failed"/],
  ['UNKNOWN_VARIABLE', 'items[0].itemActions[0].input', oneStep(task('x', { input: '${item}' })), /forEach/],
  ['UNKNOWN_VARIABLE', 'output', { ...plan(done('INIT', 'A')), output: '${pipeline.plan_name}' }, /mean "planName"/],
  [
    'UNKNOWN_RESULT',
    'items[1].assign.out',
    plan(done('INIT', 'A', runs(task('charge'))), done('A', 'B', reads('results.charg.id'))),
    /mean "charge"/,
    'INIT A',
  ],
  [
    'UNKNOWN_RESULT',
    'items[0].itemActions[1].input',
    oneStep(task('x'), task('y', { input: '${results.x}' })),
    /or later/,
    'INIT',
  ],
  [
    'UNKNOWN_RESULT',
    'items[0].itemActions[0].compensate.input',
    oneStep(task('hold', { compensate: task('undo', { input: '${results.hld}' }) })),
    /mean "hold"/,
    'INIT',
  ],
  [
    'PARAM_CONFLICT',
    'items[3].set.k',
    diamond({ set: { k: 1 } }, {}, done('JOIN', 'END', { set: { k: 2 } })),
    /items\[0\]/,
    'INIT LEFT JOIN END',
  ],
  [
    'PARAM_CONFLICT',
    'items[1].set.k',
    plan(shift('INIT', 'A', { set: { k: 1 } }), shift('A', 'B', { when: 'params.go', set: { k: 2 } })),
    /assign/,
    'INIT A B',
  ],
  [
    'PARAM_CONFLICT',
    'items[0].set.n',
    { ...plan(done('INIT', 'A', { set: { n: '${params.n + 1}' } })), params: { required: ['n'] } },
    /assign/,
  ],
  [
    'NON_IDEMPOTENT_RETRY',
    'items[0].itemActions[0].retry',
    oneStep(task('x', { ...once, retry: {} })),
    /Remove "retry"/,
  ],
  [
    'NON_IDEMPOTENT_NO_TIMEOUT',
    'items[0].itemActions[0].compensate',
    oneStep(task('x', { compensate: task('y', { idempotent: false }) })),
    /Add "timeout"/,
  ],
  [
    'BUSY_CYCLE',
    'items[2]',
    { ...plan(done('INIT', 'A'), done('A', 'B', runs(task('x', { detached: true }))), done('B', 'A')), deadline: '1h' },
    /"A", "B"/,
    'INIT A B A',
  ],
  [
    'JOIN_TOO_LARGE',
    'states.A.join',
    { ...oneStep(task('x'), task('y', { detached: true })), states: { A: { join: 2 } } },
    /at most 1/,
  ],
  ['DUPLICATE_RESULT', 'items[0].itemActions[1]', oneStep(task('x'), task('x', { queueName: 'other' })), /own "name"/],
  ['INVALID_QUEUE_NAME', 'items[0].itemActions[0].queueName', oneStep(task('x', { queueName: 'amq.x' })), /reserved/],
  ['INVALID_QUEUE_NAME', 'queues[0]', { ...oneStep(), queues: ['é'.repeat(200)] }, /255 bytes/],
  ['INVALID_NAME', 'items[0].itemActions[0].addressName', oneStep(task('a\nb')), /control/],
  [
    'UNLISTED_TARGETS',
    'items[0].itemActions[0].queueName',
    oneStep(task('x', { queueName: '${params.q}' })),
    /"queues"/,
  ],
  ['UNLISTED_TARGETS', 'items[0].itemActions[0].plan', oneStep({ plan: '${params.p}' }), /"plans"/],
  ['INVALID_SCHEMA', 'items[0].form', plan(shift('INIT', 'A', { form: { type: 'text' } })), /string/],
  ['INVALID_TIMER', 'items[0].on.after', plan(shift('INIT', 'A', { on: { after: '2 days' } })), /"2d"/],
  ['INVALID_TIMER', 'items[0].on.at', plan(shift('INIT', 'A', { on: { at: '2030-01-01T09:00' } })), /zone/],
  ['INVALID_TRIGGER', 'triggers[0].cron', { ...oneStep(), triggers: [{ cron: 'daily' }] }, /five fields/],
  ['INVALID_FOR_EACH', 'items[0].itemActions[0].forEach', oneStep(task('x', { forEach: 'params.lines' })), /\$\{/],
  ['NO_START', 'items[0].itemActions[0].plan.items', oneStep({ plan: plan() }), /INIT/],
  [
    'INVALID_QUEUE_NAME',
    'onFailure[0].planDefinition.items[0].itemActions[0].queueName',
    { ...oneStep(), onFailure: [{ planDefinition: oneStep(task('x', { queueName: 'amq.x' })) }] },
    /reserved/,
  ],

  ['UNREACHABLE_STATE', 'items[1].fromState', plan(done('INIT', 'REVIEW'), shift('REVEIW', 'REVIEW')), /mean "REVIEW"/],
  [
    'NO_END',
    'items[0].stateName',
    plan(shift('INIT', 'A'), shift('A', 'A', { on: { after: '1h' } }), shift('INIT', 'END')),
    /never end/,
    'INIT A',
  ],
  [
    'RESULT_MAY_BE_MISSING',
    'items[3].assign.out',
    diamond(runs(task('x')), {}, done('JOIN', 'END', reads('results.x'))),
    /has\(results.x\)/,
    'INIT RIGHT JOIN',
  ],
  [
    'RESULT_MAY_BE_MISSING',
    'output',
    { ...oneStep(task('x'), task('y')), states: { A: { join: 1 } }, output: '${results.x}' },
    /finished/,
    'INIT A END',
  ],
  [
    'RESULT_MAY_BE_MISSING',
    'output',
    { ...oneStep(task('x', { when: 'params.a' })), output: '${results.x}' },
    /skipped/,
    'INIT A END',
  ],
  [
    'RESULT_MAY_BE_NULL',
    'output',
    { ...oneStep(task('x', { optional: true })), output: '${results.x.id}' },
    /!= null/,
    'INIT A END',
  ],
  [
    'PARAM_MAY_BE_MISSING',
    'items[3].assign.out',
    diamond({}, { set: { k: 1 } }, done('JOIN', 'END', reads('params.k'))),
    /"set"/,
    'INIT LEFT JOIN',
  ],
  [
    'PARAM_MAY_BE_MISSING',
    'output',
    { ...oneStep(), params: { properties: { k: {} } }, output: '${params.k}' },
    /"required"/,
    'INIT A END',
  ],
  [
    'PARAM_MAY_CONFLICT',
    'items[3].set.k',
    diamond({ set: { k: 1 } }, {}, done('JOIN', 'END', { when: '!params.left', set: { k: 2 } }), done('JOIN', 'END')),
    /may already/,
    'INIT LEFT JOIN END',
  ],
  [
    'PARAM_MAY_CONFLICT',
    'items[1].set.at',
    plan(done('INIT', 'A'), shift('A', 'A', { set: { at: '${now}' } }), shift('A', 'END')),
    /earlier pass/,
    'INIT A A A',
  ],
  ['SHADOWED_ITEM', 'items[1]', plan(done('INIT', 'A'), done('INIT', 'A', { when: 'params.a' })), /items\[0\]/],
  [
    'SHADOWED_ITEM',
    'items[0]',
    plan(shift('INIT', 'A', { on: { after: '2h' } }), shift('INIT', 'A', { on: { after: '90m' } })),
    /items\[1\]/,
  ],
  ['SHADOWED_ITEM', 'items[2]', plan(done('INIT', 'A'), done('A', 'B'), shift('A', 'B')), /at once/],
  [
    'NO_FALLBACK',
    'items[1].when',
    plan(done('INIT', 'A', { when: 'params.n > 1' }), done('INIT', 'B', { when: 'params.n < 1' })),
    /no "when"/,
  ],
  [
    'NO_UNDO',
    'items[0].itemActions[0]',
    plan(done('INIT', 'A', runs(task('pay', once))), done('A', 'B', runs(task('ship'))), done('B', 'END')),
    /"compensate"/,
    'INIT A',
  ],
  ['UNDO_IN_CYCLE', 'items[1].itemActions[0]', monthly({}), /"commit": true/, 'INIT WAITING CHARGING'],
  [
    'INVALID_FOR_EACH',
    'items[0].itemActions[0]',
    oneStep(task('do-${item}', { forEach: '${params.kinds}' })),
    /Give the action a "name"/,
  ],
  [
    'CYCLE_MAY_SPIN',
    'items[1]',
    plan(done('INIT', 'END', { when: 'params.a' }), done('INIT', 'INIT')),
    /same answer/,
    'INIT INIT',
  ],
  ['UNKNOWN_STATE', 'states.ENDD', { ...oneStep(), states: { ENDD: { end: 'failed' } } }, /mean "END"/],
  ['UNKNOWN_STATE', 'output', { ...oneStep(), output: '${visits.NOWHERE}' }, /NOWHERE/],
  ['IGNORED_FIELD', 'states.A.end', { ...oneStep(), states: { A: { end: 'failed' } } }, /Items leave/],
  ['SENSITIVE_EXPOSED', 'searchable[0]', { ...oneStep(), sensitive: ['pin'], searchable: ['pin'] }, /a search/],
  [
    'SENSITIVE_TIMER',
    'items[0].on',
    { ...plan(shift('INIT', 'A', { on: { at: '${params.born}' } })), sensitive: ['born'] },
    /when it is due/,
  ],
  ['UNKNOWN_SENSITIVE', 'sensitive[0]', { ...oneStep(task('login')), sensitive: ['login'] }, /mean "results.login"/],
];

test.each(provoked.map(([code, path, definition, message, route]) => ({ code, path, definition, message, route })))(
  '$code at $path',
  ({ code, path, definition, message, route }) => {
    expect(findingsOf(definition)).toEqual([
      { code, path, message: expect.stringMatching(message), example: route?.split(' ') },
    ]);
  },
);

test('without a broker, each action and trigger that needs one is named', () => {
  const child = oneStep(task('x', { compensate: rpc() }));
  const definition = { ...oneStep(task('y'), { plan: child }), triggers: [{ event: 'e' }, { queue: 'in' }] };
  const { warnings } = checkPlan(planDefinitionSchema.parse(definition), 'p', { hasBroker: false });
  expect(warnings.map(({ code, path }) => `${code} ${path}`)).toEqual([
    'NEEDS_BROKER triggers[1]',
    `NEEDS_BROKER items[0].itemActions[1].plan.${ACTION}.compensate`,
  ]);
});

test.each([
  ['queueName', rpc({ queueName: 'q' })],
  ['routingKey', task('x', { routingKey: 'k' })],
  ['addressName', rpc({ format: 'nestjs' })],
  ['failWhen', task('x', { failWhen: 'true' })],
  ['failWhen', rpc({ reply: false, failWhen: 'true' })],
  ['headers.a', rpc({ headers: { a: ['x'] } })],
  ['format', { plan: 'child', format: 'json' }],
  ['compensate.reply', rpc({ compensate: task('x', { reply: true }) })],
])('the schema refuses a %s that does not fit its action', (field, action) => {
  const paths = planDefinitionSchema.safeParse(oneStep(action)).error?.issues.map(({ path }) => path.join('.'));
  expect(paths).toEqual([`items.0.itemActions.0.${field}`]);
});

test('every code is provoked and documented', () => {
  const manual = readFileSync(new URL('../../docs/changing-plans.md', import.meta.url), 'utf8');
  const codes = [...ERROR_CODES, ...WARNING_CODES];
  expect(new Set([...provoked.map(([code]) => code), 'PARTLY_CHECKED', 'NEEDS_BROKER'])).toEqual(new Set(codes));
  expect(codes.filter((code) => !manual.includes(`\`${code}\``))).toEqual([]);
});

test.each(
  Object.entries({
    'shifts alone, going round for ever': plan(
      shift('INIT', 'ON', runs(task('record'), task('record', { queueName: 'audit' }))),
      shift('ON', 'OFF', runs(task('x', { input: '${[params.any, results.record, results.ON]}' }))),
      shift('OFF', 'ON'),
    ),
    'an order': {
      ...plan(
        done(
          'INIT',
          'RESERVING',
          runs(task('hold', { compensate: task('release', { input: '${[results.hold.id, error]}' }) })),
        ),
        done('RESERVING', 'REVIEW', { when: 'params.total > 1000' }),
        done('RESERVING', 'APPROVED'),
        shift('REVIEW', 'APPROVED'),
        shift('REVIEW', 'EXPIRED', { on: { after: '2d' } }),
        done('APPROVED', 'CHARGING', runs(task('charge', once))),
        done('CHARGING', 'PLACED', { set: { receiptId: '${results.charge.id}' }, ...runs(task('notify')) }),
      ),
      states: { EXPIRED: { end: 'failed' } },
      output: '${params.receiptId}',
    },
    'a counted loop': plan(
      done('INIT', 'A'),
      done('A', 'A', { when: 'visits.A < 5', set: { k: '${params.a}' } }),
      done('A', 'END'),
    ),
    'a loop that reads its last result': plan(
      done('INIT', 'A'),
      done('A', 'B', runs(task('x', { input: '${has(results.x) ? results.x.next : null}' }))),
      done('B', 'A', { when: 'results.x.more' }),
      done('B', 'END', { when: '!results.x.more' }),
    ),
    'a guard that proves presence further on': diamond(
      runs(task('x')),
      {},
      done('JOIN', 'END', { when: '!has(results.x)' }),
      done('JOIN', 'NEXT'),
      done('NEXT', 'END', reads('results.x')),
    ),
    'a tested optional result': {
      ...oneStep(task('x', { optional: true })),
      output: '${[results.x, results.x != null ? results.x.id : 0, results.x.?id]}',
    },
    'an optional result behind has()': {
      ...oneStep(task('x', { optional: true })),
      output: '${[has(results.x) ? results.x.id : 0, results.?x.hasValue() && results.x.ok]}',
    },
    'functions on numbers': plan(
      done('INIT', 'A', reads('round(sum(params.a), 2) + floor(abs(min([ceil(1.5), max([1])])))')),
    ),
    'one result from opposite actions': {
      ...oneStep(task('x', { name: 'r', when: 'params.n >= 1' }), task('y', { name: 'r', when: 'params.n<1' })),
      output: '${results.r}',
    },
    'one param set on separate branches': diamond(
      { set: { k: 1 } },
      { set: { k: 2 } },
      { fromState: ['LEFT', 'RIGHT'], on: { signal: 's' } },
    ),
    'a default for a param': diamond(
      { set: { k: 1 } },
      {},
      done('JOIN', 'END', { when: '!has(params.k)', set: { k: 2 } }),
      done('JOIN', 'END'),
    ),
    'results from signals, forms, shifts and reminders': plan(
      shift('INIT', 'A', { on: { signal: 'paid' }, when: 'results.paid.ok' }),
      { fromState: 'A', on: { after: '1d' }, set: { remindedAt: '${now}' } },
      shift('A', 'B', { form: {}, params: { required: ['by'] }, ...runs(task('x')) }),
      shift('B', 'C', reads('[results.paid, results.B.note, results.x, params.by]')),
    ),
    'a quorum of a fan-out': {
      ...oneStep(task('x', { forEach: '${params.l}', input: '${[item, index]}' })),
      states: { A: { join: 3 } },
      output: '${results.x}',
    },
    'a handled failure': {
      ...plan(
        done('INIT', 'A', runs(task('x', once))),
        done('A', 'END'),
        shift('A', 'BAD', { on: 'failed', when: "error.code == 'X'" }),
      ),
      states: { BAD: { end: 'failed', error: { message: '${error.message}' } } },
    },
  }),
)('%s has no findings', (_name, definition) => expect(findingsOf(definition)).toEqual([]));

test('a computed address may make any result', () => {
  const definition = { ...oneStep(task('${params.step}')), output: '${results.any}' };
  expect(findingsOf(definition).map(({ code }) => code)).toEqual(['RESULT_MAY_BE_MISSING']);
});

describe('large plans', () => {
  const ladder = (length, more) =>
    plan(
      done('INIT', 'S0', runs(task('r0'))),
      ...Array.from({ length }, (_, at) => [
        done(`S${at}`, `S${at + 1}`, { when: `results.r${at}.left`, ...runs(task(`r${at + 1}`)), ...more(at) }),
        done(`S${at}`, `S${at + 1}`, runs(task(`r${at + 1}`))),
      ]).flat(),
    );

  test('2^1000 routes are checked in full, and findings are bounded', () => {
    expect(checkPlan(ladder(1000, (at) => ({ set: { [`k${at}`]: at } })))).toEqual({ errors: [], warnings: [] });
    const { errors, warnings } = checkPlan(ladder(1000, (at) => ({ set: { k: at }, ...reads(`results.no${at}`) })));
    expect([errors.length, warnings.length]).toEqual([25, 25]);
  });

  test('a plan past the allowance says that it is only partly checked', () => {
    const { errors, warnings } = checkPlan(ladder(6000, () => ({})));
    expect([errors, warnings.map(({ code }) => code)]).toEqual([[], ['PARTLY_CHECKED']]);
  });
});

test('has() is false for a null, so only `in` proves that such a param is unset', () => {
  const codesWith = (when) =>
    findingsOf(
      diamond({ set: { k: null } }, {}, done('JOIN', 'END', { when, set: { k: 2 } }), done('JOIN', 'END')),
    ).map(({ code }) => code);
  expect(codesWith('!has(params.k)')).toEqual(['PARAM_MAY_CONFLICT']);
  expect(codesWith("!('k' in params)")).toEqual([]);
});
