import {
  consume,
  describeReal,
  eventually,
  openChannel,
  query,
  realEnv,
  startService,
  unique,
} from '../support/index.ts';
import { awaiting, manual, using } from './given.ts';
import { listTests } from './lists.ts';
import { purgeTests } from './purge.ts';
import { whyTests } from './why.ts';

describeReal('insight, on Postgres and RabbitMQ', () => {
  let env: Record<string, string>;
  const setup = { hasBroker: true, api: undefined, work: (queue, handle?) => consume(env.AMQP_URL, queue, handle) };
  const { register, init, start, reasons, ids } = using(setup);
  const sql = (text: string, values?) => query(env.DATABASE_URL, text, values);

  beforeAll(async () => {
    env = await realEnv();
    setup.api = (await startService(env)).api;
  }, 120_000);

  whyTests(setup);
  listTests(setup);
  purgeTests(setup);

  test('a purge waits for an outbox message, and then leaves no row behind', async () => {
    const action = { queueName: unique('last'), addressName: 'tell' };
    const items = [{ fromState: 'INIT', stateName: 'END', on: { signal: 'go' }, itemActions: [action] }];
    const pipeline = await start({ items, searchable: ['n'] }, { correlationId: 'c', params: { n: 1 } });
    await setup.api.send('/pipeline/signal', { pipelineId: pipeline.id, name: 'go' });
    const id = pipeline.id.slice(5);
    const purge = () => setup.api.post(`/pipeline/${pipeline.id}/purge`, {});

    // As a crashed replica leaves it, with its lease still running.
    await sql(`insert into shiftline.outbox_messages (id, sender_id, due_at, body) values ($1, $1, $2, '{}')`, [
      id,
      Date.now() + 3_600_000,
    ]);
    await eventually(async () => expect((await purge()).error.message).toContain('its news for another pipeline'));
    await sql('delete from shiftline.outbox_messages where id = $1', [id]);
    // The broker has its last message, which no consumer need ever report.
    expect((await purge()).http).toBe(200);
    const owners = {
      tasks: 'pipeline_id',
      transactions: 'pipeline_id',
      journal: 'pipeline_id',
      lookups: 'pipeline_id',
      idempotency_records: 'subject_id',
    };
    for (const [table, column] of Object.entries(owners)) {
      expect(await sql(`select * from shiftline.${table} where ${column} = $1`, [id])).toEqual([]);
    }
  });

  test('a last task that its consumer took without reporting is no reason', async () => {
    const action = { queueName: unique('audit'), addressName: 'record' };
    const pipeline = await start({
      items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions: [action] }],
    });
    await reasons(pipeline, 'NO_CONSUMERS');
    await setup.work(action.queueName);
    await reasons(pipeline);
  });

  test('counts stay exact while replicas race, and one is killed', async () => {
    const other = await startService(env);
    const plan = await register(manual);
    const started = await setup.api.send('/batch', { commands: Array(200).fill({ op: 'init', planId: plan.id }) });
    const shifts = (toState: string) => ({
      commands: started.map(({ data }) => ({ op: 'shift', pipelineId: data.id, toState })),
    });
    await Promise.all([setup.api.send('/batch', shifts('A')), other.api.send('/batch', shifts('A'))]);
    const cutOff = other.api.post('/batch', shifts('END')).catch(() => {});
    await Promise.all([setup.api.send('/batch', shifts('END')), other.kill(), cutOff]);

    const stored = await sql('select phase, count(*)::int from shiftline.pipelines group by 1');
    const expected = Object.fromEntries(stored.map(({ phase, count }) => [phase, count]));
    const before = await setup.api.read('/overview');
    expect(before.phases).toMatchObject(expected);
    await eventually(async () => (await sql('select from shiftline.count_deltas')).length === 0);
    const after = await setup.api.read('/overview');
    expect(after.phases).toEqual(before.phases);
    const sum = ({ throughput }, figure: string) => throughput.reduce((total, minute) => total + minute[figure], 0);
    expect(sum(after, 'completed')).toBeGreaterThanOrEqual(200);
    expect([sum(after, 'started'), sum(after, 'completed')]).toEqual([
      sum(before, 'started'),
      sum(before, 'completed'),
    ]);
    expect((await setup.api.read(`/plan/${plan.id}/stats`)).states.map(({ pipelines }) => pipelines)).toEqual([
      0, 0, 200,
    ]);
  });

  test('resend finishes every running pipeline whose message was purged', async () => {
    const queueName = unique('work');
    const plan = await register(awaiting({ queueName, addressName: 'work' }));
    const [{ data: first }] = await setup.api.send('/batch', {
      commands: Array(50).fill({ op: 'init', planId: plan.id }),
    });
    await setup.api.send(`/pipeline/${(await init(plan)).id}/cancel`, {});
    const resend = (more = {}) => setup.api.send('/task/resend', { queueName, ...more });
    await eventually(async () => (await resend({ dryRun: true, since: '1h' })).count === 50);

    await (await openChannel(env.AMQP_URL)).purgeQueue(queueName);
    expect((await reasons(first, 'NO_CONSUMERS')).summary).toContain('got lost');

    const { received } = await setup.work(queueName, ({ taskId }) => setup.api.send('/task/complete', { taskId }));
    expect((await resend({ since: new Date().toISOString() })).count).toBe(0);
    expect(await resend({ reason: 'Lost disk' })).toEqual({ count: 50, dryRun: false });
    await eventually(async () => (await ids(`/pipeline?planId=${plan.id}&phase=completed`)).length === 50);
    expect(new Set(received.map(({ task }) => task.attempt))).toEqual(new Set([1]));
    expect(await setup.api.list(`/pipeline/${first.id}/timeline`)).toContainEqual(
      expect.objectContaining({ kind: 'resend', detail: { queueName, reason: 'Lost disk' } }),
    );
  }, 120_000);
});
