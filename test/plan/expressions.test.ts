import { parseJson, stringifyJson } from '../../src/common/json/exact.ts';
import { Budget, expressionsIn, holds, inspect, render } from '../../src/plan/expressions/index.ts';

const params = parseJson(`{
  "qty": 5, "price": 1.10, "id": 3544790567247868102, "round": 1234567890123456800, "long": 0.12345678901234567891,
  "name": "Zoë😀!", "secret": "hunter2", "code": "\${params.secret}", "none": null, "due": "2030-03-31T00:30:00+01:00",
  "lines": [{"sku": "a", "cost": 2.50}, {"sku": "b", "cost": 4}], "__proto__": {"constructor": 1}, "a-b": true
}`);
const pipeline = { id: 'PPLN-1', planName: 'p', correlationId: null, idempotencyKey: null, createdAt: 0 };
const scopeOf = (more = {}) => ({ params, results: {}, visits: () => ({ A: 2 }), now: 90_000, pipeline, ...more });
const textOf = (template, more?) => stringifyJson(render(template, scopeOf(more), new Budget()));

function failureOf(source, more?) {
  try {
    render(`\${${source}}`, scopeOf(more), new Budget());
  } catch (error) {
    expect(error).toMatchObject({ code: 'EXPRESSION_FAILED', details: { expression: source } });
    return error.message;
  }
}

test.each([
  ['params.qty + 1', '6'],
  ['params.qty * 1.5', '7.5'],
  ['[params.qty / 2, 5 / 2, int(params.qty) / 2, params.qty % 2]', '[2.5,2,2,1]'],
  ['[params.id + 1, params.round + 1, -params.id]', '[3544790567247868103,1234567890123456801,-3544790567247868102]'],
  ['params.qty * 9007199254740991', '45035996273704955'],
  ['-9223372036854775808', '-9223372036854775808'],
  ['[params.id == 3544790567247868102, params.id == 3544790567247868103, params.price == 1.1]', '[true,false,true]'],
  ['[params.long > 0.12345678901234568, params.long < 0.12345678901234568]', '[false,true]'],
  ['[params.price, params.long, params.lines[0].cost]', '[1.10,0.12345678901234567891,2.50]'],
  ['params.lines[params.qty - 4].sku', '"b"'],
  ["params['a-b'] && 'a-b' in params && 'b' in ['a', 'b']", 'true'],
  [
    '[has(params.qty), has(params.none), has(params.x), has(params.x.y), has(params.none.y)]',
    '[true,false,false,false,false]',
  ],
  ['[has(params.constructor), has(params.lines[1].sku), params.__proto__.constructor]', '[false,true,1]'],
  ["{'__proto__': now, 'constructor': 2}", '{"__proto__":"1970-01-01T00:01:30.000Z","constructor":2}'],
  ["[params.?x.y.orValue('d'), params.?qty.orValue(0), params.?x]", '["d",5,null]'],
  [
    "[params.?none.orValue('d'), params.?none.hasValue(), [null][?0].orValue(1), 'none' in params]",
    '["d",false,1,true]',
  ],
  [
    '[params.?qty == 5, params.?x == null, params.?none == null, params.?x == 5, params.?qty in [5]]',
    '[true,true,true,false,true]',
  ],
  ["['😀' > '\\uff21', 'a😀' < 'a\\uff21', 'ab'.replace('', '-'), ''.replace('', '-')]", '[true,false,"-a-b-","-"]'],
  ['[visits.A, visits.NEVER, visits.constructor]', '[2,0,0]'],
  ['params.x > 1 || true', 'true'],
  ['params.x > 1 && false', 'false'],
  ['params.lines.filter(l, l.cost > 3).map(l, l.sku)', '["b"]'],
  ['[1, 2].map(a, [10, 20].map(b, b > 10, a + b))', '[[21],[22]]'],
  ['[1, 2].map(a, [5].map(b, b).map(c, a + c))', '[[6],[7]]'],
  ["[[0, 1].exists(n, 1 / n == 1), [1, 2].all(n, n < 2), {'a': 1}.exists_one(k, k == 'a')]", '[true,false,true]'],
  ['cel.bind(n, params.qty + 1, n * n)', '36'],
  ["{'a': [1, 2.0]} == {'a': [1.0, 2]} && params.none == null && params.qty != 'a'", 'true'],
  ["[size(params.name), params.name.substring(3, 4), params.name.indexOf('!')]", '[5,"😀",4]'],
  ["['a,b,'.split(','), 'a,b,c'.split(',', 2), 'a😀'.split('')]", '[["a","b",""],["a","b,c"],["a","😀"]]'],
  [
    "[' a '.trim(), params.name.upperAscii(), 'a.b'.replace('.', '$&'), ['a', 'b'].join('-')]",
    '["a","ZOë😀!","a$&b","a-b"]',
  ],
  ["'AB-12'.matches('^[A-Z]+-\\\\d+$') && 'ab'.matches('(?i)B') && 'abc'.contains('b')", 'true'],
  [
    "[string(params.id), int('12'), double('1.5'), bool('true'), type(params.name) == string]",
    '["3544790567247868102",12,1.5,true,true]',
  ],
  ["[now - pipeline.createdAt, duration('1h30m'), duration('250ms') * params.qty]", '["90s","5400s","1250ms"]'],
  ["timestamp(params.due) - duration('1d')", '"2030-03-29T23:30:00.000Z"'],
  [
    "cel.bind(t, timestamp('2030-03-31T01:30:00Z'), [t.getHours(), t.getHours('Europe/Paris'), t.getHours('-02:00'), t.getDayOfYear()])",
    '[1,3,23,89]',
  ],
])('%s', (source, expected) => expect(textOf(`\${${source}}`)).toBe(expected));

