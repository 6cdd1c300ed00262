import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, USER_TSCONFIG } from '../sdk/types/compile.ts';
import { ROOT, run } from '../support/index.ts';
import { CONTROLS, cli, folderWith } from './support.ts';

const FLAWED = `name: flawed
planDefinition:
  items:
    - { fromState: INIT, stateName: A, on: done }
    - fromState: A
      stateName: B
      on: done
      when: results.nobody > 1
`;
const planOf = (name, items, more = {}) => ({ name, planDefinition: { items, ...more } });
const oneStep = (name, action, more = {}) =>
  planOf(name, [{ fromState: 'INIT', stateName: 'A', itemActions: [action] }], more);

describe('check', () => {
  test('tells each mistake of each file, with its place', async () => {
    const cwd = folderWith({
      'flawed.yaml': `\uFEFF${FLAWED.replaceAll('\n', '\r\n')}`,
      'comma.json': '{\n  "name": "x",\n}',
      'field.json': planOf('x', [{ fromState: 'INIT', statename: 'A' }]),
      'throws.mjs': '\nthrow new Error("No\\u001b[2J");',
    });
    const files = ['flawed.yaml', 'comma.json', 'field.json', 'throws.mjs', 'missing.yaml'];
    const { code, stdout } = await cli(['check', ...files], { cwd });
    expect(code).toBe(1);
    expect(stdout).toMatch(/^flawed\.yaml:8:7: error UNKNOWN_RESULT: .*nobody/m);
    expect(stdout).toMatch(/^comma\.json:3:1: error UNREADABLE: .*Remove the comma/m);
    expect(stdout).toMatch(/^field\.json:7:9: error INVALID_FIELD: .*stateName/m);
    expect(stdout).toMatch(/^throws\.mjs: error UNREADABLE: No\\u001b.*throws\.mjs:2/m);
    expect(stdout).toMatch(/^missing\.yaml: error UNREADABLE: .*no such file/m);
  });

  test('fails on a warning only with --strict', async () => {
    const items = [
      { fromState: 'INIT', stateName: 'A', on: 'done' },
      { fromState: 'LOST', stateName: 'A', on: 'done' },
    ];
    const input = JSON.stringify(planOf('x', items));
    const [lenient, strict] = await Promise.all([
      cli(['check', '-', '--json'], { input }),
      cli(['check', '-', '--strict'], { input }),
    ]);
    expect([lenient.code, strict.code]).toEqual([0, 1]);
    expect(JSON.parse(lenient.stdout)).toMatchObject({
      errors: [],
      warnings: [{ file: 'stdin', line: 1, code: 'UNREACHABLE_STATE' }],
    });
  });
});

test('graph draws the chosen plan of a module that logs and keeps a timer', async () => {
  const cwd = folderWith({
    'plans.mjs': `import { plan } from 'shiftline/builder';
      console.log('Loading'); setInterval(() => {}, 1000);
      const inner = plan('inner').wait('nap', '1h');
      export const outer = plan('outer').child('sub', inner, () => ({}));`,
  });
  const [chosen, unchosen] = await Promise.all([
    cli(['graph', 'plans.mjs', '--name', 'inner'], { cwd }),
    cli(['graph', 'plans.mjs'], { cwd }),
  ]);
  expect(chosen).toMatchObject({ code: 0, stdout: expect.stringMatching(/^flowchart TD\n.*"NAP"/s) });
  expect(unchosen).toMatchObject({ code: 2, stderr: expect.stringContaining('"inner", "outer"') });
});

