/** Postgres as people run it: with standbys, turned read-only, and publishing its changes. */
import pg from 'pg';
import { fillOldStore } from '../../bench/lib/large-store.js';
import { postgresConfig } from '../../src/sdk/postgres/index.ts';
import {
  apiAt,
  describeWith,
  eventually,
  freePort,
  poll,
  query,
  ROOT,
  run,
  spawnService,
  startPostgres,
  startService,
  tempDirectory,
} from '../support/index.ts';

const PLAN = {
  name: 'brief',
  planDefinition: {
    items: [
      { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [{ queueName: 'work', addressName: 'do' }] },
      { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
    ],
    retention: '1h',
  },
};

const readiness = (api) => api.get('/health/ready', { root: true });
const expectNotReady = (api, cause: string) =>
  eventually(async () =>
    expect(await readiness(api)).toMatchObject({ http: 503, text: expect.stringContaining(cause) }),
  );
const expectToRecover = (api) =>
  eventually(async () => {
    expect((await readiness(api)).http).toBe(200);
    await api.send('/plan/register', PLAN);
  });

describeWith(['postgres'], 'a primary', () => {
  let primary: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    primary = await startPostgres({ settings: { wal_level: 'logical' } });
  });

  test('that publishes all tables takes the migration from 0.1.0, housekeeping and an import', async () => {
    const [DATABASE_URL, copy] = [await primary.createDatabase(), await primary.createDatabase()];
    await fillOldStore({ query: (text: string) => query(DATABASE_URL, text) });
    for (const url of [DATABASE_URL, copy]) await query(url, 'create publication everything for all tables');
    const file = `${tempDirectory()}/old.export`;
    await run(process.execPath, [`${ROOT}dist/cli/main.js`, 'export', file], { env: { DATABASE_URL } });
    expect(await query(DATABASE_URL, 'select from shiftline.migrations')).toHaveLength(1);
    await run(process.execPath, [`${ROOT}dist/cli/main.js`, 'import', file], { env: { DATABASE_URL: copy } });

    const { api, logs, advance, hurry } = await startService({ DATABASE_URL }, { clock: true });
    await api.send('/plan/register', PLAN);
    poll(api, 'work', ({ taskId }) => api.send('/task/complete', { taskId }));
    const { id } = await api.send('/pipeline/init?wait=30s', { planName: PLAN.name });
    await advance('8d');
    await hurry(async () => {
      expect((await api.get(`/pipeline/${id}`)).http).toBe(404);
      expect(await query(DATABASE_URL, 'select from shiftline.count_deltas')).toEqual([]);
    }, '1m');
    expect(logs()).not.toMatch(/55000|"level":"error"/);

    // Postgres refuses this for a table without a replica identity, even if no row matches.
    const tables = await query(DATABASE_URL, `select tablename from pg_tables where schemaname = 'shiftline'`);
    expect(tables.length).toBeGreaterThan(20);
    for (const { tablename } of tables) await query(DATABASE_URL, `delete from shiftline.${tablename} where false`);
  });

  test('that turns read-only is not ready, until it takes writes again', async () => {
    const { api, logs } = await startService({ DATABASE_URL: await primary.createDatabase() });
    async function setReadOnly(value: string) {
      await primary.query(`alter system set default_transaction_read_only = ${value}`);
      await primary.query('select pg_reload_conf()');
    }
    await setReadOnly('on');
    await expectNotReady(api, 'it is a read-only primary');
    await eventually(() => expect(logs()).toContain('Postgres takes no writes'));
    await setReadOnly('off');
    await expectToRecover(api);
  });

  test('is told from its standby, which is not ready until it is promoted', async () => {
    const standby = await startPostgres({ standbyOf: primary.port });
    const both = `postgres://postgres@127.0.0.1:${standby.port},127.0.0.1:${primary.port}/postgres`;

    async function portFor(url: string, wanted: string) {
      const pool = new pg.Pool(postgresConfig(`${url}?target_session_attrs=${wanted}`));
      const { rows } = await pool.query('select inet_server_port() as port').finally(() => pool.end());
      return rows[0].port;
    }
    for (const wanted of ['any', 'read-write', 'primary']) expect(await portFor(both, wanted)).toBe(primary.port);
    for (const wanted of ['read-only', 'standby', 'prefer-standby'])
      expect(await portFor(both, wanted)).toBe(standby.port);
    expect(await portFor(primary.url, 'prefer-standby')).toBe(primary.port);
    await expect(portFor(primary.url, 'standby')).rejects.toThrow('it is a writable primary');
    await expect(portFor(standby.url, 'read-write')).rejects.toThrow('it is a read-only standby');

    const PORT = await freePort();
    const waiting = { ...spawnService({ DATABASE_URL: standby.url, PORT }), api: apiAt(`http://127.0.0.1:${PORT}`) };
    const following = await Promise.all(
      [both, `${both}?target_session_attrs=read-write`].map((DATABASE_URL) => startService({ DATABASE_URL })),
    );
    await expectNotReady(waiting.api, 'it is a read-only standby');
    expect((await waiting.api.get('/health/live', { root: true })).http).toBe(200);

    await primary.stop();
    for (const { api } of following) await expectNotReady(api, 'it is a read-only standby');
    await standby.query('select pg_promote()');
    for (const { api } of [waiting, ...following]) await expectToRecover(api);
  });
});
