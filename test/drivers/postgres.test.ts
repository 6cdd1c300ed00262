import { sql } from 'drizzle-orm';
import pg from 'pg';
import { postgresConfig } from '../../src/sdk/postgres/index.ts';
import type { Database } from '../../src/store/database/index.ts';
import { describeWith, eventually, freePort, freshDatabase, query } from '../support/index.ts';
import { testQueries } from './queries.ts';
import { failureOf, open, startLink } from './support.ts';

describeWith(['postgres'], 'a Postgres server', () => {
  let databaseUrl: string;
  let database: Database;
  beforeAll(async () => {
    databaseUrl = await freshDatabase();
    await query(databaseUrl, `alter database ${new URL(databaseUrl).pathname.slice(1)} set synchronous_commit = off`);
    database = await open({ databaseUrl });
  });

  testQueries(() => database);

  test('replicas migrate together, inside their own schema', async () => {
    const url = await freshDatabase();
    await Promise.all([1, 2, 3, 4].map(() => open({ databaseUrl: url })));
    const applied = await query(url, 'select hash from shiftline.migrations');
    expect(applied.length).toBeGreaterThan(0);
    expect(new Set(applied.map(({ hash }) => hash)).size).toBe(applied.length);
    expect(await query(url, `select distinct schemaname from pg_stat_user_tables`)).toEqual([
      { schemaname: 'shiftline' },
    ]);
  });

  test('start-up names the server and the cause, and never the password', async () => {
    const port = await freePort();
    const refusal = (url) => open({ databaseUrl: url }).catch((error) => error.message);
    const unreachable = await refusal(`postgres://me:hunter2@127.0.0.1:${port}/app`);
    expect(unreachable).toMatch(`Postgres at 127.0.0.1:${port}/app: connect ECONNREFUSED`);
    const malformed = await refusal(`postgres://me:hunter2#@127.0.0.1:${port}/app`);
    expect(malformed).toMatch('percent-encoded');
    expect(unreachable + malformed).not.toContain('hunter2');
    expect(await refusal(`postgres://127.0.0.1:${port}/hunter2@127.0.0.1/app`)).toMatch(
      /^(?!.*hunter2).*percent-encoded/,
    );
    expect(await refusal(`${databaseUrl}_typo`)).toMatch('does not exist');
  });

  test.each([
    ['sslmdoe=require', 'the parameter sslmdoe is not supported; remove it, or write sslmode'],
    ['hostaddr=127.0.0.1', 'the parameter hostaddr is not supported'],
    ['sslmode=required', 'sslmode must be one of disable, allow,'],
    ['gssencmode=require', 'gssencmode must be one of disable, prefer'],
    ['connect_timeout=10s', 'connect_timeout must be a whole number'],
    ['port=1,2', 'one port, or one for each host'],
    ['target_session_attrs=standby', 'target_session_attrs is standby, and Shiftline must write'],
    ['sslmode=disable&channel_binding=require', 'need TLS'],
    ['sslmode=require', 'does not support SSL connections; switch TLS on there, or do without it by sslmode=disable'],
    ['sslrootcert=missing.crt', 'sslrootcert cannot be read: ENOENT'],
  ])('?%s is refused, and not ignored', async (parameter, cause) => {
    await expect(open({ databaseUrl: `${databaseUrl}?${parameter}` })).rejects.toThrow(cause);
  });

  test('parameters reach the server, past a host that is down and one that is silent', async () => {
    const { host, pathname } = new URL(databaseUrl);
    const silent = await startLink(databaseUrl);
    silent.freeze();
    const hosts = [`127.0.0.1:${await freePort()}`, new URL(silent.url).host, host];
    const parameters = `dbname=${pathname.slice(1)}&options=-c%20work_mem%3D7MB&application_name=a%26b&connect_timeout=1`;
    // A default time limit this long would outlast the test.
    const linked = await open({
      databaseUrl: `postgresql://postgres@${hosts}?${parameters}&schema=public`,
      timeoutMs: 600_000,
    });
    const settings = sql`select current_setting('work_mem') as memory, current_setting('application_name') as name`;
    expect(await linked.query(settings)).toEqual([{ memory: '7MB', name: 'a&b' }]);
    expect(linked.description).toBe(`Postgres at ${hosts}${pathname}`);
  });

  test("a pool's connection passes a silent host, though that takes all of connect_timeout", async () => {
    const silent = await startLink(databaseUrl);
    silent.freeze();
    const pool = new pg.Pool(
      postgresConfig(`${databaseUrl.replace('@', `@${new URL(silent.url).host},`)}?connect_timeout=1`),
    );
    expect((await pool.query('select 1 as n').finally(() => pool.end())).rows).toEqual([{ n: 1 }]);
  });

  test('a lost connection, idle or in a transaction, is an outage that passes', async () => {
    const link = await startLink(databaseUrl);
    const linked = await open({ databaseUrl: link.url });
    await Promise.all([1, 2, 3].map(() => linked.query(sql`select 1`)));
    const interrupted = linked.transaction(async (tx) => {
      link.cut();
      await eventually(async () => (await failureOf(linked.query(sql`select 1`))).kind === 'unavailable');
      await tx.query(sql`select 1`);
    });
    expect(await failureOf(interrupted)).toMatchObject({ kind: 'unavailable' });
    link.mend();
    await eventually(() => linked.query(sql`select 1`));
    expect(await failureOf(linked.query(sql`select pg_terminate_backend(pg_backend_pid())`))).toMatchObject({
      kind: 'unavailable',
    });
    expect(await linked.query(sql`select 1 as n`)).toEqual([{ n: 1 }]);
  });

  test('a frozen server is an outage, and does not hold up closing', async () => {
    const link = await startLink(databaseUrl);
    const linked = await eventually(() => open({ databaseUrl: link.url, timeoutMs: 400 }));
    await eventually(() => Promise.all([1, 2].map(() => linked.query(sql`select 1`))));
    link.freeze();
    const failures = await Promise.all([1, 2, 3].map(() => failureOf(linked.transaction(async () => {}))));
    expect(failures.map(({ kind }) => kind)).toEqual(['unavailable', 'unavailable', 'unavailable']);
    await linked.close();
  });

  test('after a failover, connections to the lost server are dropped before their own time is up', async () => {
    const link = await startLink(databaseUrl);
    const linked = await open({ databaseUrl: link.url, timeoutMs: 4000 });
    const thrice = (work) => Promise.all([1, 2, 3].map(work));
    await thrice(() => linked.query(sql`select 1`));
    link.failOver();
    expect(await failureOf(linked.query(sql`select 1`))).toEqual({
      kind: 'unavailable',
      message: 'Connection terminated unexpectedly',
    });
    await eventually(() => thrice(() => linked.query(sql`select 1`)), { timeout: 1000 });
  });

  test('a frozen replica loses its locks before those who wait for them give up', async () => {
    const [frozen, other] = await Promise.all([1, 2].map(() => open({ databaseUrl, timeoutMs: 1500 })));
    const lock = sql`select pg_advisory_xact_lock(7)`;
    let waited: Promise<unknown>;
    const holding = frozen.transaction(async (tx) => {
      await tx.query(lock);
      waited = failureOf(other.query(lock));
      // It goes quiet only once the other's time has begun to run.
      await tx.query(sql`select pg_sleep(0.1)`);
      await waited;
    });
    expect(await failureOf(holding)).toMatchObject({ kind: 'unavailable' });
    expect(await waited).toBe('succeeded');
  });

  test('news reaches other replicas only, and again after an outage', async () => {
    const link = await startLink(databaseUrl);
    const [teller, hearer] = await Promise.all([open({ databaseUrl }), open({ databaseUrl: link.url })]);
    const heard = { teller: [], hearer: [] };
    teller.onReplicaNews((payload) => heard.teller.push(payload));
    hearer.onReplicaNews((payload) => heard.hearer.push(payload));
    for (const payload of ["it's", 'x'.repeat(9000), '日本']) teller.tellReplicas(payload);
    await eventually(() => expect(heard.hearer).toEqual(["it's", '日本']));

    link.mend();
    await eventually(() => {
      teller.tellReplicas('again');
      return heard.hearer.includes('again');
    });
    expect(heard.teller).toEqual([]);
  });
});
