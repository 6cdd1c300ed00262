import fc from 'fast-check';
import * as b from '../../src/sdk/builder/index.ts';
import { ExactNumber } from '../../src/sdk/client/index.ts';
import { runInMemory } from '../../src/sdk/testing/index.ts';

const outputOf = (value, params = {}) => runInMemory(b.plan('p').output(value), params);
const SEEDED = { seed: 4, numRuns: 150 };
const trickyText = fc
  .array(
    fc.constantFrom(
      '$',
      '{',
      '}',
      '${',
      '$${',
      '${params.secret}',
      '"',
      "'",
      '"""',
      '\\',
      '\n',
      '\0',
      'a',
      '0',
      'é',
      '😀',
      '\ud800',
      'in',
      '__proto__',
      'constructor',
      '$&',
    ),
    { maxLength: 5 },
  )
  .map((pieces) => pieces.join(''));

test('literal text stays text, wherever it stands', async () => {
  const property = fc.asyncProperty(trickyText, trickyText, async (left, right) => {
    const given = await outputOf(
      ({ params }) => [
        { [left]: [right] },
        b.text`${left}${params.n}${right}${left}`,
        b.text`${left}${right}`,
        b.orElse(params.absent, { [left]: b.text`${left}${params.n}${right}` }),
        b.eq(params.left, left),
        params.keyed[left],
        b.cel`${left} + ${right}`,
      ],
      { n: 1, left, keyed: { [left]: 'found' }, secret: 'leaked' },
    );
    const wanted = [
      { [left]: [right] },
      `${left}1${right}${left}`,
      left + right,
      { [left]: `${left}1${right}` },
      true,
      'found',
      left + right,
    ];
    expect(JSON.stringify(given)).toBe(JSON.stringify(wanted));
  });
  await fc.assert(property, SEEDED);
});

test('names of queues, addresses and errors are text too', async () => {
  const odd = b.defineTask({ queue: '${params.q}', address: '${params.a}' });
  const built = b
    .plan('${p}')
    .step('s', odd, () => 1)
    .run(
      '${r}',
      () => 1,
      () => 2,
    )
    .fail('no', { message: '${params.a}' });
  const running = runInMemory(built, { q: 'x', a: 'y' }, { handlers: [odd.handle(() => 1)] });
  await expect(running).rejects.toMatchObject({ message: '${params.a}', code: 'NO' });
});

test('operators give what JavaScript would', async () => {
  const params = { n: 7, half: 0.5, list: [{ id: 1 }, { id: 2 }], word: 'héé', none: null, zero: 0, length: 3 };
  const cases = ({ n, half, list, word, none, zero, absent, length }) => [
    [b.times(b.minus(n, -1, 2), b.plus(half, 1)), 9],
    [b.minus(n, b.minus(n, 1)), 1],
    [b.dividedBy(n, 2), 3.5],
    [b.not(b.and(b.gte(n, 7), b.or(b.lt(n, 0), b.lte(half, 0.5)))), false],
    [b.ne(list[0], { id: 1 }), false],
    [b.gt(n, -1e19), true],
    [b.isIn(word, ['héé']), true],
    [b.size(word), 3],
    [length, 3],
    [b.at(list, b.minus(b.size(list), 1)).id, 2],
    [[zero, none, absent, none.deep, list[5].id].map(b.exists), [true, false, false, false, false]],
    [[zero, none, absent.deep].map((value) => b.orElse(value, 'other')), [0, 'other', 'other']],
    [b.orElse(absent, list[1]).id, 2],
    [b.ifElse(b.eq(n, 7), { a: [n] }, null), { a: [7] }],
    [b.text`${n}`, '7'],
    [b.size(b.text`${n}/${half}`), 5],
    [b.cel`${list}.filter(line, line.id > ${1}).size()`, 1],
    [{ at: new Date(0), dropped: undefined }, { at: '1970-01-01T00:00:00.000Z' }],
  ];
  for (const [given, wanted] of await outputOf((scope) => cases(scope.params), params)) expect(given).toEqual(wanted);
});

test('arithmetic is decimal, and its results are ordinary numbers', async () => {
  const built = b
    .plan('p')
    .run(
      'seen',
      ({ params: { price, list } }) => [
        b.times(price, 100),
        b.plus(0.1, 0.2),
        b.dividedBy(b.round(b.times(price, 1.19, 100)), 100),
        b.round(b.minus(0, 1.005), 2),
        [b.floor(price), b.ceil(price), b.abs(-0.5)],
        [b.min(list), b.max([price, 3]), b.sum(list)],
        b.times(price, 1e-9),
        b.times(price, 1e30),
      ],
      (input) => ({ input, types: [...new Set(input.flat().map((each) => typeof each))] }),
    )
    .output(({ results }) => results.seen);
  expect(await runInMemory(built, { price: 19.99, list: [10.1, 20.2] })).toEqual({
    input: [1999, 0.3, 23.79, -1.01, [19, 20, 0.5], [10.1, 19.99, 30.3], 1.999e-8, 1.999e31],
    types: ['number'],
  });
});

test('large integers keep their digits', async () => {
  const id = 3544790567247868102n;
  const output = await outputOf(({ params }) => [params.id, b.orElse(params.id, 0), id, b.text`#${params.id}`], { id });
  expect(output).toEqual([...Array(3).fill(new ExactNumber(String(id))), `#${id}`]);
});
