import { createClient } from '../../src/sdk/client/index.ts';
import { enter, item } from '../engine/given.ts';
import {
  consume,
  describeReal,
  eventually,
  onEmbedded,
  query,
  realEnv,
  startReplicas,
  unique,
} from '../support/index.ts';

const task = (queueName, addressName) => ({ queueName, addressName });
const scoring = (queue, limit) => ({
  items: [
    enter('SCORING', task(queue, 'score')),
    item('SCORING', 'REVIEW', 'done', { when: `results.score > ${limit}` }),
    item('SCORING', 'OK', 'done'),
    item('REVIEW', 'OK'),
  ],
});
const finished = (client, { id }) =>
  eventually(
    async () => {
      const job = await client.getJob(id);
      expect(job.status).toBe('done');
      return job;
    },
    { timeout: 30_000 },
  );

onEmbedded('acts, jobs and rehearsal', (setup) => {
  let client: ReturnType<typeof createClient>;
  let name: string;
  let plan: { id: string; planDefinition: object };
  beforeEach(async () => {
    client = createClient({ url: setup.service.url });
    name = unique('plan');
    plan = await client.registerPlan({ name, planDefinition: scoring(name, 10) });
  });
  const start = (count) =>
    Promise.all(Array.from({ length: count }, (_, n) => client.initPipeline({ planName: name, params: { n } })));
  const poll = () => client.pollTasks({ queueName: name, max: 100 });

  test('a paused pipeline keeps its report', async () => {
    const [{ id }] = await start(1);
    expect(await client.pausePipeline(id, { reason: 'audit' })).toMatchObject({ phase: 'paused' });
    const [{ taskId }] = await poll();
    await client.completeTask({ taskId, result: 20 });
    expect(await client.completeTask({ taskId, result: 0 })).toMatchObject({ status: 'done', result: 20 });
    expect(await client.resumePipeline(id)).toMatchObject({ phase: 'running', currentStatus: 'REVIEW' });
    expect(await client.forcePipeline(id, { toState: 'OK', reason: 'fine' })).toMatchObject({ phase: 'completed' });
  });

  test('a failed pipeline is retried', async () => {
    const [{ id }] = await start(1);
    const [{ taskId }] = await poll();
    await client.failTask({ taskId, attempt: 1, error: { message: 'no' }, retryable: false });
    expect(await client.retryPipeline(id)).toMatchObject({ phase: 'running', error: null });
    expect(await poll()).toMatchObject([{ taskId, attempt: 2 }]);
  });

  test('rehearsal names who diverges and who is stranded, as migrate then does', async () => {
    const pipelines = await start(4);
    for (const { taskId, params } of await poll()) await client.completeTask({ taskId, result: params.n * 10 });
    const same = await client.rehearsePlan({ name, planDefinition: scoring(name, 10) });
    expect(same).toMatchObject({ replayed: 4, inconclusive: 0, diverged: [], stranded: [] });

    const planDefinition = JSON.parse(JSON.stringify(scoring(name, 25)).replaceAll('REVIEW', 'CHECK'));
    const stateMap = { REVIEW: 'CHECK' };
    expect(await client.rehearsePlan({ name, planDefinition, stateMap })).toMatchObject({
      diverged: [{ pipelineId: pipelines[2].id, sequence: 2, wouldBe: { toState: 'OK' } }],
      stranded: [],
    });
    const { replayed, stranded } = await client.rehearsePlan({ name, planDefinition, limit: 1 });
    expect([replayed, ...stranded.map(({ pipelineId }) => pipelineId)]).toEqual([1, pipelines[3].id, pipelines[2].id]);
    expect((await client.listPlans({ name })).items).toHaveLength(1);

    const { id: planId } = await client.registerPlan({ name, planDefinition });
    const { pipelineId, code, message } = stranded[0];
    expect(await setup.api.post(`/pipeline/${pipelineId}/migrate`, { planId })).toMatchObject({
      status: code,
      error: { message },
    });
    const migrated = { planId, currentStatus: 'CHECK', planDefinition };
    expect(await client.migratePipeline(pipelineId, { planId, stateMap, dryRun: true })).toMatchObject(migrated);
    expect((await client.getPipeline(pipelineId)).planId).toBe(plan.id);
    expect(await client.migratePipeline(pipelineId, { planId, stateMap })).toMatchObject(migrated);
  });

  test('bulk jobs count first, act once, and list who refused', async () => {
    const [{ id }] = await start(5);
    const filter = { planName: name };
    expect(await client.startJob({ op: 'pause', filter, dryRun: true })).toMatchObject({ id: null, matched: 5 });
    const job = await client.startJob({ op: 'pause', filter }, { idempotencyKey: name });
    expect(await finished(client, job)).toMatchObject({ matched: 5, succeeded: 5, refused: 0 });
    expect((await client.startJob({ op: 'pause', filter }, { idempotencyKey: name })).id).toBe(job.id);

    const run = async (body) => finished(client, await client.startJob({ filter, ...body }));
    expect(await run({ op: 'force', toState: 'NOWHERE', reason: 'typo', filter: { pipelineIds: [id] } })).toMatchObject(
      {
        refused: 1,
        refusals: [{ pipelineId: id, code: 'INVALID_TRANSITION' }],
      },
    );
    const counts = [];
    for (const op of ['purge', 'retry', 'resume', 'cancel', 'purge']) counts.push((await run({ op })).succeeded);
    expect(counts).toEqual([0, 0, 5, 5, 5]);
    expect((await client.listPipelines(filter)).items).toEqual([]);
    expect((await client.listJobs({ limit: 1 })).items).toMatchObject([{ op: 'purge', actor: 'anonymous' }]);
  });

  test('a stopped job leaves the rest alone', async () => {
    await start(800);
    const { id } = await client.startJob({ op: 'pause', filter: { planName: name } });
    expect((await client.stopJob(id)).status).toBe('stopped');
    const next = await client.startJob({ op: 'cancel', filter: { planName: name, phase: 'running' } });
    expect((await finished(client, next)).succeeded).toBeGreaterThan(0);
    expect((await client.getJob(id)).status).toBe('stopped');
  });

  test('check and graph', async () => {
    const { errors } = await client.checkPlan({ name, planDefinition: scoring(name, '(') });
    expect(errors).toMatchObject([{ path: 'items[1].when' }]);
    expect(await client.getPlanGraph(plan.id)).toContain('SCORING');
  });

  test('mistakes are refused with their cause', async () => {
    const [{ id }] = await start(1);
    const other = await client.registerPlan({ name: unique('other'), planDefinition: plan.planDefinition });
    const refusal = async (path, body) => {
      const { status, error } = await setup.api.post(path, body);
      return `${status} ${error.message}`;
    };
    const draft = { name, planDefinition: plan.planDefinition };
    expect(await refusal('/pipeline/bulk', { op: 'cancel', filter: {} })).toMatch(/BAD_REQUEST.*at least one field/);
    expect(await refusal('/pipeline/bulk', { op: 'cancel', filter: { state: null } })).toMatch(/at least one field/);
    expect(await refusal('/pipeline/bulk', { op: 'migrate', filter: { planName: name }, planId: other.id })).toMatch(
      /BAD_REQUEST/,
    );
    expect(await refusal(`/pipeline/${id}/migrate`, { planId: other.id })).toMatch(/INVALID_TRANSITION.*other/);
    expect(await refusal(`/pipeline/${id}/migrate`, { planId: id })).toMatch(/NOT_FOUND/);
    expect(await refusal('/plan/rehearse', { ...draft, name: `${name}x` })).toMatch(/NOT_FOUND.*Did you mean/);
    expect(await refusal('/plan/rehearse', { ...draft, stateMap: { A: 'REVIW' } })).toMatch(/BAD_REQUEST.*"REVIEW"/);
    expect(await refusal('/plan/rehearse', { name, planDefinition: scoring(name, '(') })).toMatch(/INVALID_PLAN/);
    await client.deprecatePlan(other.id);
    expect(await refusal(`/pipeline/${id}/migrate`, { planId: other.id })).toMatch(/PLAN_DEPRECATED/);
  });
});

