import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { callPlan, folderWith } from '../host/support.ts';
import { onboarding, reportOf } from '../service/scenarios.ts';
import {
  apiAt,
  describeReal,
  eventually,
  freePort,
  poll,
  ROOT,
  realEnv,
  run,
  startProcess,
  startService,
  tempDirectory,
} from '../support/index.ts';
import { env, expectTypedProgramToRun, PATIENCE, projectWith } from './support.ts';

const ASSET = /assets\/[\w-]+\.\w+/g;

/** A new repository that holds what a commit of the working tree would. */
async function freshClone() {
  const cwd = tempDirectory('clone');
  const files = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(cwd, file));
  }
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args], { cwd });
  await git('init');
  await git('add', '--all');
  await git('commit', '--no-gpg-sign', '--message', 'Snapshot');
  return cwd;
}

async function install(source: string) {
  const cwd = await projectWith([source]);
  return { cwd, command: [join(cwd, 'node_modules/.bin/shiftline')] };
}

type App = Awaited<ReturnType<typeof install>>;

async function expectMainJob(api) {
  const { name } = await api.send('/plan/register', onboarding('partners', 'audit'));
  const pipeline = await api.send('/pipeline/init?wait=20s', { planName: name, toState: 'VALIDATING' });
  expect(pipeline).toMatchObject({ phase: 'completed', currentStatus: 'VERIFYING' });
  for (const path of ['/docs', '/openapi.json']) expect((await api.get(path, { root: true })).http).toBe(200);
}

async function expectMainJobByPolling(api) {
  const worker = poll(api, 'partners', (task) => api.send(...reportOf(task)));
  await expectMainJob(api);
  await worker.stop();
}

async function expectDemo({ cwd, command: [shiftline] }: App) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const options = { cwd, env: { PATH: env.PATH, SHIFTLINE_URL: url } };
  const demo = startProcess(shiftline, ['demo', '--port', new URL(url).port], options);
  await demo.until(async () => (await run(shiftline, ['list'], options)).includes('completed'));

  const get = (path: string) => apiAt(url).get(path, { root: true });
  const page = await get('/');
  expect(page.text).toContain('<div id="root">');
  // The page names its script and styles, and those name the font and the parts that are loaded on demand.
  const files = new Set<string>(page.text.match(ASSET));
  for (const file of files) {
    const { http, text } = await get(`/${file}`);
    expect([file, http]).toEqual([file, 200]);
    for (const named of text.match(ASSET) ?? []) files.add(named);
  }
  expect([...files].join()).toMatch(/canvas.*\.js/);
  expect((await demo.stop()).code).toBe(0);
}

describe('a fresh clone', () => {
  let clone: string;
  beforeAll(async () => {
    clone = await freshClone();
  });

  test(
    'serves with npm start alone, and stops when npm is told to',
    async () => {
      const port = await freePort();
      const api = apiAt(`http://127.0.0.1:${port}`);
      const { DATABASE_URL, AMQP_URL, API_KEYS, DATA_DIR, HOST, ...unconfigured } = env as Record<string, string>;
      const npm = startProcess('npm', ['start'], { cwd: clone, env: { ...unconfigured, PORT: String(port) } });
      await npm.until(() => npm.logs().includes(api.url), PATIENCE);
      await expectMainJobByPolling(api);
      expect((await npm.stop()).code).toBe(0);
      await eventually(() => expect(api.get('/plan')).rejects.toThrow());
    },
    PATIENCE,
  );

  describe('packed, and installed elsewhere', () => {
    let app: App;
    beforeAll(async () => {
      await run('node', ['scripts/ready.js', '--dev'], { cwd: clone, env });
      const packed = tempDirectory('pack');
      await run('npm', ['pack', '--pack-destination', packed], { cwd: clone, env });
      app = await install(join(packed, readdirSync(packed)[0]));
    }, PATIENCE);

    test('runs the main job on the embedded store', async () => {
      await expectMainJobByPolling((await startService({}, app)).api);
    });

    test('gives a TypeScript project the client, the consumer, the builder and the test kit', async () => {
      const { cwd } = app;
      await run('npm', ['install', '--save-dev', '@types/node@20'], { cwd, env });
      await expectTypedProgramToRun(cwd, 'shiftline', (await startService({}, app)).url);
    });

    test('runs the demo, and serves its console', () => expectDemo(app));

    test('hosts the ready-made consumers', async () => {
      const { api, url } = await startService({}, app);
      const { directory } = folderWith({
        'call.plan.json': callPlan('call', ['jq', 'script']),
        'call.config.yaml': 'send: { jq: {}, script: {} }',
      });
      const host = startProcess(join(app.cwd, 'node_modules/.bin/shiftline'), ['host', directory, '--url', url], {
        env: { PATH: env.PATH },
      });
      await host.until(() => host.logs().includes('Module started'));
      for (const [queue, program] of Object.entries({ jq: '. + 1', script: 'return input + 1' })) {
        const params = { queue, address: 'run', input: { program, input: 1 } };
        expect((await api.send('/pipeline/init?wait=30s', { planName: 'call', params })).output).toBe(2);
      }
    });

    describeReal('on Postgres and RabbitMQ', () => {
      test('runs the main job with its own sample consumer', async () => {
        const servers = await realEnv();
        const { api, url } = await startService(servers, app);
        startProcess(process.execPath, ['node_modules/shiftline/consumers/sample.js'], {
          cwd: app.cwd,
          env: { AMQP_URL: servers.AMQP_URL, SHIFTLINE_URL: url },
        });
        await expectMainJob(api);
      });
    });
  });

  describe('installed from its git URL', () => {
    let app: App;
    beforeAll(async () => {
      app = await install(`git+file://${clone}`);
    }, PATIENCE);

    test('runs the main job on the embedded store', async () => {
      await expectMainJobByPolling((await startService({}, app)).api);
    });

    test('runs the demo, and serves its console', () => expectDemo(app));
  });
});
