import fc from 'fast-check';
import { parseJson, stringifyJson } from '../../src/common/json/exact.ts';
import { extend, parsePrinted, printOnce, stringifyWithData } from '../../src/common/json/printed.ts';

test('every spelling of a number comes out as it went in', () => {
  const spelling = fc.stringMatching(/^-?(0|[1-9][09]{0,9}\d{0,8})(\.0{0,8}\d{1,10})?([eE][+-]?\d{1,2})?$/);
  const keeps = (number) => {
    for (const text of [number, `[${number}]`, `{"a":${number},"b":1}`])
      expect(stringifyJson(parseJson(text))).toBe(text);
  };
  for (const number of ['-0', '-0.0', '-0.5', '0.000001', '0.0000001', '1.10', '1e3', '9007199254740993'])
    keeps(number);
  fc.assert(fc.property(spelling, keeps), { seed: 1, numRuns: 3000 });
});

test('large params and results print the same from their kept text as afresh', () => {
  const large = (key) => `{"${key}":"${"$& $' ".repeat(1000)}","price":1.10}`;
  const params = extend(parsePrinted(large('__proto__')), parseJson('{"id":3544790567247868102}'));
  expect(printOnce(params)).toBe(stringifyJson(params));
  const results = parsePrinted(large('report'));
  for (const data of [{ params, results }, { params, results: {} }, { params: {}, results }, {}]) {
    const fields = { before: 1, ...data, after: 2 };
    expect(stringifyWithData(fields)).toBe(stringifyJson(fields));
  }
});
