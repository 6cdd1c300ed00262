import fs, { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { sql } from 'drizzle-orm';
import type { Database } from '../../src/store/database/index.ts';
import { eventually, onCleanup, ROOT, SHORT_RUN_FLAGS, startProcess, tempDirectory } from '../support/index.ts';
import { testQueries } from './queries.ts';
import { failureOf, open } from './support.ts';

describe('the embedded database', () => {
  let dataDir: string;
  let database: Database;
  let refusal: string;
  let acknowledged: number;

  // Creating a database is slow, so one life story serves every test: killed while it is made, then while it writes.
  beforeAll(async () => {
    dataDir = join(tempDirectory(), 'my data');
    const startWriter = () =>
      startProcess(process.execPath, [...SHORT_RUN_FLAGS, `${ROOT}test/drivers/embedded-writer.js`, dataDir]);
    const creator = startWriter();
    await eventually(() => existsSync(join(dataDir, 'postgres.new/base')), { interval: 2, timeout: 50_000 });
    await creator.kill();

    const writer = startWriter();
    await writer.until(() => writer.logs().includes('committed 50;'));
    refusal = await open({ dataDir }).catch((error) => error.message);
    await writer.kill();
    acknowledged = writer.logs().match(/committed \d+;/g).length;
    database = await open({ dataDir });
  });

  test('refuses a second process', () => {
    expect(refusal).toContain(`${dataDir}: another Shiftline process is using it`);
  });

  test('keeps every acknowledged commit through kill -9', async () => {
    const rows = await database.query(sql`select count(*) from written where n <= ${acknowledged}`);
    expect(rows).toEqual([{ count: acknowledged }]);
  });

  testQueries(() => database);

  test('a loop of queries lets timers run', async () => {
    let fired = false;
    setTimeout(() => {
      fired = true;
    });
    for (let round = 0; round < 1000 && !fired; round++) await database.query(sql`select 1`);
    expect(fired).toBe(true);
  });

  test('syncs each commit, and recovers from its log when a sync fails', async () => {
    const write = (n) => database.query(sql`insert into written values (${n})`);
    const fsync = jest.spyOn(fs, 'fsyncSync');
    onCleanup(() => fsync.mockRestore());
    await write(-1);
    expect(fsync).toHaveBeenCalled();

    await database.query(sql`set application_name = 'before the crash'`);
    fsync.mockImplementationOnce(() => {
      throw Object.assign(new Error('the disk failed'), { code: 'EIO' });
    });
    expect(await failureOf(write(-2))).toEqual({ kind: 'unavailable', message: expect.stringContaining('fsync') });
    await write(-3);
    expect(await database.query(sql`show application_name`)).toEqual([{ application_name: '' }]);
    expect(await database.query(sql`select count(*) from written where n in (-1, -3)`)).toEqual([{ count: 2 }]);
  });

  test('gives back the space of dead rows and of the log', async () => {
    await database.query(sql`create table churn (body text)`);
    await database.query(sql`insert into churn select repeat('x', 1900) from generate_series(1, 50000)`);
    await database.query(sql`delete from churn`);
    await eventually(async () => {
      expect(await database.query(sql`select pg_relation_size('churn') as bytes`)).toEqual([{ bytes: 0 }]);
      const segments = readdirSync(join(dataDir, 'postgres/pg_wal')).filter((name) => name.length === 24);
      expect(segments.length).toBeLessThanOrEqual(5);
    });
  });
});
