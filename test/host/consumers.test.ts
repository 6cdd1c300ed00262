import { appendFileSync, existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import pg from 'pg';
import { ExactNumber, stringifyJson } from '../../src/common/json/exact.ts';
import { plan } from '../../src/sdk/builder/index.ts';
import { eventually, freshDatabase, onCleanup, onReal, openChannel, query } from '../support/index.ts';
import { callPlan, folderWith, idlePlan, listen, spawnHost } from './support.ts';

const BIG = '3544790567247868102';
const OWN_ADAPTER = `
import { defineReceiver, defineSender } from 'shiftline/host';
import { z } from 'zod';
export const sender = defineSender({
  options: z.strictObject({ factor: z.number() }),
  open: ({ factor }) => ({ handlers: { scale: (input) => input * factor } }),
});
export const receiver = defineReceiver({
  options: z.strictObject({}),
  open(_options, { logger }) {
    let settles = 0;
    return {
      read: async () => (settles < 2 ? [{ key: 'k'.repeat(999), data: { n: 1 } }] : []),
      async settle([{ pipelineId }]) {
        logger.info('Settling', { pipelineId });
        if (++settles === 1) throw new Error('Not now');
      },
    };
  },
});`;

onReal('ready-made consumers', (setup) => {
  let host: ReturnType<typeof spawnHost>;
  let folder: ReturnType<typeof folderWith>;
  let database: string;
  let [listed, partner, unlisted] = [];
  const start = (body) => setup.api.post('/pipeline/init?wait=30s', stringifyJson(body));
  const answerTo = (queue, address, input) => start({ planName: 'call', params: { queue, address, input } });
  const call = async (queue, address, input) => (await answerTo(queue, address, input)).data;
  const pipelines = (planName: string) => setup.api.list(`/pipeline?planName=${planName}`);

  beforeAll(async () => {
    const site = (url, response, request) => {
      const { code = 307, url: location = '/to', charset = 'utf-8' } = Object.fromEntries(url.searchParams);
      if (url.pathname === '/to') response.writeHead(Number(code), { location }).end();
      else if (url.pathname === '/status') response.writeHead(Number(code)).end('no');
      else request.pipe(response.writeHead(200, { 'content-type': `application/json; charset=${charset}` }));
    };
    [listed, partner, unlisted] = await Promise.all([listen(site), listen(site), listen(site)]);
    database = await freshDatabase();
    await query(
      database,
      'create table notes (id bigint, body jsonb); create table events (id int primary key, n numeric)',
    );
    const url = '${TEST_DATABASE}';
    const quickly = { quietFor: '20ms', pollEvery: '20ms' };
    const send = {
      // A program is meant to meet a time limit only on the hasty queues, however slow the machine is.
      jq: { timeout: '1h', memoryMb: 32, workers: 2 },
      script: { timeout: '1h', memoryMb: 32, workers: 2 },
      'hasty-jq': { use: 'jq', timeout: '500ms', workers: 1 },
      'hasty-script': { use: 'script', timeout: '500ms', workers: 1 },
      http: { hosts: [{ host: listed.url, headers: { 'x-key': 'secret' } }, partner.url] },
      file: { folder: 'out' },
      lib: { use: 'file', folder: 'lib' },
      own: { use: './lib/own.js', factor: new ExactNumber('3.0'), validate: { scale: { type: 'number' } } },
      impatient: {
        use: 'sql',
        url: `${database}${database.includes('?') ? '&' : '?'}query_timeout=60000`,
        statements: { divide: { text: 'select 6 / :by::int as n', readOnly: true } },
      },
      sql: {
        url,
        statements: {
          add: "insert into notes values (:id::bigint, :body) returning *, ':id' as text -- :no",
          many: { text: "select repeat('x', 1e6::int) as text from generate_series(1, :rows::int)", readOnly: true },
        },
      },
    };
    folder = folderWith({
      'lib/own.js': OWN_ADAPTER,
      'all.plan.json': callPlan('call', Object.keys(send)),
      ...Object.fromEntries(['rows', 'files', 'own'].map((name) => [`plans/${name}.json`, idlePlan(name)])),
      'plans/guarded.json': idlePlan('guarded', { when: 'params.n > 0' }),
      'all.config.json': {
        plans: ['plans/rows.json', 'plans/files.json', 'plans/own.json', 'plans/guarded.json'],
        send,
        receive: {
          sql: {
            url,
            plan: 'rows',
            query: 'select * from events;',
            pollEvery: '20ms',
            validate: { properties: { n: { minimum: 0 } } },
          },
          file: { ...quickly, folder: 'in', plan: 'files' },
          own: { use: './lib/own.js', plan: 'own' },
          guarded: { ...quickly, use: 'file', folder: 'guarded', plan: 'guarded', toState: 'DONE' },
          mistyped: { ...quickly, use: 'file', folder: 'mistyped', plan: 'guarded', toState: 'DOEN' },
        },
      },
    });
    host = spawnHost(setup, folder.directory, { TEST_DATABASE: database });
    await host.says('Module started');
  });

  test.each([
    ['script', 'for (;;);', 'for (const all = []; ; ) all.push(new ArrayBuffer(1e6))', 'return input + 1'],
    ['jq', 'until(false; .)', '"x" | until(false; . + .)', '. + 1'],
  ])('an endless or hungry %s program fails its own task and no other', async (queue, endless, hungry, good) => {
    const hasty = (program) => call(`hasty-${queue}`, 'run', { program, input: 1 });
    const [first, second, ...rest] = await Promise.all([
      hasty(endless),
      ...[hungry, ...Array(20).fill(good)].map((program, input) => call(queue, 'run', { program, input })),
    ]);
    expect([first.error?.code, second.error?.code]).toEqual(['TIME_LIMIT', 'MEMORY_LIMIT']);
    expect(rest.map(({ output }) => output)).toEqual(rest.map((_, index) => index + 2));
    await eventually(async () => expect((await hasty(good)).output).toBe(2));
  });

  test.each([
    ['script', 'return input'],
    ['jq', '.'],
  ])('%s passes data through unharmed', async (queue, program) => {
    const input = { id: new ExactNumber(BIG), ['__proto__']: 'é😀\0' };
    expect((await answerTo(queue, 'run', { program, input })).text).toContain(`"output":${stringifyJson(input)}`);
  });

  test('a script gets a BigInt even for an id that prints like a double', async () => {
    const task = { program: 'return String(input + 1n)', input: new ExactNumber('3544790567247868000') };
    expect((await call('script', 'run', task)).output).toBe('3544790567247868001');
  });

  test('programs see nothing of the host or of each other, and their mistakes are named', async () => {
    const script = (program) => call('script', 'run', { program });
    await script('globalThis.left = 1');
    const { output } = await script('return [typeof left, typeof process, typeof require, typeof fetch]');
    expect(output).toEqual(Array(4).fill('undefined'));
    expect((await script('\nreturn input.a')).error.message).toMatch(/^TypeError: .*line 2/);
    expect((await script('return (')).error.message).toMatch(/^SyntaxError/);
    expect((await script('return { a: 0 / 0 }')).error.message).toContain('NaN');
    expect((await script('const f = () => 1 + f(); return f()')).error.code).toBe('SCRIPT_ERROR');
    expect((await script('await 0; return "x".repeat(1e3).repeat(2e4).length')).output).toBe(2e7);
    const jq = (program) => call('jq', 'run', { program, input: 1 });
    expect((await jq('$ENV | tostring')).output).not.toMatch(/postgres|dist/);
    expect((await jq('-.')).output).toBe(-1);
    expect((await jq('1, .a')).error.message).toContain('Cannot index number');
    expect((await jq('1, 2')).error.message).toContain('several values');
  });

  test("the builder's jq and script steps run there", async () => {
    const built = plan('built')
      .jq('sum', ({ params }) => params.list, 'add')
      .script(
        'label',
        ({ results }) => ({ sum: results.sum }),
        async ({ sum }) => `sum: ${sum}`,
      )
      .output(({ results }) => results.label);
    await setup.api.send('/plan/register', built.toJSON());
    expect((await start({ planName: 'built', params: { list: [1, 2] } })).data.output).toBe('sum: 3');
  });

  test('http calls listed hosts only, redirects included, and keeps each its own headers', async () => {
    const via = (url) =>
      call('http', 'request', { url: `${listed.url}/to`, query: { url }, headers: { 'x-own': 1 }, json: [7] });
    expect((await via(partner.url)).output).toMatchObject({ status: 200, body: [7] });
    expect(listed.requests[0].headers).toMatchObject({
      'x-key': 'secret',
      'x-own': '1',
      'idempotency-key': expect.stringMatching(/^TASK-/),
    });
    expect(Object.keys(partner.requests[0].headers).filter((name) => name.startsWith('x-'))).toEqual([]);

    expect((await via(unlisted.url)).error.code).toBe('HOST_NOT_ALLOWED');
    expect((await call('http', 'request', { url: unlisted.url })).error.code).toBe('HOST_NOT_ALLOWED');
    expect(unlisted.requests).toEqual([]);
    expect((await call('http', 'request', { url: `${listed.url}/to` })).error.code).toBe('TOO_MANY_REDIRECTS');
  });

  test.each([
    ['to an address that has moved', '/to?code=301&url=/moved', '/moved'],
    ['whose answer names an unknown charset', '/?charset=utf8mb4', '/?charset=utf8mb4'],
  ])('http delivers a POST %s, once', async (_what, path, arrival) => {
    expect((await call('http', 'request', { url: listed.url + path, json: ['é'] })).output?.body).toEqual(['é']);
    expect(listed.requests.filter(({ url }) => url === arrival).map(({ method }) => method)).toEqual(['POST']);
  });

  test.each([
    [404, 1],
    [503, 2],
  ])('http fails on %i after %i attempts', async (code, attempts) => {
    const url = `/status?code=${code}`;
    expect((await call('http', 'request', { url: listed.url + url })).error.code).toBe(`HTTP_${code}`);
    expect(listed.requests.filter((request) => request.url === url)).toHaveLength(attempts);
  });

  test('sql gives rows and errors with a query_timeout in its url', async () => {
    expect((await call('impatient', 'divide', { by: 2 })).output).toEqual({ rowCount: 1, rows: [{ n: 3 }] });
    expect((await call('impatient', 'divide', { by: 0 })).error.code).toBe('22012');
  });

  test.each(['own.js', 'own.MJS', 'package.json', 'a/b.yaml'])(
    "file does not write %s in the host's folder",
    async (path) => {
      expect((await call('lib', 'write', { path, text: '', overwrite: true })).error.code).toBe('PATH_NOT_ALLOWED');
      expect(readFileSync(folder.path('lib/own.js'), 'utf8')).toBe(OWN_ADAPTER);
    },
  );

  test('file writes inside its folder only, and replaces nothing unasked', async () => {
    const write = async (path, text = 'a', overwrite = false) =>
      (await call('file', 'write', { path, text, overwrite })).error?.code;
    expect([await write('x/a.txt'), await write('x/a.txt'), await write('x/a.txt', 'b')]).toEqual([
      undefined,
      undefined,
      'FILE_EXISTS',
    ]);
    await write('x/a.txt', 'c', true);
    expect(readFileSync(folder.path('out/x/a.txt'), 'utf8')).toBe('c');
    expect(readdirSync(folder.path('out/x'))).toEqual(['a.txt']);
    symlinkSync(folder.directory, folder.path('out/link'));
    for (const path of ['../b.txt', folder.path('b.txt'), 'link/b.txt'])
      expect(await write(path)).toBe('PATH_NOT_ALLOWED');
    expect(existsSync(folder.path('b.txt'))).toBe(false);
  });

  test('sql runs a statement once for a task, however often its message comes', async () => {
    const input = { id: new ExactNumber(BIG), body: ["'; --"] };
    const { text, data } = await answerTo('sql', 'add', input);
    expect(text).toContain(`"output":{"rowCount":1,"rows":[{"id":${BIG},"body":["'; --"],"text":":id"}]}`);
    const [task] = await setup.api.list(`/task?pipelineId=${data.id}`);
    const message = { taskId: task.id, attempt: 1, addressName: 'add', pipelineId: data.id, planName: 'call', input };
    const channel = await openChannel(setup.service.env.AMQP_URL);
    channel.sendToQueue('sql', Buffer.from(stringifyJson(message)));
    await channel.checkQueue('sql');
    expect((await call('sql', 'add', { id: 'x', body: 1 })).error).toMatchObject({
      code: '22P02',
      category: 'invalid',
    });
    expect((await call('sql', 'add', { id: 1 })).error.message).toContain('needs :body');
    expect(await query(database, 'select id from notes')).toEqual([{ id: BIG }]);
  });

  test('sql refuses more rows than a string could hold, and goes on', async () => {
    expect((await call('sql', 'many', { rows: 540 })).error.code).toBe('TOO_LARGE');
    expect((await call('sql', 'many', { rows: 1 })).output.rowCount).toBe(1);
  });

  test('sql takes in a row that commits after a later one, and sets an invalid row aside', async () => {
    const slow = new pg.Client(database);
    await slow.connect();
    onCleanup(() => slow.end());
    await slow.query('begin; insert into events values (1, 1)');
    await query(database, 'insert into events values (2, 2), (3, -1)');
    await eventually(async () => (await pipelines('rows')).length === 1);
    await slow.query('commit');
    await eventually(async () =>
      expect((await pipelines('rows')).map((each) => each.correlationId)).toEqual(['sql:1', 'sql:2']),
    );
    const aside = await query(database, 'select key, reason from shiftline_received where reason is not null');
    expect(aside).toEqual([{ key: '3', reason: expect.stringContaining('record.n') }]);
  });

  test('file waits for a file to be whole, and takes a second file of the same name too', async () => {
    const count = (length) => eventually(async () => expect(await pipelines('files')).toHaveLength(length));
    writeFileSync(folder.path('in/slow.json'), '{"half": ');
    folder.save('in/a.json.part', '{}');
    folder.save('in/broken.json', '{\n"a": 1,}');
    for (const length of [1, 2]) {
      folder.save('in/a.json', '\uFEFF{"n": 1}\r\n');
      await count(length);
    }
    appendFileSync(folder.path('in/slow.json'), '2}');
    await count(3);
    const [newest] = await pipelines('files');
    expect((await setup.api.read(`/pipeline/${newest.id}`)).params).toEqual({ half: 2 });
    expect(host.said('set aside').map(({ reason }) => reason)).toContainEqual(
      expect.stringMatching(/^broken\.json:2:8: /),
    );
    expect(existsSync(folder.path('in/a.json.part'))).toBe(true);
  });

  test("a record that the first shift's guard turns away holds up no other, and a mistyped shift loses none", async () => {
    folder.save('guarded/no.json', { n: 0 });
    folder.save('mistyped/waits.json', { n: 1 });
    await eventually(() => expect(readdirSync(folder.path('guarded/failed'))).toHaveLength(2));
    folder.save('guarded/yes.json', { n: 1 });
    await eventually(async () => expect(await pipelines('guarded')).toMatchObject([{ params: { n: 1 } }]));
    await host.says('Receiver "mistyped" is held up');
    expect(readdirSync(folder.path('mistyped/.taken'))).toHaveLength(1);
  });

  test('file tells of a name that it cannot read', async () => {
    writeFileSync(Buffer.from(folder.path('in/caf\xe9.json'), 'latin1'), '{}');
    expect((await host.says('left where it is')).reason).toBe('Its name is not UTF-8.');
  });

  test('file takes a name that really holds the replacement character', async () => {
    folder.save('in/odd\uFFFD.json', { odd: true });
    await eventually(() => expect(readdirSync(folder.path('in/done')).join()).toContain('odd\uFFFD.json'));
  });

  test("users' own adapters get the same validation, and one pipeline for a record that is read twice", async () => {
    expect((await call('own', 'scale', 2)).output).toBe(6);
    expect((await call('own', 'scale', 'two')).error.code).toBe('INVALID_INPUT');
    await host.says('Settling', 'all', 2);
    const [{ id }, ...others] = await pipelines('own');
    expect([host.said('Settling').map((line) => line.pipelineId), others]).toEqual([[id, id], []]);
  });

  test('a mistake in a config is reported with its line', async () => {
    const mistakes = {
      a: ['send:\n  db:\n    use: sql\n    url: ${UNSET}', /a\.config\.yaml:4:5: .*UNSET is not set/],
      b: ['send:\n  db:\n    use: sqll', /b\.config\.yaml:3:5: .*Did you mean "sql"/],
      c: [
        `send:\n  sql:\n    url: ${database}\n    statements: {x: select nope}`,
        /c\.config\.yaml:2:3: .*"x": column "nope"/,
      ],
      d: ['send:\n  jq:\n    timeout: 1000h', /d\.config\.yaml:3:5: timeout must be at most "20d"/],
      e: ['send:\n  file:\n    folder: .', /e\.config\.yaml:2:3: .*must not hold the host's own/],
      f: ['send:\n  file:\n    folder: self', /must not hold the host's own/],
      g: ['receive:\n  file:\n    folder: self\n    plan: files', /must not be the host's own/],
    };
    symlinkSync(folder.directory, folder.path('self'));
    for (const [name, [config]] of Object.entries(mistakes)) folder.save(`${name}.config.yaml`, config);
    for (const [name, [, reason]] of Object.entries(mistakes))
      expect((await host.says('cannot start', name)).reason).toMatch(reason);
  });
});
