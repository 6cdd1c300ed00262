import fc from 'fast-check';
import { parseJson, stringifyJson } from '../../src/common/json/exact.ts';
import { Budget, render } from '../../src/plan/expressions/index.ts';
import { given, item } from '../engine/given.ts';

const compute = (source, params = '{}', budget = new Budget()) =>
  render(`\${${source}}`, { params: parseJson(params), results: {} }, budget);
const textOf = (source, params?) => stringifyJson(compute(source, params));

test('a price comes out in cents, and amounts add up', () => {
  const output = {
    cents: '${params.price * 100}',
    whole: '${int(params.price * 100)}',
    settled: '${params.a + params.b == params.total}',
  };
  const run = given({ items: [item('INIT', 'DONE', 'done')], output }, { price: 19.99, a: 10.1, b: 20.2, total: 30.3 });
  expect(run.pipeline.output).toEqual({ cents: 1999, whole: 1999, settled: true });
});

const DATA = `{"price": 1.10, "key": 4711.0, "one": 1e0, "long": 0.12345678901234567891, "id": 3544790567247868102,
  "near": 1.0000000000000000001, "zero": -0.0, "huge": 1e999999999, "tiny": 1e-999999999, "beyond": 1e-99999999999999999}`;

test.each([
  ['[0.1 + 0.2, 0.3 - 0.1, 1.1 * 1.1, 0.3 % 0.1, -5.5 % 2, int(-19.99 * 100)]', '[0.3,0.2,1.21,0,-1.5,-1999]'],
  [
    '[1.0 / 3, 2.0 / 3, 1e20 / 3, 0.3 / 0.1, -7 / 2]',
    '[0.333333333333333,0.666666666666667,33333333333333300000,3,-3]',
  ],
  ['[1.0 / 1099511627776, params.id / 4]', '[0.0000000000009094947017729282379150390625,886197641811967025.5]'],
  ['[params.price * 10, params.price + 0, 2.50, -params.price, params.zero * 1, -1 * 0.0]', '[11,1.1,2.5,-1.1,0,0]'],
  ['[1e21 * 1, 0.001 * 0.0001, 9223372036854775807 * 10]', '[1000000000000000000000,0.0000001,92233720368547758070]'],
  ['[params.long == 0.12345678901234567891, 0.10000000000000000001 > 0.1, 1e-400 > 0]', '[true,true,true]'],
  [
    '[double("0.12345678901234567891") * 10, double(params.id), double("-0")]',
    '[1.2345678901234567891,3544790567247868102,0]',
  ],
  [
    '[int(0.99999999999999999999), int("+123456789012345678901234567890"), int(params.tiny)]',
    '[0,123456789012345678901234567890,0]',
  ],
  [
    '[params.key, params.price, params.zero, 1e21, 1e-7].map(n, string(n))',
    '["4711","1.1","0","1000000000000000000000","0.0000001"]',
  ],
  [
    "[{4711: 'a'}[params.key], params.key in {'4711': 1}, params.key in [4711], ['a', 'b'][params.one]]",
    '["a",true,true,"b"]',
  ],
  [
    '[params.near in [1], [1, 2][?params.near].hasValue(), params.huge > 1e308, params.tiny > 0]',
    '[false,false,true,true]',
  ],
  ['[2.5, -2.5, 2.4999999999999999999, -0.4].map(n, round(n))', '[3,-3,2,0]'],
  [
    '[round(1.005, 2), round(-1.005, 2), round(1.5, 3), round(1250, -2), round(19.994 * 100) / 100]',
    '[1.01,-1.01,1.5,1300,19.99]',
  ],
  [
    '[floor(-1.5), floor(1.5), ceil(-1.5), ceil(params.near), abs(-params.long), abs(-3)]',
    '[-2,1,-1,2,0.12345678901234567891,3]',
  ],
  [
    '[min([2, params.price]), max([1, params.near]), sum([0.1, 0.2, params.price]), sum([])]',
    '[1.1,1.0000000000000000001,1.4,0]',
  ],
  ['[max([0.5, 1]) / 2, max([0, 1]) / 2]', '[0.5,0]'],
  [
    "[duration('1s') * 1.0005, duration('1ms') * -0.5, timestamp(1.0005)]",
    '["1001ms","-1ms","1970-01-01T00:00:01.001Z"]',
  ],
  ['size(string(1e99 * 9.99))', '100'],
])('%s', (source, expected) => expect(textOf(source, DATA)).toBe(expected));

