import fc from 'fast-check';
import { z } from 'zod';
import { parseJson, stringifyJson } from '../../src/common/json/exact.ts';
import { checkPlan } from '../../src/plan/check/index.ts';
import { assertMatchesSchema, schemaProblem } from '../../src/plan/json-schema.ts';

function refusalOf(schema, value) {
  expect(schemaProblem(schema)).toBeUndefined();
  try {
    assertMatchesSchema(schema, value, 'params');
  } catch (error) {
    expect(error.code).toBe('INVALID_PARAMS');
    return error;
  }
}
const messageOf = (schema, value) => refusalOf(schema, value)?.message;
const field = (schema) => ({ type: 'object', properties: { x: schema } });

describe('mismatches', () => {
  const order = z.toJSONSchema(
    z.strictObject({
      email: z.email(),
      size: z.enum(['S', 'M']).optional(),
      lines: z.array(z.object({ 'unit price': z.number().multipleOf(0.01) })).optional(),
    }),
  );

  test('name the path, the likely name and the choices, and no value', () => {
    const refusal = refusalOf(order, { emial: 'a@b.co', size: 'hunter2', lines: [{ 'unit price': 'hunter2' }] });
    expect(refusal.details).toEqual([
      { path: 'params.email', message: 'params.email is required. Is "emial" a misspelling of it?' },
      { path: 'params.emial', message: 'params.emial is not a known field. Did you mean "email"?' },
      { path: 'params.size', message: 'params.size must be one of "S", "M".' },
      { path: 'params.lines[0]["unit price"]', message: 'params.lines[0]["unit price"] must be of type number.' },
    ]);
    expect(refusal.message).toContain('params.email is required');
  });

  test('a huge wrong value gets its first mismatch', () => {
    const x = Array(500_000).fill(1);
    expect(messageOf(field({ items: { type: 'string' } }), { x })).toBe('params.x[0] must be of type string.');
  });

  test('exact numbers are numbers, compare by their digits, and are left alone', () => {
    const text = '{"email":"a@b.co","lines":[{"unit price":19.990}]}';
    const value = parseJson(text);
    expect(messageOf(order, value)).toBeUndefined();
    expect(stringifyJson(value)).toBe(text);
    const ids = parseJson('{"x":[3544790567247868102,3544790567247868103]}');
    expect(messageOf(field({ uniqueItems: true, items: { type: 'integer' } }), ids)).toBeUndefined();
    expect(messageOf(field(parseJson('{"items":{"const":3544790567247868102}}')), ids)).toMatch(
      /x\[1\] must be 3544790567247868102/,
    );
    expect(messageOf(field({ uniqueItems: true }), parseJson('{"x":[{"a":1,"b":2},{"b":2.0,"a":1}]}'))).toMatch(
      /twice/,
    );
    expect(messageOf(field({ type: 'object' }), parseJson('{"x":1.10}'))).toMatch(/of type object/);
    expect(messageOf(field(parseJson('{"maximum":1.0}')), { x: 2 })).toMatch(/<= 1/);
  });

  test('__proto__ and constructor are ordinary names', () => {
    const schema = parseJson('{"required":["constructor"],"properties":{"__proto__":{"type":"string"}}}');
    expect(messageOf(schema, {})).toMatch(/params.constructor is required/);
    expect(messageOf(schema, parseJson('{"constructor":1,"__proto__":1.0}'))).toMatch(
      /__proto__ must be of type string/,
    );
    expect(messageOf(schema, parseJson('{"constructor":1,"__proto__":"a"}'))).toBeUndefined();
  });
});

