/** `shiftline export` and `shiftline import`. */
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import pg from 'pg';
import { createClient } from '../../src/sdk/client/index.ts';
import { LARGE_JSON } from '../production/large-values.js';
import { AWKWARD_JSON, PLANS, QUEUE } from '../production/plans.js';
import {
  consume,
  describeReal,
  eventually,
  freshDatabase,
  freshEmbedded,
  onCleanup,
  poll,
  query,
  ROOT,
  realEnv,
  SHORT_RUN_FLAGS,
  spawnService,
  startClock,
  startProcess,
  startService,
  tempDirectory,
} from '../support/index.ts';

const spawn = (command: string, file: string, env: object) =>
  startProcess(process.execPath, [...SHORT_RUN_FLAGS, `${ROOT}dist/cli/main.js`, command, file], {
    cwd: tempDirectory(),
    env: { PATH: process.env.PATH, ...env },
  });

async function shiftline(command: string, file: string, env: object, code = 0): Promise<string> {
  const started = spawn(command, file, env);
  expect({ ...(await started.exited), output: started.logs() }).toEqual({
    code,
    signal: null,
    output: expect.any(String),
  });
  return started.logs();
}
const refusalOf = (command: string, file: string, env: object) => shiftline(command, file, env, 1);

const newFile = () => join(tempDirectory(), 'my data.export');
const embeddedEnv = async () => ({ DATA_DIR: join(await freshEmbedded(), '.shiftline') });
const tablesOf = async (url: string) =>
  (await query(url, `select tablename from pg_tables where schemaname = 'shiftline'`)).map((row) => row.tablename);

async function exported(env: object): Promise<string> {
  const file = newFile();
  await shiftline('export', file, env);
  return file;
}

/** The id from which a reader that connects now would resume. */
async function bookmarkOf({ url }): Promise<string> {
  const reader = (await fetch(`${url}/api/workflow/feed`)).body.getReader();
  const { value } = await reader.read();
  await reader.cancel();
  return /id: (\S+)/.exec(Buffer.from(value).toString())[1];
}

async function expectFeedToHaveAll({ url, api }, after: string) {
  const unseen = new Set();
  for (const { id } of await api.list('/pipeline'))
    for (const transaction of await api.list(`/pipeline/${id}/transactions`)) unseen.add(transaction.id);
  for await (const { transaction } of createClient({ url }).readFeed({ after, signal: AbortSignal.timeout(20_000) })) {
    expect(unseen.delete(transaction.id)).toBe(true);
    if (unseen.size === 0) break;
  }
  expect(unseen.size).toBe(0);
}

/** Holds a lock on a table, at which an export or an import stops half-way. */
async function blockAt(url: string, table: string) {
  const holder = new pg.Client(url).on('error', () => {});
  onCleanup(() => holder.end());
  await holder.connect();
  await holder.query(`begin; lock shiftline.${table}`);
  const waiters = 'select pid from pg_stat_activity where datname = current_database() and wait_event = $1';
  return {
    holder,
    waiter: () => eventually(async () => (await query(url, waiters, ['relation']))[0]?.pid ?? false),
  };
}

