// Fills a store faster than the API can: a few real pipelines are copied, with their rows, inside Postgres.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { inputFor } from './workload.js';

const DAY_MS = 86_400_000;
export const STAGES = 20;

/** A chain of `STAGES` states that waits for shifts, with one state for a person and one with a task. */
const definition = {
  searchable: ['orderId'],
  items: [
    { fromState: 'INIT', stateName: 'DONE' },
    { fromState: 'INIT', stateName: 'REVIEW' },
    { fromState: 'REVIEW', stateName: 'DONE', form: { type: 'object' } },
    { fromState: 'INIT', stateName: 'WORKING', itemActions: [{ queueName: 'unserved', addressName: 'work' }] },
    { fromState: 'WORKING', stateName: 'DONE' },
    ...Array.from({ length: STAGES }, (_, stage) => [
      { fromState: 'INIT', stateName: `STAGE${stage}` },
      { fromState: `STAGE${stage}`, stateName: 'DONE' },
    ]).flat(),
  ],
};

/** An id from the millisecond `at`, and the same for the same `salt`. */
const idAt = (salt) => `(lpad(to_hex(at), 12, '0') || '7' || left(md5(n || '${salt}'), 19))::uuid`;

/** Copies the template's row of `table` for each row of `copies`, with `changes` to its columns. */
async function copy(database, table, copies, join, changes) {
  const rows = await database.query(
    `select column_name as name from information_schema.columns
     where table_schema = 'shiftline' and table_name = $1 order by ordinal_position`,
    [table],
  );
  const values = rows.map(({ name }) => changes[name] ?? `t."${name}"`);
  await database.query(`
    insert into shiftline.${table} select ${values.join()} from ${copies}
    join (select * from shiftline.${table} offset 0) t on t.${join} = template order by n`);
}

/**
 * Stores `count` pipelines from the last day, `endedShare` of them completed. The few that a list must dig for, those
 * of the plan `rare` among them, are as old as any.
 */
export async function fillStore(service, count, endedShare) {
  const { database } = service;
  const plan = await service.register('orders', definition);
  await service.register('rare', definition);
  const start = async (toState, planName = 'orders') =>
    `'${(await service.post('/pipeline/init', { planName, toState, params: inputFor(0) })).id.slice(5)}'`;
  const [done, review, working] = [await start('DONE'), await start('REVIEW'), await start('WORKING')];
  const rare = await start('STAGE0', 'rare');
  const stages = await Promise.all(Array.from({ length: STAGES }, (_, stage) => start(`STAGE${stage}`)));

  const from = Date.now() - DAY_MS;
  const copies = `(select n, ${from} + n * ${DAY_MS}::bigint / ${count + 1} as at, (case
      when n <= 50 then ${rare} when n <= 100 then ${review} when n % 100 = 1 then ${working}
      when n % 1000 < ${1000 * endedShare} then ${done} else (array[${stages}])[1 + n / 7 % ${STAGES}] end)::uuid as template
    from generate_series(1, ${count}) n) copies`;
  const times = { created_at: 'at', updated_at: 'at', entered_at: 'at', ended_at: 'at + 0 * t.ended_at' };
  await copy(database, 'pipelines', copies, 'id', { id: idAt(''), correlation_id: "'order-' || n", ...times });
  await copy(database, 'pipeline_data', copies, 'pipeline_id', { pipeline_id: idAt('') });
  await copy(database, 'tasks', copies, 'pipeline_id', { id: idAt('task'), pipeline_id: idAt(''), send_at: 'null' });
  await database.query(`insert into shiftline.lookups select md5(n::text), ${idAt('')} from ${copies}`);
  await database.query(`
    insert into shiftline.count_deltas (plan_id, state, phase, change, started, arrived, at)
    select plan_id, state, phase, count(*), 0, 0, 0 from shiftline.pipelines where correlation_id is not null group by 1, 2, 3`);
  await database.query('VACUUM ANALYZE');
  await database.query('CHECKPOINT');
  return { plan, from };
}

/**
 * Makes a store as version 0.1.0 left it, with `count` copies of the pipelines whose `correlationId`s are `templates`,
 * taken in turn. test/production/upgrade.test.ts describes them.
 */
export async function fillOldStore(database, count = 0, templates = []) {
  const dump = readFileSync(new URL('../../test/production/large-0.1.0.sql.gz', import.meta.url));
  await database.query(gunzipSync(dump).toString());
  if (count === 0) return;
  const found = await database.query('select id, correlation_id as name from shiftline.pipelines');
  const ids = templates.map((template) => found.find(({ name }) => name === template).id);
  const copies = `(select n, ${Date.now() - DAY_MS} + n * ${DAY_MS}::bigint / ${count + 1} as at,
    ('{${ids}}'::uuid[])[1 + n % ${ids.length}] as template from generate_series(1, ${count}) n) copies`;
  const ofCopy = { id: idAt("' || t.id || '"), pipeline_id: idAt('') };
  await copy(database, 'pipelines', copies, 'id', { id: idAt(''), correlation_id: "'order-' || n" });
  await copy(database, 'tasks', copies, 'pipeline_id', { ...ofCopy, send_at: 'null' });
  await copy(database, 'transactions', copies, 'pipeline_id', ofCopy);
  await database.query(`
    insert into shiftline.tallies (plan_id, state, phase, change, started, arrived, at)
    select plan_id, state, phase, count(*), 0, 0, 0 from shiftline.pipelines where correlation_id like 'order-%' group by 1, 2, 3`);
}
