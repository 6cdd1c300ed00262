/**
 * Version 0.1.0 made the dump, with `LARGE_JSON` as params, results and a signal's payload. `ended` has completed with it
 * as its output. `running`, `saga` and `signalled` wait for their last task, and `fan-out` for one of three.
 * `three-steps` is a finished run of the benchmark's workload, and `two-steps` is at its last step.
 */
import { fillOldStore } from '../../bench/lib/large-store.js';
import { consume, describeReal, eventually, openChannel, query, realEnv, startService } from '../support/index.ts';
import { LARGE_JSON } from './large-values.js';

describeReal('a store of version 0.1.0 with large and awkward values', () => {
  let service: Awaited<ReturnType<typeof startService>>;
  const sql = (text: string) => query(service.env.DATABASE_URL, text);
  const named = async (name: string) => (await service.api.list(`/pipeline?correlationId=${name}`))[0];
  const textOf = async (name: string, path = '') =>
    (await service.api.get(`/pipeline/${(await named(name)).id}${path}`)).text;

  beforeAll(async () => {
    const env = await realEnv();
    const database = { query: (text: string) => query(env.DATABASE_URL, text) };
    await fillOldStore(database);
    // The consumers have answered while no replica ran, except that of `running`.
    const channel = await openChannel(env.AMQP_URL);
    await channel.assertQueue('shiftline.replies', { durable: true });
    const answered = await database.query(`
      select t.id from shiftline.tasks t join shiftline.pipelines p on p.id = pipeline_id
      where status = 'open' and correlation_id <> 'running'`);
    for (const { id } of answered)
      channel.sendToQueue('shiftline.replies', Buffer.from(`{"op":"complete","taskId":"TASK-${id}","result":"new"}`));
    await channel.waitForConfirms();
    service = await startService(env);
  }, 120_000);

  test('shows them as they were', async () => {
    const text = await textOf('ended');
    expect(text).toContain(`"params":${LARGE_JSON}`);
    expect(text).toContain(`"results":{"first":${LARGE_JSON},"another":${LARGE_JSON},"last":${LARGE_JSON}}`);
    expect(text).toContain(`"output":${LARGE_JSON}`);
    expect(await textOf('ended', '/transactions')).toContain(LARGE_JSON);
    const tasks = await service.api.get(`/task?pipelineId=${(await named('ended')).id}`);
    expect(tasks.text.split(`"result":${LARGE_JSON}`)).toHaveLength(4);
  });

  test('runs on with them', async () => {
    const { received } = await consume(service.env.AMQP_URL, 'q', ({ taskId }) =>
      service.api.send('/task/complete', { taskId }),
    );
    await eventually(async () => {
      const pipelines = await service.api.list('/pipeline');
      expect(pipelines.filter(({ phase }) => phase !== 'completed')).toMatchObject([{ phase: 'failed' }]);
    });
    const sent = (name: string, addressName: string) =>
      received.find(({ task }) => task.correlationId === name && task.addressName === addressName).text;
    expect(sent('running', 'last')).toContain(`"params":${LARGE_JSON}`);
    expect(sent('saga', 'undo')).toContain(`"input":${LARGE_JSON},"result":${LARGE_JSON}`);
    expect(await textOf('running')).toContain(`"output":${LARGE_JSON}`);
    expect(await textOf('fan-out')).toContain(`"each":[${LARGE_JSON},${LARGE_JSON},"new"]`);
    expect(await textOf('signalled')).toContain(`"go":${LARGE_JSON}`);
  });

  test('keeps them out of the rows that every load reads', async () => {
    const details = 'select detail from shiftline.pipelines union all select detail from shiftline.tasks';
    expect(await sql(`select length(detail) from (${details}) rows where length(detail) > 1024`)).toEqual([]);
  });

  test('has a primary key on every table', async () => {
    const without = await sql(`
      select relname from pg_class where relnamespace = 'shiftline'::regnamespace and relkind = 'r'
        and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)`);
    expect(without).toEqual([]);
  });

  test('fails the query with which version 0.1.0 starts', async () => {
    await expect(sql('select max(created_at) as at from shiftline.migrations')).rejects.toThrow('does not exist');
  });
});