describe('templates', () => {
  test.each([
    ['${params.qty} of ${params.lines[0]}: ${params.none}', '5 of {"sku":"a","cost":2.50}: null'],
    [' ${params.id}', ' 3544790567247868102'],
    ['$${params.qty} costs $5 {x}', '${params.qty} costs $5 {x}'],
    [`\${{'a': '}'}.a}\${"'{"}\${'''it's'''}\${'\\''}`, "}'{it's'"],
    ['${params.code}', '${params.secret}'],
    ['at ${now}', 'at 1970-01-01T00:01:30.000Z'],
  ])('%s', (template, expected) => expect(render(template, scopeOf(), new Budget())).toBe(expected));

  test('keep their shape, keys and numbers', () => {
    const template = parseJson('{"__proto__":["${item}","${index}",1.0],"${key}":"${error.code}"}');
    expect(textOf(template, { item: null, index: 3, error: { code: 'X' } })).toBe(
      '{"__proto__":[null,3,1.0],"${key}":"X"}',
    );
  });

  test('share data, and do not copy it', () => {
    const copy = render(['${params}', '${params.lines}'], scopeOf(), new Budget());
    expect(copy[0]).toBe(params);
    expect(copy[1]).toBe(params.lines);
  });

  test('an unclosed one says so', () => expect(() => textOf('a ${params.qty')).toThrow(/never closed/));
});

describe('an error', () => {
  const bare = { error: { message: 'no' } };
  const full = { error: { message: 'no', code: 'X', category: 'c', details: { status: 404 } } };
  const source = "${[error.code == 'X', error['category'], error.details.status == 404, has(error.code)]}";

  test('has null for the fields that it lacks', () => {
    expect(textOf(source, bare)).toBe('[false,null,false,false]');
    expect(textOf(source, full)).toBe('[true,"c",true,true]');
    expect(textOf("${[error.?code.orValue('none'), error.details.?a.b.orValue(1)]}", bare)).toBe('["none",1]');
  });

  test('is copied as it is', () => expect(textOf('${error}', bare)).toBe('{"message":"no"}'));

  test('still fails where it is misspelt, or there is none', () => {
    expect(failureOf('error.cod', bare)).toMatch(/error.cod is missing/);
    expect(failureOf('error.code')).toMatch(/only known after a failure/);
  });
});

test('a guard is bare or wrapped, and must give a bool', () => {
  expect(holds('params.qty > 4', scopeOf(), new Budget())).toBe(true);
  expect(holds(' ${params.qty > 5} ', scopeOf(), new Budget())).toBe(false);
  expect(() => holds('params.qty', scopeOf(), new Budget())).toThrow(/true or false, not a number/);
});

test.each([
  ['params.prcie', /params.prcie is missing.*Did you mean "price"/],
  ['param.qty', /no variable "param".*"params"/],
  ['params.name.startWith("a")', /no function "startWith".*"startsWith"/],
  ['params.qty +', /does not parse/],
  ['params.none.x', /params.none is null/],
  ['params.lines[2]', /not in the list/],
  ['params.secret + 1', /cannot apply \+ to a string and a number/],
  ['params[params.secret]', /is missing/],
  ['int(params.secret)', /in int\(\)/],
  ['timestamp(params.secret)', /ISO time/],
  ["timestamp('2030-02-30T00:00:00Z')", /ISO time/],
  ["timestamp('2030-02-03T00:00:00')", /ISO time/],
  ['duration(params.secret)', /a duration/],
  ['now.getHours(params.secret)', /time zone/],
  ["'a'.matches(params.secret + '(')", /RE2/],
  ['params.id * 1e90', /more than 100 digits/],
  ['params.price / 0', /divides by zero/],
  ['1e308 * 10.0', /more than 100 digits/],
  ["{'a': 1, 'a': 2}", /same key twice/],
  ['params.x > 1 && true', /params.x is missing/],
  ['item', /forEach/],
])('%s fails, without showing data', (source, cause) => {
  expect(failureOf(source)).toMatch(cause);
  expect(failureOf(source)).not.toMatch(/hunter2|3544790567/);
});