describeReal('moving a store', () => {
  test.each([
    ['embedded and polling to Postgres and RabbitMQ', embeddedEnv, realEnv],
    ['Postgres and RabbitMQ to embedded and polling', realEnv, embeddedEnv],
    ['one Postgres and RabbitMQ to others', realEnv, realEnv],
    [
      'one Postgres to another, beside the same RabbitMQ',
      realEnv,
      async (old) => ({ ...old, DATABASE_URL: await freshDatabase() }),
    ],
  ])('from %s, pipelines finish and nobody is charged twice', async (_name, fromEnv, toEnv) => {
    const clock = await startClock();
    const old = await startService(await fromEnv(), { clock });
    const work = ({ env, api }, handle?) =>
      env.AMQP_URL ? consume(env.AMQP_URL, QUEUE, handle) : poll(api, QUEUE, handle);
    const bookmark = await bookmarkOf(old);
    for (const name of ['simple', 'timer', 'signalled', 'claimed', 'fanOut', 'parent'])
      await old.api.send('/plan/register', { name, planDefinition: PLANS[name] });
    const start = (planName: string, params?: object) => old.api.send('/pipeline/init', { planName, params });
    const bytes = randomBytes(700_000);
    const upload = await old.api.send('/file?name=scan.bin', bytes);
    const awkward = await old.api.send('/pipeline/init', `{"planName":"simple","params":{"value":${AWKWARD_JSON}}}`);
    await start('simple', { value: upload });
    await start('timer');
    await start('signalled', { orderId: 1 });
    await start('fanOut', { list: [1, 2, 3] });
    await start('parent', { value: 'child' });
    await old.api.send('/pipeline/signal', { key: 'order-2', name: 'go', payload: 'first' });
    const [charged] = [await start('claimed', { card: 'before' }), await start('claimed', { card: 'after' })];

    // This consumer takes every task and finishes none. It has charged one card.
    const taker = await work(old, () => new Promise(() => {}));
    await eventually(() => expect(taker.received).toHaveLength(8));
    const { taskId } = taker.received.find(({ task }) => task.pipelineId === charged.id).task;
    const charges = [(await old.api.send('/task/claim', { taskId, claimId: 'old' })).input];
    await taker.stop();
    await old.stop();

    const file = newFile();
    expect(await shiftline('export', file, old.env)).toMatch(/^Exporting: \d+ of (\d+) rows\n.*Exported \1 rows/s);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    const env = await toEnv(old.env);
    // As in the manual, only the service is told of the broker.
    expect(await shiftline('import', file, { ...env, AMQP_URL: '' })).toMatch(
      /^Importing: \d+ of (\d+) rows\n.*Imported \1 rows/s,
    );

    const service = await startService(env, { clock });
    const { api } = service;
    const { received, errors } = await work(service, async (task, { text }) => {
      if (task.pipelineId === awkward.id) expect(text).toContain(AWKWARD_JSON);
      const claim = task.mustClaim && (await api.post('/task/claim', { taskId: task.taskId, claimId: 'new' }));
      if (claim && claim.http !== 200) return;
      if (claim) charges.push(claim.data.input);
      await api.send('/task/complete', { taskId: task.taskId, result: 'new' });
    });
    await api.send('/pipeline/signal', { key: 'order-1', name: 'go' });
    await api.send('/pipeline/signal', { key: 'order-2', name: 'go', payload: 'second' });
    const late = await api.send('/pipeline/init', { planName: 'signalled', params: { orderId: 2 } });
    const running = async () => (await api.list('/pipeline')).filter(({ phase }) => phase !== 'completed');
    await clock.hurry(async () => expect(await running()).toMatchObject([{ id: charged.id }]), '5s');
    await api.send('/task/complete', { taskId, result: 'old' });

    expect({ errors, charges, running: await running() }).toEqual({
      errors: [],
      charges: ['before', 'after'],
      running: [],
    });
    if (env.AMQP_URL) expect(new Set(received.map(({ task }) => task.taskId)).size).toBe(received.length);
    expect((await api.read(`/pipeline/${late.id}`)).results.go).toBe('first');
    const download = await fetch(`${service.url}/api/workflow/file/${upload.id}`);
    expect(Buffer.from(await download.arrayBuffer()).equals(bytes)).toBe(true);
    await expectFeedToHaveAll(service, bookmark);
    expect(service.logs()).not.toContain('"level":"error"');
  });

  test('an export of the oldest format and tables imports over newer empty tables, but not beside a replica or data', async () => {
    // It holds the store that test/production/upgrade.test.ts describes.
    const [file, to] = [`${ROOT}test/production/large-0.1.0.export`, await realEnv()];
    const service = await startService(to);
    expect(await refusalOf('import', file, to)).toContain('a replica or an export is running on it');
    await service.stop();
    await shiftline('import', file, to);
    expect(await refusalOf('import', file, to)).toContain('it already has data');
    await service.start();
    const [ended] = await service.api.list('/pipeline?correlationId=ended');
    expect((await service.api.get(`/pipeline/${ended.id}`)).text).toContain(`"output":${LARGE_JSON}`);
  });

  describe('beside a running replica', () => {
    let service: Awaited<ReturnType<typeof startService>>;
    let url: string;
    const init = () => service.api.send('/pipeline/init', { planName: 'simple', params: { value: 'x'.repeat(2000) } });
    beforeAll(async () => {
      service = await startService(await realEnv());
      url = service.env.DATABASE_URL;
      await service.api.send('/plan/register', { name: 'simple', planDefinition: PLANS.simple });
      const planDefinition = { items: [{ fromState: 'INIT', stateName: 'DONE' }] };
      await service.api.send('/plan/register', { name: 'quick', planDefinition });
      await Promise.all(Array.from({ length: 20 }, init));
      await service.api.send('/file?name=scan.bin', randomBytes(3_000_000));
      // Its rows refer to each other by foreign keys.
      const pause = { op: 'pause', filter: { planName: 'simple' } };
      await service.api.send('/pipeline/bulk', { ...pause, dryRun: true });
    });

    test('the export is one snapshot, and a cursor from after it misses nothing of the new store', async () => {
      const [file, to] = [newFile(), await realEnv()];
      const { holder, waiter } = await blockAt(url, 'file_chunks');
      const exporting = spawn('export', file, service.env);
      await eventually(
        async () =>
          (
            await query(
              url,
              `select from pg_stat_activity where query like 'select count(*) from shiftline."file_chunks"'`,
            )
          ).length > 0,
      );
      await waiter();
      await init();
      await holder.query('commit');
      expect((await exporting.exited).code).toBe(0);
      await shiftline('import', file, to);

      const copy = await startService(to);
      const counts = ['pipelines', 'tasks', 'transactions'].map(
        (name) => `(select count(*) from shiftline.${name})::int as ${name}`,
      );
      expect(await query(to.DATABASE_URL, `select ${counts}`)).toEqual([
        { pipelines: 20, tasks: 20, transactions: 20 },
      ]);
      const { id } = await copy.api.send('/pipeline/init', { planName: 'quick', toState: 'DONE' });
      await init();
      const feed = createClient({ url: copy.url }).readFeed({
        after: await bookmarkOf(service),
        signal: AbortSignal.timeout(20_000),
      });
      expect((await feed.next()).value.transaction.pipelineId).toBe(id);
      await feed.return();
    });

    test('an export that fails or is interrupted leaves no file, and none replaces a file', async () => {
      const directory = tempDirectory();
      const file = join(directory, 'data');
      const { holder, waiter } = await blockAt(url, 'file_chunks');
      const failing = spawn('export', file, service.env);
      await waiter();
      await query(
        url,
        `select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and application_name = 'shiftline migration'`,
      );
      expect((await failing.exited).code).toBe(1);
      await holder.query('commit');

      const interrupted = spawn('export', file, service.env);
      await eventually(() => readdirSync(directory).length > 0, { interval: 1 });
      interrupted.signal('SIGINT');
      expect((await interrupted.exited).code).toBe(130);
      expect(readdirSync(directory)).toEqual([]);

      writeFileSync(file, 'mine');
      expect(await refusalOf('export', file, service.env)).toContain('exists');
      expect(readFileSync(file, 'utf8')).toBe('mine');
    });

    test('a bad file is refused with its cause, and nothing of it is stored', async () => {
      const whole = readFileSync(await exported(service.env));
      const text = gunzipSync(whole).toString();
      const edited = (from: RegExp, to: string) => gzipSync(text.replace(from, to), { level: 1 });
      const flipped = Buffer.from(whole);
      flipped[whole.length >> 1] ^= 1;
      const DATABASE_URL = await freshDatabase();
      const cases: [Buffer, RegExp][] = [
        [whole.subarray(0, whole.length >> 1), /cut off/],
        [whole.subarray(0, -1), /cut off/],
        [gzipSync(text.slice(0, text.indexOf('\ntasks\t') + 1), { level: 1 }), /cut off/],
        [flipped, /damaged/],
        [Buffer.from('PGDMP and so on'), /not written by "shiftline export"/],
        [readFileSync(`${ROOT}test/production/dumps/0.1.0.sql.gz`), /not written by "shiftline export"/],
        [edited(/"version":"[^"]*","migrations":\d+/, '"version":"9.0.0","migrations":999'), /newer version.*9\.0\.0/],
        // This one fails only once most of it has been written.
        [edited(/\ntransactions\t/, '\nstrangers\t'), /a table strangers/],
      ];
      for (const [content, cause] of cases) {
        const file = newFile();
        writeFileSync(file, content);
        expect(await refusalOf('import', file, { DATABASE_URL })).toMatch(cause);
      }
      expect(await tablesOf(DATABASE_URL)).toEqual([]);
      expect(await refusalOf('export', newFile(), { DATABASE_URL })).toContain('Shiftline has never used it');
    });
  });
});

describe('the embedded store', () => {
  test('of another major version of Postgres stops the start with the cure, and stays as it is', async () => {
    const env = await embeddedEnv();
    writeFileSync(join(env.DATA_DIR, 'postgres/PG_VERSION'), '17\n');
    const state = () =>
      readdirSync(env.DATA_DIR, { recursive: true }).map((name: string) => [
        name,
        statSync(join(env.DATA_DIR, name)).mtimeMs,
      ]);
    const before = state();
    const service = spawnService(env);
    expect((await service.exited).code).toBe(1);
    expect(service.logs()).toMatch(/^shiftline: .*of Postgres 17.*shiftline export FILE.*shiftline import FILE.*\n$/);
    expect(state()).toEqual(before);
  });

  test('is not made by an export', async () => {
    const directory = tempDirectory();
    expect(await refusalOf('export', newFile(), { DATA_DIR: join(directory, 'typo') })).toContain('there is none');
    expect(readdirSync(directory)).toEqual([]);
  });
});
