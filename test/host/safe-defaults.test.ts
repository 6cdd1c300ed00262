import {
  appendFileSync,
  chmodSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { sender as http } from '../../consumers/http.ts';
import { ExactNumber, stringifyJson } from '../../src/common/json/exact.ts';
import { durationMs } from '../../src/common/time/duration.ts';
import { readConfig } from '../../src/host/module/config.ts';
import { eventually, freePort, freshDatabase, onReal, openChannel, query, unique } from '../support/index.ts';
import { callPlan, folderWith, idlePlan, listen, spawnHost } from './support.ts';

const TOKEN = 'sk_live_0123456789';
const LONG = '0.123456789012345678901';

/** Each path but `/login` stands for a server that has charged the card before it answers. */
function bank(url, response, request) {
  const json = { 'content-type': 'application/json' };
  const [, kind, code] = url.pathname.split('/');
  if (kind === 'status') response.writeHead(Number(code)).end();
  else if (kind === 'redirect') response.writeHead(Number(code), { location: url.searchParams.get('to') }).end();
  else if (kind === 'reset') request.socket.destroy();
  else if (kind === 'cut') response.writeHead(200, json).write('{', () => request.socket.destroy());
  else if (kind === 'malformed') response.writeHead(200, json).end('{');
  else if (kind === 'binary') response.end(Buffer.from([0x25, 0xff, 0xfe]));
  else if (kind === 'quote') response.writeHead(401).end(`Bad key ${request.headers.authorization.split(' ')[1]}.`);
  else if (kind !== 'silent') response.end('Please sign in');
}

onReal('ready-made consumers with default settings', (setup) => {
  let host: ReturnType<typeof spawnHost>;
  let folder: ReturnType<typeof folderWith>;
  let database: string;
  let [plain, deduplicating, closed] = [];
  const start = (planName, params) => setup.api.post('/pipeline/init?wait=30s', stringifyJson({ planName, params }));
  const call = async (queue, address, input) => (await start('call', { queue, address, input })).data;
  const attemptsOf = async ({ id }) => (await setup.api.list(`/task?pipelineId=${id}`))[0].attempt;
  const arrivals = (id) => [...plain.requests, ...deduplicating.requests].filter(({ url }) => url.includes(id)).length;

  /** Gives the error's code, and how often the charge and its refund reached the server. */
  async function charge(url, { queue = 'http', ...more } = {}) {
    const id = unique('order');
    const input = { url, query: { charge: id }, json: { cents: 100 }, ...more };
    const refund = { url: `${plain.url}/status/200`, query: { refund: id } };
    const { data } = await start('saga', { queue, address: 'request', input, refund });
    return { code: data.error?.code, charges: arrivals(`charge=${id}`), refunds: arrivals(`refund=${id}`) };
  }

  beforeAll(async () => {
    [plain, deduplicating] = await Promise.all([listen(bank), listen(bank)]);
    closed = `http://127.0.0.1:${await freePort()}`;
    database = await freshDatabase();
    await query(
      database,
      `create function fail(code text) returns int language plpgsql as
       $$ begin raise exception 'No funds' using errcode = code; end $$;
       create table payments (cents int);
       create function hang_up() returns trigger language plpgsql as
       $$ begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(10); return null; end $$;
       create constraint trigger at_commit after insert on payments initially deferred
       for each row execute function hang_up()`,
    );
    const hosts = [
      { host: plain.url, headers: { authorization: `Bearer ${TOKEN}` } },
      { host: deduplicating.url, idempotent: true },
      closed,
    ];
    const send = {
      http: { hosts },
      hasty: { use: 'http', hosts, timeout: '500ms' },
      script: { timeout: '1h' },
      file: { folder: 'out' },
      sql: {
        url: database,
        statements: {
          fail: 'select fail(:code)',
          join: 'select 10 as total, 99 as total',
          pay: 'insert into payments values (1)',
        },
      },
    };
    const saga = callPlan('saga', Object.keys(send));
    const compensate = { queueName: 'http', addressName: 'request', input: '${params.refund}' };
    Object.assign(saga.planDefinition.items[0].itemActions[0], { compensate });
    const quickly = { use: 'file', quietFor: '20ms', pollEvery: '20ms', plan: 'files' };
    folder = folderWith({
      'all.plan.json': callPlan('call', Object.keys(send)),
      'plans/saga.json': saga,
      'plans/files.json': idlePlan('files'),
      'all.config.json': {
        plans: ['plans/saga.json', 'plans/files.json'],
        send,
        receive: {
          data: { ...quickly, folder: 'data' },
          text: { ...quickly, folder: 'text', format: 'text' },
          brief: { ...quickly, folder: 'brief', giveUpAfter: '200ms' },
        },
      },
    });
    host = spawnHost(setup, folder.directory);
    await host.says('Module started');
  });

  describe('http', () => {
    test.each([
      ['/status/500', 'HTTP_500'],
      ['/status/504', 'HTTP_504'],
      ['/reset', 'UNREACHABLE'],
      ['/cut', 'UNREACHABLE'],
      ['/malformed', 'INVALID_RESPONSE'],
      ['/redirect/302?to=/login', 'HTTP_302'],
      ['/redirect/303?to=/status/503', 'HTTP_503'],
      ['/redirect/303?to=/status/404', 'HTTP_404'],
    ])('a POST to %s may have taken effect, so it is sent once and undone', async (path, code) => {
      expect(await charge(plain.url + path)).toEqual({ code, charges: 1, refunds: 1 });
    });

    test('so is a PATCH that gets no answer in time', async () => {
      const outcome = await charge(`${plain.url}/silent`, { queue: 'hasty', method: 'PATCH' });
      expect(outcome).toEqual({ code: 'TIMEOUT', charges: 1, refunds: 1 });
    });

    test.each([
      [429, 2],
      [503, 2],
      [402, 1],
    ])('a POST that is turned away with %i is sent %i times, and needs no undo', async (status, charges) => {
      expect(await charge(`${plain.url}/status/${status}`)).toEqual({ code: `HTTP_${status}`, charges, refunds: 0 });
    });

    test('a POST that found no server is retried', async () => {
      const pipeline = await call('http', 'request', { url: closed, json: 1 });
      expect([pipeline.error.category, await attemptsOf(pipeline)]).toEqual([undefined, 2]);
    });

    test('a request that is safe to repeat is retried, and undone if it never succeeds', async () => {
      const outcomes = await Promise.all([
        charge(`${deduplicating.url}/reset`),
        charge(`${plain.url}/reset`, { method: 'PUT' }),
        charge(`${plain.url}/reset`, { headers: { 'Idempotency-Key': 'invoice-7' } }),
      ]);
      expect(outcomes).toEqual(Array(3).fill({ code: 'UNREACHABLE', charges: 2, refunds: 1 }));
    });

    test('attempts that timed out on the queue while no host ran send no POST', async () => {
      const [queueName, id] = [unique('late'), unique('order')];
      const body = callPlan(queueName, [queueName]);
      const [action] = body.planDefinition.items[0].itemActions;
      Object.assign(action, { timeout: '1s', retry: { maxAttempts: 100, delay: '1ms', backoff: 1 } });
      await setup.api.send('/plan/register', body);
      const input = { url: `${plain.url}/status/200`, query: { id }, json: 1 };
      const ended = start(queueName, { queue: queueName, address: 'request', input });
      const channel = await openChannel(setup.service.env.AMQP_URL);
      await eventually(async () => (await channel.assertQueue(queueName)).messageCount > 1);
      folder.save('late.config.json', { send: { [queueName]: { use: 'http', hosts: [plain.url] } } });
      expect([(await ended).data.phase, arrivals(id)]).toEqual(['completed', 1]);
    });

    test('a POST that nothing waits for is sent, though its pipeline has ended or been purged', async () => {
      const [queueName, id] = [unique('last'), unique('order')];
      const input = { url: `${plain.url}/status/200`, query: { id }, json: 1 };
      const itemActions = [{ queueName, addressName: 'request', input }];
      await setup.api.send('/plan/register', idlePlan(queueName, { on: 'done', itemActions }));
      const [, { data: purged }] = await Promise.all([start(queueName, {}), start(queueName, {})]);
      const channel = await openChannel(setup.service.env.AMQP_URL);
      await eventually(async () => (await channel.assertQueue(queueName)).messageCount === 2);
      await eventually(() => setup.api.send(`/pipeline/${purged.id}/purge`, {}));
      folder.save('last.config.json', { send: { [queueName]: { use: 'http', hosts: [plain.url] } } });
      await eventually(() => expect(arrivals(id)).toBe(2));
    });

    test("an error does not repeat the config's credentials", async () => {
      const { error } = await call('http', 'request', { url: `${plain.url}/quote` });
      expect(error.details).toEqual({ status: 401, body: 'Bad key [redacted].' });
    });

    test('a body that is not text keeps its bytes', async () => {
      const { output } = await call('http', 'request', { url: `${plain.url}/binary` });
      expect(output).toMatchObject({ body: null, bodyBase64: 'Jf/+' });
    });
  });

  test.each([
    ['P0001', 1],
    ['21000', 1],
    ['BA001', 1],
    ['40P01', 2],
    ['57014', 2],
  ])('sql fails with %s after %i attempts', async (code, attempts) => {
    const pipeline = await call('sql', 'fail', { code });
    expect([pipeline.error.code, await attemptsOf(pipeline)]).toEqual([code, attempts]);
  });

  test('sql says that a commit whose connection broke may have happened', async () => {
    const pipeline = await call('sql', 'pay', {});
    expect([pipeline.error.category, await attemptsOf(pipeline)]).toEqual(['indeterminate', 2]);
  });

  test('sql does not let one column hide another of the same name', async () => {
    const pipeline = await call('sql', 'join', {});
    expect([pipeline.error?.code, await attemptsOf(pipeline)]).toEqual(['DUPLICATE_COLUMN', 1]);
    const receiver = { url: database, plan: 'files', query: 'select 1 as id, 10 as total, 99 as total' };
    folder.save('join.config.json', { receive: { sql: receiver } });
    expect((await host.says('cannot start', 'join')).reason).toContain('Two columns are named "total"');
    // Or the host would go on trying it, each time in a new process.
    rmSync(folder.path('join.config.json'));
  });

  test('a script passes a long decimal on as a number, and cannot mistake it for text or round it unasked', async () => {
    const run = (program) =>
      start('call', { queue: 'script', address: 'run', input: { program, input: { rate: new ExactNumber(LONG) } } });
    expect((await run('return input')).text).toContain(`"output":{"rate":${LONG}}`);
    expect((await run('return input.rate + 1')).data.error?.message).toContain('would be rounded');
    const { output } = (await run('return [String(input.rate), input.rate.text, input.rate.toNumber()]')).data;
    expect(output).toEqual([LONG, LONG, Number(LONG)]);
  });

  test('file keeps the permissions of what it replaces, and gives up on a folder at once', async () => {
    const file = folder.path('out/payroll.txt');
    writeFileSync(file, 'old');
    chmodSync(file, 0o600);
    await call('file', 'write', { path: 'payroll.txt', text: 'new', overwrite: true });
    expect(statSync(file).mode & 0o777).toBe(0o600);
    mkdirSync(folder.path('out/folder'));
    const pipeline = await call('file', 'write', { path: 'folder', text: '', overwrite: true });
    expect([pipeline.error.code, await attemptsOf(pipeline)]).toEqual(['FILE_EXISTS', 1]);
  });

  describe('dropped files', () => {
    const paramsFrom = (name) =>
      eventually(async () => {
        const all = await setup.api.list('/pipeline?planName=files');
        const { id } = all.find(({ correlationId }) => correlationId.endsWith(`-${name}`));
        return (await setup.api.read(`/pipeline/${id}`)).params;
      });

    test.each([
      ['data', 'slow.yaml', { cents: 1250 }],
      ['text', 'slow.txt', { name: 'slow.txt', text: 'cents: 1250\n' }],
    ])('a %s file whose writer pauses within a line is taken whole', async (inbox, name, params) => {
      writeFileSync(folder.path(inbox, name), 'cents: 12');
      folder.save(`${inbox}/after-${inbox}.yaml`, 'cents: 1\n');
      await paramsFrom(`after-${inbox}.yaml`);
      appendFileSync(folder.path(inbox, name), '50\n');
      expect(await paramsFrom(name)).toEqual(params);
    });

    test('a file whose last line never ends is taken after giveUpAfter', async () => {
      folder.save('brief/typed.yaml', 'cents: 12');
      expect(await paramsFrom('typed.yaml')).toEqual({ cents: 12 });
    });

    test("the log does not quote an unreadable file's values", async () => {
      const values = ['0424242', '*p424242', '!p424242', '!p!424242', '|p424242', '"\\U0424242x"', '[1] p424242'];
      for (const [index, value] of values.entries()) folder.save(`data/${index}.yaml`, `pin: ${value}\n`);
      await host.says('set aside', 'all', values.length);
      expect(host.said('set aside').filter(({ reason }) => reason.includes('424242'))).toEqual([]);
    });
  });

  test('two modules cannot give one queue or one receiver different settings', async () => {
    const receiver = { use: 'file', folder: 'elsewhere', plan: 'files' };
    folder.save('rival.config.json', { send: { file: { folder: 'elsewhere' } } });
    folder.save('twin.config.json', { receive: { data: receiver } });
    folder.save('fine.config.json', {
      send: { file: { folder: 'out' } },
      receive: { data: { ...receiver, plan: 'call' } },
    });
    expect((await host.says('cannot start', 'rival')).reason).toMatch(
      /(all|fine)\.config\.json has a sender named "file"/,
    );
    expect((await host.says('cannot start', 'twin')).reason).toContain('all.config.json has a receiver named "data"');
    folder.save('rival.config.json', {});
    await host.says('Module started', 'fine');
  });

  test("a module's drain outlasts its adapters' timeouts, so that replacing it cuts no request short", async () => {
    const { drainTimeout } = await readConfig(undefined, 'any');
    expect(durationMs(drainTimeout)).toBeGreaterThan(durationMs(http.options.parse({ hosts: [plain.url] }).timeout));
  });

  test('a folder that would move with the link to the modules is refused', async () => {
    const releases = folderWith({
      'v1/in.config.json': { receive: { file: { folder: 'inbox', plan: 'files' } } },
      'v1/out.config.json': { send: { reports: { use: 'file', folder: 'reports' } } },
    });
    symlinkSync(releases.path('v1'), releases.path('current'));
    const linked = spawnHost(setup, releases.path('current'));
    for (const module of ['in', 'out'])
      expect((await linked.says('cannot start', module)).reason).toContain('absolute path outside it');
    expect(readdirSync(releases.path('v1'))).toHaveLength(2);
  });
});
