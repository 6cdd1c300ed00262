import { ExactNumber, parseJson } from '../../src/sdk/client/index.ts';

test('a long whole number converts and compares exactly, and refuses to mix with doubles', () => {
  const id = new ExactNumber('3544790567247868102');
  expect(BigInt(id)).toBe(3544790567247868102n);
  // biome-ignore lint/style/useTemplate: `+` converts in another way than a template does.
  expect([id + '', `${id}`]).toEqual([id.text, id.text]);
  expect(id + 1n).toBe(3544790567247868103n);
  expect(id < new ExactNumber('3544790567247868103')).toBe(true);
  expect(() => id + 1).toThrow(/Cannot mix BigInt/);
});

test('a long decimal is rounded only on request', () => {
  const amount = new ExactNumber('0.12345678901234567890123');
  expect(() => amount * 2).toThrow(/would be rounded.*toNumber/);
  expect(`${amount}`).toBe(amount.text);
  expect(amount.toNumber()).toBe(0.12345678901234568);
  expect(new ExactNumber('1.10') * 2).toBe(2.2);
});

test('every 64-bit id past 2^53 arrives exact, even one that prints like a double', () => {
  const ids = ['9007199254740992', '3544790567247868000', '-3544790567247868000', '18446744073709550000'];
  expect(parseJson(`[${ids}]`, 'value')).toStrictEqual(ids.map((id) => new ExactNumber(id)));
  const plain = [Number.MAX_SAFE_INTEGER, 1e20, 1e21, 0.1];
  expect(parseJson(JSON.stringify(plain), 'value')).toEqual(plain);
});
