/** Migrations that are killed, that run on several replicas at once, and that meet replicas of other versions. */
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import pg from 'pg';
import { fillOldStore } from '../../bench/lib/large-store.js';
import { LARGE_JSON } from '../production/large-values.js';
import {
  apiAt,
  describeReal,
  describeWith,
  eventually,
  freePort,
  freshDatabase,
  freshEmbedded,
  onCleanup,
  openChannel,
  query,
  ROOT,
  realEnv,
  run,
  spawnService,
  startReplicas,
  startService,
  tempDirectory,
} from '../support/index.ts';

const TIMEOUT_MS = 240_000;
const TEMPLATES = [...Array(39).fill('three-steps'), 'ended'];
/** Those of the dump itself. */
const ORIGINALS = 7;

type Api = ReturnType<typeof apiAt>;
type Started = ReturnType<typeof spawnService>;

async function oldDatabase(count = 0, templates = TEMPLATES) {
  const DATABASE_URL = await freshDatabase();
  const sql = (text: string, values?: unknown[]) => query(DATABASE_URL, text, values);
  await fillOldStore({ query: sql }, count, templates);
  return { env: { DATABASE_URL }, sql };
}

const logged = (started: Started, text: string) => started.until(() => started.logs().includes(text));
const health = async (api: Api, probe: string) => (await api.get(`/health/${probe}`, { root: true })).http;

/** Kills a replica as it begins, and then at several moments of the copying. Gives the progress that each first logged. */
async function killRepeatedly(start: () => Started) {
  const progress = [];
  for (const [text, ms] of [['Migrating', 0], ['Migrating', 30], ...[0, 70, 150].map((ms) => ['copying', ms])]) {
    const started = start();
    await logged(started, text);
    await sleep(ms);
    await started.kill();
    const line = /.*copying.*/.exec(started.logs())?.[0];
    if (line) progress.push(JSON.parse(line));
  }
  return progress.map(({ table, copied }) => `${table} ${String(copied).padStart(9)}`);
}

function expectResumed(progress: string[]) {
  expect(progress.length).toBeGreaterThanOrEqual(3);
  expect(progress).toEqual([...new Set(progress)].sort());
}

async function expectWhole(api: Api, count: number) {
  const pipelines = await api.list('/pipeline');
  const copies = pipelines.filter(({ correlationId }) => correlationId.startsWith('order-'));
  expect([pipelines.length, copies.length]).toEqual([count + ORIGINALS, count]);
  const whole = copies.filter(({ params, results, output }) => (results.step3 && params.text) || output?.id);
  expect(whole).toHaveLength(count);
  const large = copies.find(({ planName }) => planName === 'echo');
  expect((await api.get(`/pipeline/${large.id}`)).text).toContain(`"params":${LARGE_JSON}`);
  expect((await api.get(`/task?pipelineId=${large.id}`)).text.split(`"result":${LARGE_JSON}`)).toHaveLength(4);
}

describeWith(['postgres'], 'the migration of a 0.1.0 store', () => {
  test(
    'resumes after each kill, and is finished by replicas that start together',
    async () => {
      const { env, sql } = await oldDatabase(12_000);
      const tasks = () =>
        sql(`select count(*), sum(hashtext(concat(id, pipeline_id, status, payload))) from shiftline.tasks`);
      const before = await tasks();
      expectResumed(await killRepeatedly(() => spawnService(env)));
      const [{ api }] = await startReplicas(3, env);
      await expectWhole(api, 12_000);
      expect(await tasks()).toEqual(before);
    },
    TIMEOUT_MS,
  );

  test(
    'takes more data than its heap could hold',
    async () => {
      const { env, sql } = await oldDatabase(150, ['three-steps']);
      const value = `'"' || repeat('x', 2000000) || '"'`;
      await sql(
        `update shiftline.pipelines set params = '{"text":' || ${value} || '}' where correlation_id like 'order-%'`,
      );
      await sql(`update shiftline.tasks set detail = replace(detail, '"result":1', '"result":' || ${value})`);
      const { api } = await startService({ ...env, NODE_OPTIONS: '--max-old-space-size=128' });
      const [{ id, params }] = await api.list('/pipeline?correlationId=order-150');
      const tasks = await api.list(`/task?pipelineId=${id}`);
      expect([params.text.length, tasks.filter(({ result }) => result.length === 2e6).length]).toEqual([2e6, 1]);
    },
    TIMEOUT_MS,
  );

  test('goes on from the migrations that came before the data log', async () => {
    const { env, sql } = await oldDatabase(40);
    for (const migration of readMigrationFiles({ migrationsFolder: `${ROOT}drizzle` }).slice(1, 4)) {
      await sql(migration.sql.join(''));
      await sql('insert into shiftline.migrations (hash) values ($1)', [migration.hash]);
    }
    await expectWhole((await startService(env)).api, 40);
  });

  test.each([
    ['its default name', 'shiftline', 'select 1'],
    ['a name of its own', 'replica-1', 'select from "shiftline"."letters"'],
  ])('waits, alive and not ready, for an old session with %s', async (_, name, lastQuery) => {
    const { env, sql } = await oldDatabase();
    const old = new pg.Client({ connectionString: env.DATABASE_URL, application_name: name });
    await old.connect();
    onCleanup(() => old.end());
    await old.query(lastQuery);
    const port = await freePort();
    const api = apiAt(`http://127.0.0.1:${port}`);
    const started = spawnService({ ...env, PORT: String(port) });
    await logged(started, `"applicationName":"${name}"`);
    expect([await health(api, 'live'), await health(api, 'ready')]).toEqual([200, 503]);
    expect((await api.post('/pipeline/init', { planName: 'steps' })).status).toBe('UNAVAILABLE');
    expect(await sql('select created_at from shiftline.migrations')).toHaveLength(1);

    await old.end();
    await logged(started, 'is listening');
    expect(await health(api, 'ready')).toBe(200);
  });
});

