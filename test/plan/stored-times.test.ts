import { enter, given, item, work } from '../engine/given.ts';

const STORED = {
  age: "${duration('12d')}",
  limit: "${duration('2d')}",
  at: "${timestamp('2030-01-01T00:00:00Z')}",
  late: "${duration('30s') - duration('2m')}",
  ages: "${[timestamp('2030-01-01') - timestamp('1830-01-01'), duration('9d')]}",
  nested: { wait: "${duration('10s')}", label: '${params.ten}' },
};
const PARAMS = {
  two: '2d',
  ten: '10s',
  nine: '9s',
  paris: '2030-01-01T00:30:00+01:00',
  london: '2029-12-31T23:45:00Z',
  midnight: '2030-01-01T01:00:00+01:00',
  day: '2030-01-01',
  local: '2030-01-01T00:00:00',
  words: '2 days',
  name: 'order-',
};

/** Stores the values, copies two of them, and then evaluates the expression. */
function run(source) {
  const items = [
    item('B', 'END', 'done', { assign: { out: `\${${source}}` } }),
    item('A', 'B', 'done', { set: { copy: '${results.age}' }, assign: { other: '${results.?limit.orValue(null)}' } }),
    item('INIT', 'A', 'done', { assign: STORED }),
  ];
  return given(items, PARAMS).pipeline;
}

test('twelve stored days are more than two', () => {
  const items = [
    item('INIT', 'A', 'done', { assign: STORED }),
    item('A', 'OVERDUE', 'done', { when: 'results.age > results.limit' }),
    item('A', 'IN_TIME', 'done'),
  ];
  expect(given(items, PARAMS).status).toBe('OVERDUE completed');
});

test.each([
  ['results.at + results.limit', '2030-01-03T00:00:00.000Z'],
  ['[results.age + results.limit, results.age - results.limit, results.limit * 2]', ['1209600s', '864000s', '345600s']],
  [
    "[results.limit == duration('2d'), results.limit != duration('48h'), results.limit in ['1d', '2d']]",
    [true, false, true],
  ],
  [
    "[results.late, duration(results.late) < duration('0s'), -results.late, abs(results.late)]",
    ['-90s', true, '90s', '90s'],
  ],
  [
    '[params.copy > results.other, results.nested.wait > params.nine, results.ages[0] > params.two]',
    [true, true, true],
  ],
  ["results.ages.filter(age, age > '10d').map(age, {'age': age}).map(each, each.age > '7d')", [true]],
  [
    '[min(results.ages), sum([results.age, params.two]), max([params.paris, params.london])]',
    ['777600s', '1209600s', '2029-12-31T23:45:00.000Z'],
  ],
  ['[results.limit == params.two, results.at == params.midnight, results.at == params.day]', [true, true, true]],
  [
    "[duration('12d') > params.two, timestamp(0) < params.paris, params.paris + duration('1h')]",
    [true, true, '2030-01-01T00:30:00.000Z'],
  ],
  [
    '[params.paris < params.london, params.london - params.paris, params.london + params.two]',
    [true, '900s', '2030-01-02T23:45:00.000Z'],
  ],
  ["[params.midnight == '2030-01-01T00:00:00Z', params.midnight < '2030-01-01T00:00:00.000001Z']", [true, true]],
  [
    '[results.at.getFullYear(), results.age.getHours(), results.limit == params.name, results.at == null]',
    [2030, 288, false, false],
  ],
])('%s is about times', (source, expected) => expect(run(source).results.out).toEqual(expected));

test.each([
  ["[params.ten < params.nine, params.ten + params.nine, params.two == '48h']", [true, '10s9s', false]],
  ['results.nested.label < params.nine', true],
  [
    "['in ' + results.limit, results.limit + '!', params.name + results.limit]",
    ['in 172800s', '172800s!', 'order-172800s'],
  ],
  ["[results.at.substring(0, 4), results.at > '2029', string(results.age) < results.limit]", ['2030', true, true]],
  ["string(params.midnight) == '2030-01-01T00:00:00Z'", false],
])('%s is about text', (source, expected) => expect(run(source).results.out).toEqual(expected));

test.each([
  ['results.at < params.local', /ISO time with its zone/],
  ['results.at == params.local', /ISO time with its zone/],
  ['results.at + params.words', /needs a duration/],
  ['results.age > params.name', /cannot compare a duration and a string/],
  ['results.age > results.at', /cannot compare a duration and a timestamp/],
])('%s fails, and is not answered as text', (source, cause) => expect(run(source).problem.message).toMatch(cause));

test('the elements of a stored list are durations in a forEach', () => {
  const action = work('each', { forEach: '${results.ages}', input: "${item > '10d'}" });
  const { attempts, message } = given(
    [item('INIT', 'A', 'done', { assign: STORED, itemActions: [action] }), item('A', 'END', 'done')],
    PARAMS,
  );
  expect(attempts.map((attempt) => message(attempt).input)).toEqual([true, false]);
});

test('a loop that wraps a stored duration in itself is analysed to an end', () => {
  const assign = { wait: "${duration('10s')}", chain: { next: '${results.?chain}', wait: '${results.?wait}' } };
  const items = [
    item('INIT', 'A', 'done', { assign }),
    item('A', 'A', 'done', { when: 'visits.A < 3', assign }),
    item('A', 'LONGER', 'done', { when: 'results.chain.next.wait > params.nine' }),
  ];
  expect(given(items, PARAMS).status).toBe('LONGER completed');
});

describe("another plan's durations", () => {
  const childWith = (source) => {
    const child = { items: [item('INIT', 'END', 'done', { assign: { out: `\${${source}}` } })] };
    const input = { age: STORED.age, limit: STORED.limit };
    return given([enter('A', { plan: 'child', input }), item('A', 'END', 'done')], {}, { plans: { child } })
      .children[0];
  };

  test.each(['params.age > params.limit', 'params.age + params.limit', "params.limit == '2d'"])(
    'are not taken for text in %s',
    (source) => expect(childWith(source).problem.message).toMatch(/put one in duration\(\) or in string\(\)/),
  );

  test('are read as the expression says', () => {
    const { results } = childWith('[duration(params.age) > params.limit, string(params.age) > params.limit]');
    expect(results.out).toEqual([true, false]);
  });
});