describe('dialects', () => {
  test.each([
    [z.email(), 'a.b@example.com', 'a..b@example.com'],
    [z.uuid(), '0190b5a2-7c3e-7b1a-8c2d-1234567890ab', 'x'],
    [z.url(), 'https://example.com/a?b', 'no url'],
    [z.iso.datetime(), '2030-01-31T09:00:00Z', '2030-02-31T09:00:00Z'],
    [z.iso.duration(), 'PT30S', '30s'],
    [z.hostname(), 'example.com', '-a'],
    [z.ipv6(), '::1', ':1'],
    [z.base64(), 'YQ==', 'Y'],
    [z.string().regex(/^(?=.*\d)(?!.*x)\w{3,}$/), 'ab1', 'ax1'],
    [z.tuple([z.string(), z.int()]), ['a', 1], ['a', 1.5]],
    [z.json(), { a: [1] }, undefined],
  ])('zod schema %#, in both drafts', (type, good, bad) => {
    for (const target of ['draft-2020-12', 'draft-7']) {
      const schema = z.toJSONSchema(z.object({ x: type }), { target });
      expect(messageOf(schema, { x: good })).toBeUndefined();
      expect(messageOf(schema, bad === undefined ? {} : { x: bad })).toMatch(/^params\.x/);
    }
  });

  test('two schemas may share an $id', () => {
    expect(messageOf({ $id: 'https://example.com/a', required: ['a'] }, { a: 1 })).toBeUndefined();
    expect(messageOf({ $id: 'https://example.com/a', required: ['b'] }, { a: 1 })).toMatch(/params.b/);
  });

  test('$async does not switch validation off', () => {
    expect(messageOf({ $async: true, required: ['a'] }, {})).toMatch(/required/);
  });

  test.each([
    [field({ type: 'text' }), /"properties\/x\/type".*string/],
    [field({ required: true }), /required" must be array/],
    [field({ enum: 'a' }), /enum" must be array/],
    [{ $ref: 'https://example.com/order.json' }, /points to nothing inside it/],
    [field({ pattern: '(a)\\1' }), /not valid RE2/],
    [{ $defs: { a: { $id: 'a' }, b: { $id: 'a', type: 'null' } } }, /two subschemas are named "a"/],
    [[], /JSON object/],
  ])('%j is refused', (schema, problem) => expect(schemaProblem(schema)).toMatch(problem));
});

const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';

/** Values are JSON texts, so that numbers keep their digits. Each is tried alone, and inside a list and an object. */
function expectVerdicts(schema, accepted: string[], refused: string[]) {
  const named = { $id: 'inner', ...schema };
  const outer = { properties: { x: { items: named } } };
  for (const text of [...accepted, ...refused]) {
    const messages = [messageOf(schema, parseJson(text)), messageOf(outer, parseJson(`{"x":[${text}]}`))];
    const expected = accepted.includes(text) ? undefined : expect.stringMatching(/^params(?! takes too much)/);
    expect([text, ...messages]).toEqual([text, expected, expected]);
  }
}

describe('numbers go by their exact decimal value', () => {
  test.each([
    ['{"multipleOf":1048576}', ['2097152', '0', '-1048576.0'], ['1048577', '1']],
    ['{"multipleOf":0.01}', ['123456789.07', '19.990', '-0.0', '1e400'], ['0.001', '1.00000001', '1e-400']],
    ['{"multipleOf":0.123456789}', ['0.246913578'], ['1e308', '1e999999999']],
    ['{"multipleOf":3}', ['9007199254740993', '3e99999999999999999999'], ['9007199254740992']],
    ['{"multipleOf":0.0625}', ['1e999999999', '3'], ['0.1']],
    ['{"multipleOf":1e-400}', ['1', '3e-400'], ['1e-401']],
    ['{"maximum":9007199254740992}', ['9007199254740992'], ['9007199254740993', '1e400']],
    ['{"minimum":0.1}', ['0.10', '0.10000000000000000001'], ['0.09999999999999999999']],
    ['{"exclusiveMinimum":0}', ['1e-400', '1e-99999999999999999999'], ['0.0', '-1e-400']],
    ['{"exclusiveMaximum":1.00000000000000000001}', ['1'], ['1.000000000000000000010']],
    ['{"type":"integer"}', ['1.0', '1e400', '12e-0'], ['1.00000000000000000001', '9007199254740993.5', '1e-400']],
    ['{"const":9007199254740993}', ['9007199254740993.0'], ['9007199254740992']],
  ])('%s', (schema, accepted, refused) => expectVerdicts(parseJson(schema), accepted, refused));

  test('a message gives the limit as it was written', () => {
    const schema = parseJson('{"maximum":9007199254740993}');
    expect(messageOf(schema, 1e17)).toBe('params must be <= 9007199254740993.');
  });

  test('a price is a multiple of a step exactly if its whole cents are', () => {
    const price = (cents: bigint) => `${cents / 100n}.${String(cents % 100n).padStart(2, '0')}`;
    const steps = [1n, 3n, 5n, 25n, 64n, 1000n].map((step) => [step, parseJson(`{"multipleOf":${price(step)}}`)]);
    const agrees = ([step, schema], cents: bigint) =>
      (messageOf(schema, parseJson(price(cents))) === undefined) === (cents % step === 0n);
    fc.assert(fc.property(fc.constantFrom(...steps), fc.bigInt(0n, 10n ** 22n), agrees), { seed: 1, numRuns: 500 });
  });
});

describe('keywords', () => {
  const [text, whole] = [{ type: 'string' }, { type: 'integer' }];
  const only = (name: string) => ({ properties: { [name]: true }, required: [name] });

  test.each([
    [
      'dependentRequired',
      { dependentRequired: { card: ['cvv'], id: ['a'] } },
      ['{}', '{"card":1,"cvv":1}'],
      ['{"card":1}', '{"id":1}'],
    ],
    ['a dependency of __proto__', parseJson('{"dependencies":{"__proto__":["a"]}}'), ['{}', '1'], ['{"__proto__":1}']],
    ['contains, for an empty list after another', { items: { contains: whole } }, ['[[1]]'], ['[[1],[]]']],
    ['contains, for a list shorter than its prefix', { prefixItems: [whole], contains: whole }, ['[1]'], ['[]']],
    [
      'patternProperties beside a branch not taken',
      { anyOf: [only('b'), true], patternProperties: { a: whole } },
      ['{"a":1}'],
      ['{"a":""}'],
    ],
    ['nullable', { items: { nullable: true }, type: 'array', nullable: true }, ['null', '[1]'], ['1']],
    ['$ref with siblings', { $ref: '#/$defs/a', maximum: 1, $defs: { a: whole } }, ['1'], ['2', '0.5']],
    [
      '$ref with siblings in draft-07',
      { $schema: DRAFT_07, items: { $ref: '#/definitions/a', maximum: 1 }, definitions: { a: whole } },
      ['[2]'],
      ['[0.5]'],
    ],
    [
      '$ref into ignored siblings',
      { $schema: DRAFT_07, items: { $ref: '#/items/not', not: whole } },
      ['[2]'],
      ['[""]'],
    ],
    [
      '$ref beside an $id in draft-07',
      {
        $schema: DRAFT_07,
        items: { $id: 'other/', $ref: 'a' },
        definitions: { a: { $id: 'a', ...whole }, b: { $id: 'other/a', ...text } },
      },
      ['[1]'],
      ['[""]'],
    ],
    [
      '$ref into a draft-07 tuple',
      { items: [whole, { $ref: '#/items/0' }, { $ref: '#/additionalItems' }], additionalItems: text },
      ['[1,2,""]'],
      ['[1,""]', '[1,2,3]'],
    ],
    [
      '$ref to an anchor in prefixItems',
      { prefixItems: [{ $anchor: 'first', ...whole }], items: { $ref: '#first' } },
      ['[1,2]'],
      ['[1,""]'],
    ],
    ['$ref with escapes', { $ref: '#/$defs/a~1b%25+%20é', $defs: { 'a/b%+ é': whole } }, ['1'], ['""']],
    ['$ref to false', { items: { $ref: '#/$defs/no' }, $defs: { no: false } }, ['[]'], ['[1]']],
    [
      '$dynamicRef with one target',
      {
        items: { $dynamicRef: '#a', $ref: '#/$defs/b' },
        $defs: { a: { $dynamicAnchor: 'a', ...whole }, b: { maximum: 1 } },
      },
      ['[1]'],
      ['[""]', '[2]'],
    ],
    [
      'unevaluatedProperties after a lone if',
      { if: only('a'), unevaluatedProperties: false },
      ['{"a":1}'],
      ['{"b":1}'],
    ],
    [
      'unevaluatedProperties after a failed if',
      { if: { properties: { a: whole } }, else: only('b'), unevaluatedProperties: false },
      ['{"a":1}'],
      ['{"a":"","b":1}'],
    ],
    [
      'unevaluatedProperties after a second branch',
      { $ref: '#/$defs/a', anyOf: [only('b'), only('c')], $defs: { a: only('a') }, unevaluatedProperties: false },
      ['{"a":1,"c":1}'],
      ['{"a":1,"c":1,"constructor":1}'],
    ],
    [
      'unevaluatedItems after a branch',
      { anyOf: [{ items: text }, true], unevaluatedItems: whole },
      ['["",""]', '[1]'],
      ['["",1]'],
    ],
  ])('%s', (_name, schema, accepted, refused) => expectVerdicts(schema, accepted, refused));

  test.each(['^\\s$', '^\\S$', '^.$', '^[^\\s@]$', '^[\\S]$', '^[\\s-a]$', '^[a-\\s]$', '^[\\\\s.]$'])(
    'the pattern %s means what it does in JavaScript',
    (pattern) => {
      const spaces = Array.from({ length: 0x10000 }, (_, code) => code).filter((code) =>
        /\s/.test(String.fromCharCode(code)),
      );
      const near = spaces.flatMap((code) => String.fromCharCode(code - 1, code, code + 1).split(''));
      const [schema, characters] = [{ pattern }, [...near, ...'-as.@\\']];
      const accepted = characters.filter((each) => messageOf(schema, each) === undefined);
      expect(accepted).toEqual(characters.filter((each) => new RegExp(pattern).test(each)));
    },
  );

  test('the checker warns of a limit that draft-07 ignores', () => {
    const warningsFor = (x: object) => {
      const params = { $schema: DRAFT_07, properties: { x }, definitions: { whole } };
      return checkPlan({ items: [{ fromState: 'INIT', stateName: 'DONE' }], params }, 'plan').warnings;
    };
    expect(warningsFor({ $ref: '#/definitions/whole', description: 'A count.' })).toEqual([]);
    expect(warningsFor({ $ref: '#/definitions/whole', maximum: 9 })).toMatchObject([
      { code: 'IGNORED_FIELD', message: expect.stringContaining('"maximum"') },
    ]);
  });

  const twoTargets = {
    $dynamicAnchor: 'a',
    items: { $dynamicRef: '#a' },
    $defs: { b: { $id: 'b', $dynamicAnchor: 'a' } },
  };

  test.each([
    [{ ...twoTargets, type: 'array' }, /\$dynamicRef "#a" must have exactly one target/],
    [{ type: 'array', contains: true, unevaluatedItems: true }, /unevaluatedItems .* contains/],
  ])('%j is refused, and still runs in a stored plan', (schema, problem) => {
    expect(schemaProblem(schema)).toMatch(problem);
    expect(() => assertMatchesSchema(schema, [[]], 'params')).not.toThrow();
    expect(() => assertMatchesSchema(schema, 1, 'params')).toThrow('params must be of type array.');
  });
});

describe('schemas that are expensive on purpose', () => {
  function doubling(keyword, last, home = '$defs') {
    const step = (level) => ({ [keyword]: [0, 1].map(() => ({ $ref: `#/${home}/d${level + 1}` })) });
    const levels = Object.fromEntries(Array.from({ length: 60 }, (_, level) => [`d${level}`, step(level)]));
    return { [home]: { ...levels, d60: last }, ...field({ $ref: `#/${home}/d0` }) };
  }

  test.each([
    ['anyOf', doubling('anyOf', { type: 'string' }), 1],
    ['allOf under an unknown keyword', doubling('allOf', { type: 'number' }, 'components'), 1],
    ['repeated scans', field({ allOf: Array(500).fill({ minLength: 1 }) }), 'a'.repeat(4_000_000)],
    ['a long number', field({ multipleOf: 7 }), parseJson('1'.repeat(1_000_000))],
    ['a wide pattern', field({ pattern: '[ab]*a[ab]{900}c' }), 'ab'.repeat(1_000_000)],
    [
      'failing contains',
      { $defs: { s: { type: 'string' } }, ...field({ contains: { $ref: '#/$defs/s' } }) },
      Array(500_000).fill(1),
    ],
  ])('%s is stopped', (_name, schema, x) => expect(messageOf(schema, { x })).toMatch(/too much work/));

  test.each([
    [{ $ref: '#' }, /loops/],
    [field({ pattern: `(${'a'.repeat(900)}){1000}` }), /too large/],
    [{ anyOf: Array(3000).fill({ type: 'string' }) }, /too large/],
  ])('schema %# is refused', (schema, problem) => expect(schemaProblem(schema)).toMatch(problem));

  test('backtracking patterns, formats and long unique lists are simply decided', () => {
    expect(messageOf(field({ pattern: '^(a+)+$' }), { x: `${'a'.repeat(5000)}!` })).toMatch(/must match pattern/);
    expect(messageOf(field({ format: 'url' }), { x: `http://${'a:'.repeat(100_000)} ` })).toMatch(/format/);
    const x = Array.from({ length: 30_000 }, (_, id) => ({ id }));
    expect(messageOf(field({ uniqueItems: true }), { x })).toBeUndefined();
  });
});