describe('types', () => {
  const ODD = ['__proto__', 'constructor', 'new', '../../up', 'a b', 'a-b', 'A_B', '1st', '注文', '"*/`\\\u2028\u202e'];
  const line = { type: 'object', properties: { sku: { type: 'string' }, parts: { items: { $ref: '#/$defs/line' } } } };
  const params = {
    type: 'object',
    $defs: { line: { ...line, required: ['sku'] } },
    properties: {
      lines: { type: 'array', items: { $ref: '#/$defs/line' } },
      size: { enum: ['S', 'L', -1, null] },
      id: { type: 'integer', format: 'int64' },
      pin: { type: 'number' },
    },
    required: ['lines', 'id'],
    additionalProperties: false,
  };
  const itemActions = [
    { queueName: 'stock', addressName: 'reserve', forEach: '${params.lines}' },
    { queueName: 'stock', addressName: 'note', input: { id: '${params.id}', text: 'No. ${params.id}' } },
    { queueName: 'stock', addressName: 'all' },
  ];
  const USE = `import type { ExactNumber, OrderParams, Plans, Tasks } from './out/plans.js';
    import type { Handlers } from 'shiftline/consumer';
    const big = {} as ExactNumber;
    export const good: Plans['order']['params'] = { lines: [{ sku: 'a' }], size: -1, id: big };
    export const sku = (input: Tasks['stock']['reserve']): string => input.sku;
    export const text = (input: Tasks['stock']['note']): string => input.text;
    // @ts-expect-error
    export const bad: OrderParams = { lines: [{ sku: 1 }], id: 1 };
    // @ts-expect-error
    export const redacted = (input: Tasks['stock']['all']): number | undefined => input.pin;`;

  test('gives code that compiles and runs, whatever the names', async () => {
    const oddPlans = ODD.map((name, index) => {
      const description = `@ts-expect-error */ ${name}\nthrow 1; \u001b[2J`;
      const form = { type: 'object', properties: { [name]: { const: name, description } }, required: [name] };
      const action = { name: 'work', queueName: name, addressName: name, input: { [name]: 1 } };
      const items = [{ fromState: 'INIT', stateName: `${name}!`, form, itemActions: [action] }];
      return [`${index}.json`, { ...planOf(name, items), description }];
    });
    const order = planOf('order', [{ fromState: 'INIT', stateName: 'A', itemActions }], { params, sensitive: ['pin'] });
    const files = { ...Object.fromEntries(oddPlans), 'order.json': order };
    const cwd = folderWith({ ...files, 'tsconfig.json': USER_TSCONFIG, 'package.json': { type: 'module' } });
    expect(await cli(['types', ...Object.keys(files), '--out', 'out'], { cwd })).toMatchObject({ code: 0, stderr: '' });

    const written = readdirSync(join(cwd, 'out'));
    for (const file of written) expect(readFileSync(join(cwd, 'out', file), 'utf8')).not.toMatch(CONTROLS);
    const imports = written
      .filter((file) => file !== 'plans.ts')
      .map((file) => `(await import('./out/${file.replace(/ts$/, 'js')}')).handlers`);
    const listing = `const all: Handlers[] = [${imports}];
      console.log(JSON.stringify(all.flatMap(Object.entries).map(([queue, each]) => [queue, ...Object.keys(each)])));`;
    writeFileSync(join(cwd, 'main.ts'), `${USE}\n${listing}`);
    mkdirSync(join(cwd, 'node_modules'));
    symlinkSync(ROOT, join(cwd, 'node_modules/shiftline'));
    symlinkSync(join(ROOT, 'node_modules/@types'), join(cwd, 'node_modules/@types'));
    expect(compile(cwd)).toEqual([]);
    const expected = [...ODD.map((name) => [name, name]), ['stock', 'reserve', 'note', 'all']];
    expect(JSON.parse(await run(process.execPath, ['main.js'], { cwd })).sort()).toEqual(expected.sort());
  });

  test('imports from the small package where the project has it', async () => {
    const cwd = folderWith({ 'a.json': oneStep('alpha', { queueName: 'one', addressName: 'x' }) });
    mkdirSync(join(cwd, 'node_modules/shiftline-sdk'), { recursive: true });
    await cli(['types', 'a.json', '--out', 'src/generated'], { cwd });
    expect(readFileSync(join(cwd, 'src/generated/plans.ts'), 'utf8')).toContain('"shiftline-sdk/consumer"');
  });

  test('follows its config, and replaces nothing that a person wrote', async () => {
    const cwd = folderWith({
      'shiftline.types.yaml': '\uFEFFout: gen # here\r\nfiles: [a.json, b.json]\r\ninclude: [a*]\r\n',
      'a.json': oneStep('alpha', { queueName: 'one', addressName: 'x' }),
      'b.json': oneStep('beta', { queueName: 'two', addressName: 'x' }),
      'gen/one-handlers.ts': 'mine',
      'other/plans.ts': 'mine',
    });
    const [dry, foreign] = await Promise.all([
      cli(['types', '--dry-run', '--json', '--include', '*'], { cwd }),
      cli(['types', '--out', 'other'], { cwd }),
    ]);
    expect(JSON.parse(dry.stdout).map(({ action }) => action)).toEqual(['create', 'keep', 'create']);
    expect(existsSync(join(cwd, 'gen/plans.ts'))).toBe(false);
    expect(foreign).toMatchObject({ code: 1, stderr: expect.stringContaining('was not generated') });

    await cli(['types'], { cwd });
    expect(readdirSync(join(cwd, 'gen'))).toEqual(['one-handlers.ts', 'plans.ts']);
    for (const file of ['gen/one-handlers.ts', 'other/plans.ts'])
      expect(readFileSync(join(cwd, file), 'utf8')).toBe('mine');
  });
});
