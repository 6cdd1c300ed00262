// A Postgres primary with a synchronous standby, and the steps that a failover manager would take.
import { eventually } from '../test/support/eventually.js';
import { startPostgres } from '../test/support/postgres.js';

// The standby must find its place again after it has been away.
const settings = { wal_keep_size: '1GB', wal_retrieve_retry_interval: '500ms' };

export async function startDatabase(network) {
  const database = { primary: await startPostgres({ settings }), standby: undefined };
  const replicationPort = await network.link('standby', 'primary', () => [database.primary.port]);

  async function requireStandby(names) {
    await database.primary.query(`alter system set synchronous_standby_names = '${names}'`);
    await database.primary.query('select pg_reload_conf()');
  }
  const standbyIs = (condition) =>
    eventually(
      async () => (await database.primary.query(`select from pg_stat_replication where ${condition}`)).length > 0,
      {
        timeout: 60_000,
        interval: 200,
      },
    );

  /** Resolves once the standby holds every commit that has been acknowledged. */
  database.inStep = async () => {
    await standbyIs(`state = 'streaming' and sync_state = 'sync'`);
    const [{ position }] = await database.primary.query('select pg_current_wal_flush_lsn() as position');
    await standbyIs(`flush_lsn >= '${position}'`);
  };

  database.addStandby = async () => {
    database.standby = await startPostgres({ settings, standbyOf: replicationPort });
    await standbyIs(`state = 'streaming'`);
    await requireStandby('*');
    await database.inStep();
  };

  /** The new primary commits alone until it is given a standby of its own. */
  database.promote = async () => {
    await database.standby.query('select pg_promote()');
    database.primary = database.standby;
    await requireStandby('');
  };

  await database.addStandby();
  return database;
}
