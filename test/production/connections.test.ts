import { chmodSync, chownSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from 'drizzle-orm';
import { open } from '../drivers/support.ts';
import { callPlan, folderWith, idlePlan, spawnHost } from '../host/support.ts';
import { scene } from '../sdk/consumer-support.ts';
import {
  consume,
  describeWith,
  eventually,
  freePort,
  freshDatabase,
  onReal,
  poll,
  query,
  run,
  spawnService,
  startPostgres,
  startProcess,
  startRabbitmq,
  startReplicas,
  startService,
  tempDirectory,
} from '../support/index.ts';
import { unprivilegedUser } from '../support/postgres.js';
import { pgbouncerBin } from '../support/programs.js';

const PLAN = {
  name: 'one-step',
  planDefinition: {
    items: [
      { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [{ queueName: 'work', addressName: 'do' }] },
      { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
    ],
  },
};

const HBA = ['scram 127.0.0.1/32 scram-sha-256', 'plain 127.0.0.1/32 password', 'all 127.0.0.1/32 trust'].map(
  (rule) => `hostssl all ${rule}`,
);

const completeWith = (api) => (task) => api.send('/task/complete', { taskId: task.taskId });

async function expectRuns(api, count: number) {
  await api.send('/plan/register', PLAN);
  const runs = Array.from({ length: count }, () => api.send('/pipeline/init?wait=30s', { planName: PLAN.name }));
  expect((await Promise.all(runs)).map(({ phase }) => phase)).toEqual(Array(count).fill('completed'));
}

async function refusalOf(env: object): Promise<string> {
  const service = spawnService(env);
  expect((await service.exited).code).toBe(1);
  return service.logs();
}

describeWith(['postgres', 'rabbitmq', 'openssl'], 'TLS with a private CA', () => {
  let ca: string;
  let databaseUrl: string;
  let amqpUrl: string;
  let plainAmqpUrl: string;

  beforeAll(async () => {
    const cwd = tempDirectory('certificates');
    const certify = (name: string, more = '') => {
      const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
      return run('openssl', `req -x509 -days 2 ${key} -out ${name}.crt -subj /CN=${name}${more}`.split(' '), { cwd });
    };
    await certify('ca');
    await certify(
      'server',
      ' -CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE',
    );
    ca = join(cwd, 'ca.crt');

    const port = await freePort();
    const config = [
      `listeners.ssl.1 = 127.0.0.1:${port}`,
      `ssl_options.cacertfile = ${ca}`,
      `ssl_options.certfile = ${cwd}/server.crt`,
      `ssl_options.keyfile = ${cwd}/server.key`,
      'ssl_options.verify = verify_none',
    ];
    const [postgres, rabbitmq] = await Promise.all([startPostgres(), startRabbitmq({ config })]);
    amqpUrl = `amqps://guest:guest@localhost:${port}`;
    plainAmqpUrl = rabbitmq.url;

    const owner = unprivilegedUser();
    for (const file of ['server.crt', 'server.key']) {
      const copy = join(postgres.directory, file);
      copyFileSync(join(cwd, file), copy);
      chmodSync(copy, 0o600);
      if (owner) chownSync(copy, owner.uid, owner.gid);
    }
    writeFileSync(join(postgres.directory, 'pg_hba.conf'), HBA.join('\n'));
    for (const user of ['scram', 'plain']) await postgres.query(`create user ${user} superuser password 'p@ss/wörd'`);
    await postgres.query('alter system set ssl = on');
    await postgres.query('select pg_reload_conf()');
    await eventually(() => expect(postgres.query('select 1')).rejects.toThrow('no encryption'));
    databaseUrl = `${postgres.url.replace('127.0.0.1', 'localhost')}?sslmode=verify-full`;
  }, 120_000);

  test('carries a pipeline through both servers', async () => {
    const { api } = await startService({ DATABASE_URL: databaseUrl, AMQP_URL: amqpUrl, NODE_EXTRA_CA_CERTS: ca });
    await consume(plainAmqpUrl, 'work', completeWith(api));
    await expectRuns(api, 3);
  });

  test('sslrootcert is for Postgres alone, and a broker of an unknown CA gets nothing', async () => {
    const service = await startService({ DATABASE_URL: `${databaseUrl}&sslrootcert=${ca}`, AMQP_URL: amqpUrl });
    await eventually(() =>
      expect(service.logs()).toMatch(/RabbitMQ is unreachable.*certificate|certificate.*RabbitMQ/),
    );
    expect((await service.api.get('/health/ready', { root: true })).data).toEqual({ database: 'up', broker: 'down' });
  });

  test('a database of an unknown CA, or under another name, stops the start', async () => {
    const [unknown, misnamed] = await Promise.all([
      refusalOf({ DATABASE_URL: databaseUrl }),
      refusalOf({ DATABASE_URL: databaseUrl.replace('localhost', '127.0.0.1'), NODE_EXTRA_CA_CERTS: ca }),
    ]);
    expect(unknown).toMatch(/Cannot use Postgres.*certificate/);
    expect(misnamed).toMatch(/Cannot use Postgres.*does not match certificate.*sslmode=verify-ca/);
  });

  const withParameters = (parameters: string) => databaseUrl.replace('sslmode=verify-full', parameters);

  test.each(['sslmode=require', 'sslrootcert=system'])(
    '%s verifies, and names the cure in one line',
    async (parameter) => {
      expect(await refusalOf({ DATABASE_URL: withParameters(parameter) })).toMatch(
        /^shiftline: Cannot use Postgres.*certificate; add sslrootcert=FILE[^.]*\.\n$/,
      );
    },
  );

  test("sslrootcert=system trusts the system's CAs", async () => {
    const service = await startService({
      DATABASE_URL: withParameters('sslmode=require&sslrootcert=system'),
      SSL_CERT_FILE: ca,
    });
    expect(service.logs()).not.toMatch(/warn/i);
  });

  test('verify-ca checks the CA and not the name', async () => {
    const byAddress = (parameters: string) =>
      open({ databaseUrl: withParameters(parameters).replace('localhost', '127.0.0.1') });
    await byAddress(`sslmode=verify-ca&sslrootcert=${ca}`);
    await expect(byAddress(`sslmode=require&sslrootcert=${ca}`)).rejects.toThrow('does not match');
    await expect(byAddress('sslmode=verify-ca')).rejects.toThrow('add sslrootcert=FILE');
    await expect(byAddress('sslmode=disable')).rejects.toThrow('add sslmode=verify-full');
  });

  test('channel_binding=require accepts no other login', async () => {
    const as = (user: string, binding = 'require') => {
      const url = withParameters(`sslrootcert=${ca}&channel_binding=${binding}`);
      return open({ databaseUrl: url.replace('postgres@', `${user}:p@ss%2Fwörd@`) });
    };
    await Promise.all([as('scram'), as('plain', 'prefer')]);
    for (const user of ['plain', 'postgres']) await expect(as(user)).rejects.toThrow('channel_binding is require');
  });

  test('sslnegotiation=direct works from Postgres 17 on, and fails before', async () => {
    const trusting = withParameters(`sslrootcert=${ca}`);
    const [{ server_version_num: version }] = await (await open({ databaseUrl: trusting })).query(
      sql`show server_version_num`,
    );
    const [{ status }] = await Promise.allSettled([open({ databaseUrl: `${trusting}&sslnegotiation=direct` })]);
    expect(status).toBe(version >= 170_000 ? 'fulfilled' : 'rejected');
  });

  test('ssl_max_protocol_version is kept to', async () => {
    const database = await open({ databaseUrl: withParameters(`sslrootcert=${ca}&ssl_max_protocol_version=TLSv1.2`) });
    const own = sql`select version from pg_stat_ssl where pid = pg_backend_pid()`;
    expect(await database.query(own)).toEqual([{ version: 'TLSv1.2' }]);
  });
});

describeWith(['postgres', 'pgbouncer'], 'behind PgBouncer', () => {
  async function startPgbouncer(...settings: string[]): Promise<string> {
    const url = new URL(await freshDatabase());
    const [cwd, port] = [tempDirectory('pgbouncer'), await freePort()];
    chmodSync(cwd, 0o755);
    const lines = [
      '[databases]',
      `${url.pathname.slice(1)} = host=127.0.0.1 port=${url.port} user=postgres`,
      '[pgbouncer]',
      'listen_addr = 127.0.0.1',
      `listen_port = ${port}`,
      'unix_socket_dir =',
      'auth_type = any',
      ...settings,
    ];
    writeFileSync(join(cwd, 'pgbouncer.ini'), lines.join('\n'), { mode: 0o644 });
    const pooler = startProcess(join(pgbouncerBin(), 'pgbouncer'), ['pgbouncer.ini'], { cwd, ...unprivilegedUser() });
    url.port = String(port);
    await pooler.until(() => query(url.href, 'select 1'));
    return url.href;
  }

  test('two replicas work in session mode', async () => {
    const DATABASE_URL = await startPgbouncer('pool_mode = session', 'default_pool_size = 22');
    const [first, second] = await startReplicas(2, { DATABASE_URL });
    poll(second.api, 'work', completeWith(second.api));
    await expectRuns(first.api, 20);
    expect(first.logs() + second.logs()).not.toMatch(/"level":"(warn|error)"/);
  });

  test.each([
    ['transaction', 'server_round_robin = 0'],
    ['transaction', 'server_round_robin = 1'],
    ['transaction', 'default_pool_size = 1'],
    ['statement', ''],
  ])('%s mode is refused every time beside other clients, and nothing is set (%s)', async (mode, setting) => {
    const databaseUrl = await startPgbouncer(`pool_mode = ${mode}`, 'max_client_conn = 200', setting);
    let isOver = false;
    const others = [1, 2, 3, 4].map(async () => {
      while (!isOver) expect(await query(databaseUrl, 'show enable_seqscan')).toEqual([{ enable_seqscan: 'on' }]);
    });
    const starts = await Promise.allSettled(Array.from({ length: 25 }, () => open({ databaseUrl, timeoutMs: 5000 })));
    isOver = true;
    await Promise.all(others);
    expect(starts.map(({ reason }) => reason?.message)).toEqual(
      Array(25).fill(expect.stringMatching(/pool_mode=session in PgBouncer\.$/)),
    );
  });

  test('session mode with a pool of one names the size that it needs', async () => {
    const databaseUrl = await startPgbouncer('pool_mode = session', 'default_pool_size = 1');
    await expect(open({ databaseUrl, timeoutMs: 1500 })).rejects.toThrow("raise the pool's size to 11");
  });

  test.each(['session', 'transaction'])(
    'the SQL adapter sends and receives in %s mode, within its timeout',
    async (mode) => {
      const url = await startPgbouncer(`pool_mode = ${mode}`);
      await query(url, 'create table orders (id int primary key)');
      const service = await startService({ DATABASE_URL: await freshDatabase() });
      const statements = { add: 'insert into orders values (:id) returning id', slow: 'select pg_sleep(60)' };
      const folder = folderWith({
        'shop.plan.json': callPlan('call', ['sql']),
        'plans/rows.json': idlePlan('rows'),
        'shop.config.json': {
          plans: ['plans/rows.json'],
          send: { sql: { url, statements, timeout: '1s' } },
          receive: { sql: { url, plan: 'rows', query: 'select * from orders', pollEvery: '20ms' } },
        },
      });
      const host = spawnHost({ service }, folder.directory);
      await host.until(async () => (await service.api.list('/plan')).length === 2, 20_000);
      const call = (address: string) =>
        service.api.send('/pipeline/init?wait=30s', {
          planName: 'call',
          params: { queue: 'sql', address, input: { id: 7 } },
        });

      expect((await call('add')).output).toEqual({ rowCount: 1, rows: [{ id: 7 }] });
      await eventually(async () =>
        expect(await service.api.list('/pipeline?planName=rows')).toMatchObject([{ params: { id: 7 } }]),
      );
      expect((await call('slow')).error.message).toContain('statement timeout');
      expect(await query(url, 'show statement_timeout')).toEqual([{ statement_timeout: '0' }]);
    },
  );
});

onReal('heartbeats', (setup) => {
  test('go on between handlers that only compute, though those take longer than three intervals in all', async () => {
    const s = scene(setup.service);
    await s.oneStep();
    const started = await Promise.all(Array.from({ length: 24 }, () => s.start()));
    const block = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);
    await s.consume({ work: block }, { amqpUrl: `${setup.service.env.AMQP_URL}?heartbeat=1` });

    for (const pipeline of started) expect((await s.ended(pipeline)).phase).toBe('completed');
    expect(s.lines.filter(({ level }) => level === 'warn')).toEqual([]);
  });
});