test.each([
  ['1e99 * 10', /more than 100 digits/],
  ['1e-100 / 2', /more than 100 digits/],
  ['params.huge + 1', /more than 100 digits/],
  ['1 / params.tiny', /more than 100 digits/],
  ['params.huge % 7', /more than 100 digits/],
  ['int(params.huge)', /more than 100 digits/],
  ['round(params.huge)', /more than 100 digits/],
  ['params.beyond > 0', /more than 100 digits/],
  ["double('1e999999999')", /more than 100 digits/],
  ['1e999999999', /does not parse/],
  [`[1.1]${'.map(x, x * x)'.repeat(40)}`, /more than 100 digits/],
  [`[11]${'.map(x, x * x)'.repeat(40)}`, /more than 100 digits/],
  ['1 % params.zero', /divides by zero/],
  ['round(1.5, 0.5)', /whole number/],
  ['round(1.5, 1000000000)', /places/],
  ["round('1.5')", /needs a number, not a string/],
  ['min([])', /not empty/],
  ['max([1, null])', /needs a number, not null/],
  ['sum(1)', /needs a list/],
])('%s fails', (source, cause) => expect(() => compute(source, DATA)).toThrow(cause));

test('work is charged by the digits', () => {
  const repeated = (count, a, b, source) => () =>
    compute(`size(params.list.map(n, ${source}))`, `{"list": [${Array(count).fill(0)}], "a": ${a}, "b": ${b}}`);
  const long = `1.${'7'.repeat(900)}`;
  expect(repeated(100_000, 19.99, 3, 'params.a * params.b * 1.19')()).toBe(100_000);
  expect(repeated(10_000, 10, 3, 'params.a / params.b')()).toBe(10_000);
  expect(repeated(100, long, long, 'params.a / params.b')).toThrow(/more work/);
  expect(repeated(100, `1.${'7'.repeat(1_000_000)}`, 1, 'params.a > params.b')).toThrow(/more work/);
});

describe('agrees with arithmetic on whole numbers', () => {
  const PLACES = 12;
  const textAt = (units: bigint, places: number) => {
    const digits = String(units < 0n ? -units : units).padStart(places + 1, '0');
    const text = `${digits.slice(0, digits.length - places)}.${digits.slice(digits.length - places)}`;
    return (units < 0n ? '-' : '') + text.replace(/\.?0*$/, '');
  };
  // In units of 10^-PLACES, and of every length on both sides of what a double holds.
  const amount = fc
    .tuple(fc.bigInt(-(10n ** 20n), 10n ** 20n), fc.integer({ min: 1, max: 20 }), fc.nat(PLACES))
    .map(([digits, length, shift]) => (digits % 10n ** BigInt(length)) * 10n ** BigInt(shift));

  test('in sums, products, remainders, quotients and order, and reads back as it was stored', () => {
    const property = fc.property(amount, amount, (a, b) => {
      fc.pre(b !== 0n);
      const params = `{"a": ${textAt(a, PLACES)}, "b": ${textAt(b, PLACES)}}`;
      const source = '[a + b, a - b, a % b, a * b / b, a * b, a < b]'.replace(/[ab]/g, 'params.$&');
      const value = compute(source, params);
      const wanted = [
        ...[a + b, a - b, a % b, a].map((units) => textAt(units, PLACES)),
        textAt(a * b, 2 * PLACES),
        a < b,
      ];
      expect(stringifyJson(value)).toBe(`[${wanted}]`);
      expect(stringifyJson(parseJson(stringifyJson(value)))).toBe(`[${wanted}]`);
    });
    fc.assert(property, { seed: 9, numRuns: 2000 });
  });
});