test(
  'the migration of an embedded 0.1.0 store resumes after each kill',
  async () => {
    const cwd = await freshEmbedded();
    const fill = `
      import { PGlite } from '@electric-sql/pglite';
      import { fillOldStore } from './bench/lib/large-store.js';
      const store = await PGlite.create(process.argv[1]);
      await store.exec('drop schema shiftline cascade');
      const query = async (text, values) => (values ? await store.query(text, values) : (await store.exec(text)).at(-1)).rows;
      await fillOldStore({ query }, 6000, ${JSON.stringify(TEMPLATES)});
      await store.close();`;
    await run(process.execPath, ['--input-type=module', '-e', fill, `${cwd}/.shiftline/postgres`], { cwd: ROOT });
    expectResumed(await killRepeatedly(() => spawnService({}, { cwd })));
    await expectWhole((await startService({}, { cwd })).api, 6000);
  },
  TIMEOUT_MS,
);

test('the embedded store does not keep the answers to its queries', async () => {
  const read = `
    import { sql } from 'drizzle-orm';
    import { openDatabase } from './dist/store/database/index.js';
    const database = await openDatabase({ dataDir: process.argv[1], logger: console });
    for (let page = 0; page < 200; page++) await database.query(sql.raw("select repeat('x', 1000) from generate_series(1, 1000)"));
    await database.close();`;
  const flags = ['--max-old-space-size=128', '--input-type=module'];
  await run(process.execPath, [...flags, '-e', read, `${await freshEmbedded()}/.shiftline`], { cwd: ROOT });
});

/** The command of a copy of this build that has one more migration. */
function newerVersion() {
  const root = tempDirectory('newer');
  for (const name of ['dist', 'drizzle', 'package.json']) cpSync(ROOT + name, `${root}/${name}`, { recursive: true });
  symlinkSync(`${ROOT}node_modules`, `${root}/node_modules`);
  const journal = JSON.parse(readFileSync(`${root}/drizzle/meta/_journal.json`, 'utf8'));
  journal.entries.push({ ...journal.entries.at(-1), tag: 'newer' });
  writeFileSync(`${root}/drizzle/meta/_journal.json`, JSON.stringify(journal));
  writeFileSync(`${root}/drizzle/newer.sql`, 'ALTER TABLE shiftline.pipelines ADD COLUMN newer text;');
  return [process.execPath, `${root}/dist/cli/main.js`];
}

describeReal('a running replica whose database a newer version migrates', () => {
  test('serves nothing more, leaves its replies to that version, and cannot start again', async () => {
    const env = await realEnv();
    const older = await startService(env);
    const items = [
      { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [{ queueName: 'q', addressName: 'work' }] },
      { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
    ];
    await older.api.send('/plan/register', { name: 'work', planDefinition: { items } });
    const { id } = await older.api.send('/pipeline/init', { planName: 'work' });
    const [task] = await older.api.list('/task');

    const newer = await startService(env, { command: newerVersion() });
    await newer.stop();
    const channel = await openChannel(env.AMQP_URL);
    channel.sendToQueue('shiftline.replies', Buffer.from(JSON.stringify({ op: 'complete', taskId: task.id })));
    await channel.waitForConfirms();
    await eventually(async () => (await channel.checkQueue('shiftline.replies')).messageCount === 0);
    expect((await older.api.post('/pipeline/init', { planName: 'work' })).status).toBe('UNAVAILABLE');
    expect([await health(older.api, 'live'), await health(older.api, 'ready')]).toEqual([200, 503]);
    await eventually(() => older.logs().includes('a newer version of Shiftline has migrated it'));

    await older.stop();
    const refused = spawnService(env);
    expect((await refused.exited).code).toBe(1);
    expect(refused.logs()).toContain('a newer version of Shiftline has migrated it');
    await newer.start();
    expect((await newer.api.read(`/pipeline/${id}?wait=10s`)).phase).toBe('completed');
  });
});