describe('bounds', () => {
  const list = Array.from({ length: 20_000 }, (_, index) => index);
  const wide = Object.fromEntries(list.map((index) => [`k${index}`, index]));
  const large = { params: { list, wide, text: 'a'.repeat(3_000_000) } };
  const doubled = (seed, double) => `[${seed}]${`.map(x, ${double})`.repeat(40)}`;

  test.each([
    'params.list.map(a, params.list.map(b, a + b))',
    'params.list.map(a, params.list.map(b, {}))',
    'params.list.exists(a, params.list.exists(b, params.missing)) || true',
    "params.list.map(a, params.text.split(''))",
    'params.list.map(a, size(params.wide))',
    'params.list.map(a, params.text).join()',
    'params.list.map(a, params.text)',
    'params.list.map(a, params.list)',
    "params.list.map(a, now.getHours('Europe/Paris') + now.getHours('Asia/Tokyo'))",
    "params.list.map(a, 'a'.matches('[a-z]{900}' + string(a)))",
    "params.text.matches('a{900}[bc]')",
    "params.text.lastIndexOf(params.text.substring(1500000) + 'b')",
    "params.text.replace('a', params.text)",
    doubled("'ab'", 'x + x'),
    doubled('[1]', 'x + x'),
    doubled('1', '[x, x]'),
    `${doubled('1', '[x, x]')} == ${doubled('1', '[x, x]')}`,
  ])('costly expression %# is stopped', (source) => expect(failureOf(source, large)).toMatch(/more work|larger than/));

  test.each([[`${'!'.repeat(9000)}true`], [`${'('.repeat(500)}1${')'.repeat(500)}`], [Array(4000).fill(1).join('+')]])(
    'outsize source %# is refused',
    (source) => expect(failureOf(source)).toMatch(/does not parse|nests too deeply/),
  );

  test('a pattern that would backtrack is simply decided', () => {
    expect(textOf(`\${'${'a'.repeat(100)}!'.matches('^(a+)+$')}`)).toBe('false');
  });

  test('a value wrapped in itself stops at the nesting limit', () => {
    const results = { x: 1 };
    const wrap = () => Object.assign(results, render({ x: ['${results.x}'] }, scopeOf({ results }), new Budget()));
    for (let level = 1; level < 64; level += 1) wrap();
    expect(wrap).toThrow(/nests deeper than 64/);
  });

  test('one budget covers 50,000 inputs whatever else the params hold, but not 50,000 copies of them', () => {
    const budget = new Budget();
    const input = {
      n: '${item + 1}',
      at: '${index}',
      label: '${pipeline.id}-${params.wide.k7}',
      odd: '${item % 2 == 1}',
    };
    const inputs = Array.from({ length: 50_000 }, (_, index) =>
      render(input, scopeOf({ ...large, item: index, index }), budget),
    );
    expect(inputs.at(-1)).toEqual({ n: 50_000, at: 49_999, label: 'PPLN-1-7', odd: true });
    expect(() => inputs.map(() => render('${params.text}', scopeOf(large), budget))).toThrow(/at most 64 MiB/);
  });
});

test('static helpers find expressions and what they read', () => {
  expect(expressionsIn({ a: ['x ${params.a} $${no}'] })).toEqual([
    { source: 'params.a', isClosed: true, path: ['a', 0] },
  ]);
  const reads = (source) =>
    inspect(source).reads.map(({ path, isGuarded }) => `${path.join('.')}${isGuarded ? '?' : ''}`);
  expect(reads("has(params.a) ? params.a.b : params['a'][0]")).toEqual(['params.a?', 'params.a.b?', 'params.a.0']);
  expect(reads("!('a' in params) || params.a > 1")).toEqual(['params.a?', 'params.a?']);
  expect(reads('has(params.a) || params.a > 1')).toEqual(['params.a?', 'params.a']);
  expect(reads('params.list[index].x.map(params, params.y + results.?z.orValue(1))')).toEqual([
    'params.list',
    'index',
    'results.z?',
  ]);
});
