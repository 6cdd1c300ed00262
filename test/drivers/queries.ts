import { eq, sql } from 'drizzle-orm';
import { bigint, pgTable, text } from 'drizzle-orm/pg-core';
import { describeFailure, statement } from '../../src/store/database/index.ts';
import { failureOf } from './support.ts';

const notes = pgTable('notes', { id: bigint({ mode: 'number' }).primaryKey(), body: text() });
const p = sql.placeholder;

/** What must hold alike on a server and on the embedded database. */
export function testQueries(database) {
  beforeAll(() => database().query(sql`create table notes (id bigint primary key, body text)`));

  test('values come back as they went in', async () => {
    const texts = ['a\\b', '"q"', "'", 'NULL', null, '', '{a,b}', ' x ', '日本😀', '\\u0000\n'];
    const values = {
      texts,
      numbers: [Number.MAX_SAFE_INTEGER, -1, null],
      flags: [true, false, null],
      ids: ['0198a3f2-7c1e-7000-8000-000000000001'],
      bytes: Buffer.from([0, 255, 92]),
      blobs: [Buffer.from([0, 34]), null],
      none: [],
      number: 2 ** 40,
      large: 'é'.repeat(2 ** 21),
    };
    const echo = statement(sql`select array(select unnest(${p('texts')}::text[])) as texts,
      ${p('numbers')}::bigint[] as numbers, ${p('flags')}::boolean[] as flags, ${p('ids')}::uuid[] as ids,
      ${p('bytes')}::bytea as bytes, ${p('blobs')}::bytea[] as blobs, ${p('none')}::text[] as none,
      ${p('number')}::bigint as number, ${p('large')}::text as large`);
    expect(await database().run(echo, values)).toEqual([values]);
    expect(await database().query(sql`select count(*) from unnest(${sql.param(texts)}::text[])`)).toEqual([
      { count: 10 },
    ]);
    expect(await database().orm.select({ n: sql`7::bigint` }).from(sql`(select) as one`)).toEqual([{ n: 7 }]);
  });

  test('sessions plan for index look-ups and commit durably', async () => {
    const rows = await database().query(sql`select name, setting from pg_settings`);
    expect(Object.fromEntries(rows.map(({ name, setting }) => [name, setting]))).toMatchObject({
      enable_seqscan: 'off',
      enable_bitmapscan: 'off',
      enable_hashjoin: 'off',
      enable_mergejoin: 'off',
      jit: 'off',
      fsync: 'on',
      synchronous_commit: 'on',
    });
  });

  test('only prepared statements get generic plans, after a rollback too', async () => {
    const mode = statement(sql`select current_setting(${p('name')}) as mode`);
    const prepared = async (on) => (await on.run(mode, { name: 'plan_cache_mode' }))[0].mode;
    const unnamed = async (on) => (await on.query(sql`select current_setting(${'plan_cache_mode'}) as mode`))[0].mode;
    expect(await prepared(database())).toBe('force_generic_plan');
    expect(await unnamed(database())).toBe('force_custom_plan');
    await failureOf(database().transaction((tx) => prepared(tx).then(() => tx.query(sql`select 1 / 0`))));
    expect(await prepared(database())).toBe('force_generic_plan');
  });

  test('a transaction commits whole or not at all', async () => {
    const bug = new Error('bug');
    await database().transaction((tx) => tx.orm.insert(notes).values({ id: 1, body: 'kept' }));
    const thrown = database().transaction(async (tx) => {
      await tx.orm.insert(notes).values({ id: 2 });
      throw bug;
    });
    await expect(thrown).rejects.toBe(bug);
    const swallowed = database().transaction(async (tx) => {
      await tx.orm.insert(notes).values({ id: 3 });
      await tx.query(sql`select 1 / 0`).catch(() => {});
    });
    expect(await failureOf(swallowed)).toMatchObject({ kind: 'rejected' });
    expect(await database().orm.select().from(notes).where(sql`id <= 3`)).toEqual([{ id: 1, body: 'kept' }]);

    const leaked = await database().transaction(async (tx) => tx);
    await expect(leaked.query(sql`select 1`)).rejects.toThrow('has ended');
  });

  test('failing and succeeding queries in a crowd each get their own answer', async () => {
    const divide = statement(sql`select 600 / ${p('by')}::int as n`);
    const divisors = Array.from({ length: 120 }, (_, index) => index % 4);
    const answers = divisors.map((by, index) =>
      (index % 3 ? database().run(divide, { by }) : database().transaction((tx) => tx.run(divide, { by }))).then(
        ([{ n }]) => n,
        (error) => describeFailure(error).kind,
      ),
    );
    expect(await Promise.all(answers)).toEqual(divisors.map((by) => (by ? 600 / by : 'rejected')));
  });

  test('failures are sorted, and never quote a parameter', async () => {
    const insert = () => database().orm.insert(notes).values({ id: 10, body: 'hunter2' });
    await insert();
    const failures = [
      await failureOf(insert()),
      await failureOf(database().query(sql`select ${'hunter2'}::uuid`)),
      await failureOf(database().orm.select().from(notes).where(eq(notes.id, 'hunter2'))),
      await failureOf(
        database().transaction(async (tx) => {
          await tx.query(sql`set transaction read only`);
          await tx.orm.delete(notes);
        }),
      ),
    ];
    expect(failures.map(({ kind }) => kind)).toEqual(['conflict', 'rejected', 'rejected', 'unavailable']);
    expect(JSON.stringify(failures)).not.toContain('hunter2');
    expect(await failureOf(database().run(statement(sql`select ${p('forgotten')}`), {}))).toBeUndefined();
    expect(describeFailure(Object.assign(new Error('elsewhere'), { code: 'ECONNRESET' }))).toBeUndefined();
  });

  test('a statement that a migration outdates works when tried again', async () => {
    const read = statement(sql`select * from notes where id = ${p('id')}`);
    await database().run(read, { id: 0 });
    await database().query(sql`alter table notes add column extra int`);
    expect(await failureOf(database().run(read, { id: 0 }))).toMatchObject({ kind: 'conflict' });
    expect(await database().run(read, { id: 0 })).toEqual([]);
  });
}
