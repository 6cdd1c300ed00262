import fc from 'fast-check';
import { canonicalJson } from '../../src/common/json/canonical.ts';
import { ExactNumber, parseJson } from '../../src/common/json/exact.ts';

test('the text whose digests are stored stays as it is', () => {
  const given = String.raw`{"b":[1,10,-0,1.10,-2.5,0.25,1e21,1.5e-7,3544790567247868100],"a!":null,"a":true,
    "10":"\"\\\n\ud800😀é","9":{},"__proto__":[{"x":1,"y":2},{"x":1,"z":2},{"y":2,"x":1},{"x":1}]}`;
  expect(canonicalJson(parseJson(given))).toBe(
    String.raw`{"10":"\"\\\n\ud800😀é","9":{},` +
      '"__proto__":[{"x":1e0,"y":2e0},{"x":1e0,"z":2e0},{"x":1e0,"y":2e0},{"x":1e0}],"a!":null,"a":true,' +
      '"b":[1e0,1e1,0,11e-1,-25e-1,25e-2,1e21,15e-8,35447905672478681e2]}',
  );
});

test('a double has the text of its digits', () => {
  const doubles = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.integer().map((cents) => cents / 100),
    fc.maxSafeInteger(),
  );
  const isSame = (double: number) => canonicalJson(double) === canonicalJson(new ExactNumber(String(double)));
  fc.assert(fc.property(doubles, isSame), { numRuns: 2000 });
});

test.each([0, 100, 101, 250])('a list of %i elements is printed whole', (length) => {
  const list = Array.from({ length }, (_, index) => `#${index}`);
  expect(canonicalJson(list)).toBe(JSON.stringify(list));
});
