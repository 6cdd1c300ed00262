// Files, then rows, arrive at a running host. The clock runs from their arrival until each has its pipeline and is put away.
import { strictEqual } from 'node:assert';
import { mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { eventually } from '../../test/support/eventually.js';
import { printTable, printTargets } from '../lib/print.js';
import { createDatabase } from '../lib/servers.js';
import { startService } from '../lib/service.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const COUNT = 10_000;
const validate = { type: 'object', required: ['id', 'customer'], properties: { id: { type: 'integer' } } };

export default async function intake(sitting) {
  const [service, source] = [await startService(sitting), await createDatabase(sitting)];
  const itemActions = [{ queueName: 'intake', addressName: 'import' }];
  await service.register('intake', { items: [{ fromState: 'INIT', stateName: 'TAKEN', on: 'done', itemActions }] });
  await source.query('create table orders (id bigint primary key, customer text)');

  const [modules, staging] = [join(sitting.directory, 'modules'), join(sitting.directory, 'staging')];
  for (const folder of [modules, staging]) mkdirSync(folder);
  const receive = {
    file: { folder: 'inbox', plan: 'intake', validate },
    sql: { url: source.url, query: 'select * from orders', plan: 'intake', validate },
  };
  writeFileSync(join(modules, 'intake.config.json'), JSON.stringify({ receive }));
  const host = sitting.spawn('The host', process.execPath, [MAIN, 'host', modules], { SHIFTLINE_URL: service.url });
  await host.until(() => host.logs().includes('Module started'));
  for (let id = 0; id < COUNT; id++)
    writeFileSync(join(staging, `${id}.json`), JSON.stringify({ id, customer: `c${id}` }));

  const countOf = async (database, table) => Number((await database.query(`select count(*) from ${table}`))[0].count);
  async function time(source, arrive, countSettled) {
    const start = performance.now();
    await arrive();
    await eventually(async () => (await countSettled()) === COUNT, { timeout: 120_000, interval: 100 });
    const seconds = (performance.now() - start) / 1000;
    return { source, seconds, 'a second': COUNT / seconds };
  }
  const rows = [
    await time(
      'files',
      () => readdirSync(staging).map((name) => renameSync(join(staging, name), join(modules, 'inbox', name))),
      () => readdirSync(join(modules, 'inbox/done')).length,
    ),
    await time(
      'rows',
      () => source.query(`insert into orders select n, 'c' || n from generate_series(1, $1::int) as n`, [COUNT]),
      () => countOf(source, 'shiftline_received'),
    ),
  ];
  let [pipelines, cursor] = [0, ''];
  while (cursor !== null) {
    const page = await service.get(`/pipeline?limit=1000${cursor && `&cursor=${cursor}`}`);
    [pipelines, cursor] = [pipelines + page.items.length, page.nextCursor];
  }
  strictEqual(pipelines, 2 * COUNT);

  printTable('Taking in 10,000 records', rows);
  printTargets(
    rows.map((row) => ({ what: `Intake of ${row.source}`, value: row['a second'], unit: '/s', atLeast: 500 })),
  );
}
