/** What a page of one pipeline costs, counted in the index entries that Postgres reads. */
import { sql } from 'drizzle-orm';
import winston from 'winston';
import { firstIdAt } from '../../src/common/model/ids.ts';
import { openDatabase } from '../../src/store/database/index.ts';
import { readTaskGroups } from '../../src/store/queries/task-groups.ts';
import { listTasks } from '../../src/store/queries/tasks.ts';
import { readTimeline, TIMELINE_START } from '../../src/store/queries/timeline.ts';
import { describeWith, freshDatabase, onCleanup } from '../support/index.ts';

const NO_TASK = firstIdAt(0);
const LIMIT = 50;

describeWith(['postgres'], 'a long history', () => {
  test('makes no page of the timeline or of tasks, and no why, cost more', async () => {
    const logger = winston.createLogger({ silent: true });
    const database = await openDatabase({ databaseUrl: await freshDatabase(), dataDir: '', logger });
    onCleanup(database.close);

    /** Step `n` is at millisecond `10n`. Every other step's task failed once, and was released again. */
    async function loop(steps: number) {
      const id = firstIdAt(steps);
      const idAt = (offset: number) =>
        sql`(lpad(to_hex(10 * n + ${offset}), 12, '0') || lpad(to_hex(${steps}::int), 20, '0'))::uuid`;
      const eachStep = sql`from generate_series(1, ${steps}) n`;
      await database.query(sql`
        with pipeline as (
          insert into shiftline.pipelines (id, version, plan_id, plan_name, state, phase, sequence, entered_at, created_at, updated_at, detail)
          values (${id}, 1, ${id}, 'loop', 'A', 'running', ${steps}, 0, 0, 0, '{}')),
        transactions as (
          insert into shiftline.transactions (id, pipeline_id, sequence, created_at, detail)
          select ${idAt(0)}, ${id}, n, 10 * n, '{}' ${eachStep}),
        journal as (
          insert into shiftline.journal (id, pipeline_id, detail) select ${idAt(2)}, ${id}, '{}' ${eachStep} where n % 2 = 0)
        insert into shiftline.tasks (id, pipeline_id, sequence, pinned, status, attempt, released_at, detail)
        select ${idAt(1)}, ${id}, n, false, 'done', 1, case when n % 2 = 0 then 10 * n + 3 end, '{}' ${eachStep}`);
      return { id, steps };
    }

    const entriesRead = sql`select sum(pg_stat_get_xact_tuples_returned(oid))::int as count from pg_class
      where relnamespace = 'shiftline'::regnamespace`;
    const costsOf = ({ id, steps }) =>
      database.transaction(async (tx) => {
        const middle = steps / 2;
        const reads = [
          () => readTimeline(tx, id, { limit: LIMIT, cursor: TIMELINE_START }),
          () => readTimeline(tx, id, { limit: LIMIT, cursor: `${middle}.${NO_TASK}.${firstIdAt(10 * middle)}` }),
          () => listTasks(tx, { pipelineId: id }, { limit: LIMIT }),
          () => listTasks(tx, { pipelineId: id }, { limit: LIMIT, cursor: `${middle}.${NO_TASK}` }),
          () => readTaskGroups(tx, id, 0),
        ];
        const costs: number[] = [];
        for (const read of reads) {
          const [before] = await tx.query(entriesRead);
          await read();
          costs.push((await tx.query(entriesRead))[0].count - before.count);
        }
        return costs;
      });

    // The statements are planned while the tables are nearly empty, as in a new service.
    await costsOf(await loop(2));
    const [short, long] = [await loop(1000), await loop(20_000)];
    const [shortCosts, longCosts] = [await costsOf(short), await costsOf(long)];
    for (const [index, cost] of longCosts.entries()) expect(cost).toBeLessThan(1.1 * shortCosts[index]);

    const { items } = await readTimeline(database, long.id, { limit: 7 });
    const kinds = ['transaction', 'task', 'transaction', 'entry', 'task', 'transaction', 'task'];
    expect(items.flatMap(Object.keys)).toEqual(kinds);
  });
});