describeReal('a bulk migration', () => {
  test('outlives its replica, moves each pipeline once while consumers work, and all finish', async () => {
    const COUNT = 600;
    const env = await realEnv();
    const [doomed, survivor] = await startReplicas(2, env, { clock: true });
    const client = createClient({ url: survivor.url });
    const version = (working, waiting) => ({
      name: 'order',
      planDefinition: {
        items: [
          enter(working, task('work', 'pack')),
          item(working, waiting, undefined, { itemActions: [task('later', 'ship')] }),
          item(waiting, 'DONE'),
        ],
      },
    });
    await client.registerPlan(version('PACKING', 'PACKED'));
    await Promise.all(Array.from({ length: COUNT }, () => client.initPipeline({ planName: 'order' })));
    const { id: planId } = await client.registerPlan(version('BOXING', 'BOXED'));

    const report = ({ pipelineId, taskId, nextStates }) =>
      client.shiftPipeline({ pipelineId, taskId, toState: nextStates[0] });
    const { errors } = await consume(env.AMQP_URL, 'work', report);
    const stateMap = { PACKING: 'BOXING', PACKED: 'BOXED' };
    const job = await doomed.api.send('/pipeline/bulk', {
      op: 'migrate',
      filter: { planName: 'order' },
      planId,
      stateMap,
    });
    await doomed.kill();
    // Past the leases that the dead replica may hold.
    await survivor.advance('5s');
    expect(await finished(client, job)).toMatchObject({ matched: COUNT, succeeded: COUNT, refused: 0 });

    await consume(env.AMQP_URL, 'later', report);
    const count = async (from) =>
      Number((await query(env.DATABASE_URL, `select count(*) from shiftline.${from}`))[0].count);
    await eventually(async () => expect(await count("pipelines where phase = 'completed'")).toBe(COUNT));
    expect([errors, await count('journal')]).toEqual([[], COUNT]);
  }, 60_000);
});
