import { v7 } from 'uuid';
import { describeReal, eventually, onEmbedded, query, realEnv, startReplicas, unique } from '../support/index.ts';

const FORM = { type: 'object' };
const items = [
  { fromState: 'INIT', stateName: 'REVIEW' },
  { fromState: 'REVIEW', stateName: 'APPROVED', form: FORM },
  { fromState: 'APPROVED', stateName: 'REVIEW' },
  { fromState: 'APPROVED', stateName: 'PAID' },
];

/** One plan of its own for each test. */
async function casesOn(api, planItems: object[] = items) {
  const planName = unique('plan');
  const register = (description?: string) =>
    api.send('/plan/register', {
      name: planName,
      description,
      planDefinition: { items: planItems, output: description },
    });
  const finished = ({ id }) =>
    eventually(
      async () => {
        const job = await api.read(`/job/${id}`);
        return job.status === 'done' && job;
      },
      { timeout: 40_000 },
    );
  return {
    ...{ planName, register, finished, plan: await register() },
    async start(count: number, toState?: string): Promise<string[]> {
      const ids = [];
      while (ids.length < count) {
        const commands = Array(Math.min(1000, count - ids.length)).fill({ op: 'init', planName, toState });
        ids.push(...(await api.send('/batch', { commands })).map(({ data }) => data.id));
      }
      return ids.sort();
    },
    shift: (pipelineId: string, toState: string) => api.send('/pipeline/shift', { pipelineId, toState, result: {} }),
    read: (field: string, ids: string[]) =>
      Promise.all(ids.map(async (id) => (await api.read(`/pipeline/${id}`))[field])),
    /** Counts now, and gives the function that runs the job. */
    async count(body: object) {
      const { matched, selectionId } = await api.send('/pipeline/bulk', { ...body, dryRun: true });
      return {
        matched,
        selectionId,
        run: async () => finished(await api.send('/pipeline/bulk', { ...body, selectionId })),
      };
    },
  };
}

onEmbedded('acts keep to what was seen', (setup) => {
  const refusal = async (path: string, body: object) => {
    const { status, error } = await setup.api.post(path, body);
    return `${status} ${error?.message}`;
  };

  test.each([{ state: 'REVIEW' }, { awaiting: 'person' }])(
    'a job over %j takes those counted that still match',
    async (where) => {
      const { planName, start, shift, read, count } = await casesOn(setup.api);
      const [[joining], [staying, leaving]] = [await start(1), await start(2, 'REVIEW')];
      const { matched, run } = await count({ op: 'cancel', filter: { planName, ...where } });
      await Promise.all([shift(joining, 'REVIEW'), shift(leaving, 'APPROVED')]);
      expect([matched, await run()]).toMatchObject([2, { matched: 2, succeeded: 1, skipped: 1, refused: 0 }]);
      expect(await read('phase', [staying, leaving, joining])).toEqual(['cancelled', 'running', 'running']);
    },
  );

  test('a job without a dry run leaves alone what comes to match while it runs', async () => {
    const { planName, start, shift, read, finished } = await casesOn(setup.api);
    const [[joining]] = [await start(1), await start(1000, 'REVIEW')];
    const job = await setup.api.send('/pipeline/bulk', { op: 'cancel', filter: { planName, state: 'REVIEW' } });
    await shift(joining, 'REVIEW');
    expect(await finished(job)).toMatchObject({ matched: 1000, succeeded: 1000 });
    expect(await read('phase', [joining])).toEqual(['running']);
  }, 60_000);

  test('a purge spares one that has since failed, and one that has since been retried to its end', async () => {
    const queueName = unique('queue');
    const { planName, start, read, count } = await casesOn(setup.api, [
      { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [{ queueName, addressName: 'work' }] },
      { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
    ]);
    await start(3);
    const [purged, mended, late] = await setup.api.send('/task/poll', { queueName, max: 3 });
    const fail = ({ taskId }) =>
      setup.api.send('/task/fail', { taskId, attempt: 1, retryable: false, error: { message: 'no' } });
    await Promise.all([fail(purged), fail(mended)]);
    const { run } = await count({ op: 'purge', filter: { planName, phase: 'failed' } });
    await fail(late);
    await setup.api.send(`/pipeline/${mended.pipelineId}/retry`, {});
    await setup.api.send('/task/complete', { taskId: mended.taskId });
    expect(await run()).toMatchObject({ matched: 2, succeeded: 1, skipped: 1 });
    expect(await read('phase', [mended.pipelineId, late.pipelineId])).toEqual(['completed', 'failed']);
    expect((await setup.api.get(`/pipeline/${purged.pipelineId}`)).status).toBe('NOT_FOUND');
    expect(await refusal(`/pipeline/${mended.pipelineId}/purge`, { expectedPhase: 'failed' })).toMatch(/^WRONG_PHASE/);
  });

  test('listed pipelines are left out if they change, before the count or after it', async () => {
    const { start, shift, read, count } = await casesOn(setup.api);
    const ids = await start(4, 'REVIEW');
    const pipelines = ids.map((id) => ({ id, sequence: 1, phase: 'running' }));
    await shift(ids[0], 'APPROVED');
    const { matched, run } = await count({ op: 'cancel', filter: { pipelines } });
    await Promise.all([shift(ids[1], 'APPROVED'), setup.api.send(`/pipeline/${ids[2]}/pause`, {})]);
    expect([matched, await run()]).toMatchObject([3, { succeeded: 1, skipped: 2 }]);
    expect(await read('phase', ids)).toEqual(['running', 'running', 'paused', 'cancelled']);
  });

  test('a bulk force skips a pipeline that has moved, though it still matches', async () => {
    const { planName, start, shift, read, count } = await casesOn(setup.api);
    const ids = await start(2, 'REVIEW');
    const { run } = await count({ op: 'force', toState: 'PAID', reason: 'Paid by hand', filter: { planName } });
    await shift(ids[0], 'APPROVED');
    expect(await run()).toMatchObject({ succeeded: 1, skipped: 1 });
    expect(await read('currentStatus', ids)).toEqual(['APPROVED', 'PAID']);
  });

  test('a count serves one job, with the op and filter that it was made for', async () => {
    const { planName, start, count } = await casesOn(setup.api);
    await start(1);
    const body = { op: 'pause', filter: { planName } };
    const { selectionId } = await count(body);
    const confirm = (changes = {}) => refusal('/pipeline/bulk', { ...body, selectionId, ...changes });
    expect(await confirm({ op: 'cancel' })).toMatch(/^BAD_REQUEST.*another op, filter/);
    expect(await confirm({ filter: { planName, state: 'PAID' } })).toMatch(/^BAD_REQUEST.*another op, filter/);
    expect(await confirm({ dryRun: true })).toMatch(/^BAD_REQUEST.*not both/);
    expect(await confirm({ selectionId: `SLCT-${v7()}` })).toMatch(/^NOT_FOUND.*count the pipelines again/);
    const both = await Promise.all([confirm(), confirm()]);
    expect(both.filter((answer) => /^IDEMPOTENCY_CONFLICT The job BULK-/.test(answer))).toHaveLength(1);
  });

  test('each act on one pipeline is refused unless the pipeline is as expected', async () => {
    const { start, shift, read } = await casesOn(setup.api);
    const [id] = await start(1, 'REVIEW');
    await shift(id, 'APPROVED');
    for (const op of ['cancel', 'pause', 'resume', 'retry', 'force', 'migrate', 'purge']) {
      const body = op === 'force' ? { toState: 'PAID', reason: 'Paid by hand' } : {};
      const act = (expected: object) => refusal(`/pipeline/${id}/${op}`, { ...body, ...expected });
      expect(await act({ expectedSequence: 0 })).toMatch(/^INVALID_TRANSITION.*running in "APPROVED", at sequence 2/);
      expect(await act({ expectedPhase: 'stuck' })).toMatch(/^WRONG_PHASE.*has changed/);
    }
    await setup.api.send(`/pipeline/${id}/cancel`, { expectedSequence: 2, expectedPhase: 'running' });
    expect(await read('phase', [id])).toEqual(['cancelled']);
  });

  test('a migration goes by default to the newest version that is not deprecated', async () => {
    const { planName, plan, register, start, read, count } = await casesOn(setup.api);
    const ids = await start(4);
    const [second, third] = [await register('second'), await register('third')];
    await setup.api.send(`/plan/${third.id}/deprecate`, {});
    await setup.api.send(`/pipeline/${ids[0]}/migrate`, {});
    for (const [filter, succeeded] of [
      [{ pipelineIds: [ids[1]] }, 1],
      [{ planId: plan.id }, 2],
      [{ planName }, 0],
    ])
      expect(await (await count({ op: 'migrate', filter })).run()).toMatchObject({ planId: second.id, succeeded });
    expect(await read('planId', ids)).toEqual(Array(4).fill(second.id));

    const { selectionId } = await count({ op: 'migrate', filter: { planName } });
    await register('fourth');
    expect(await refusal('/pipeline/bulk', { op: 'migrate', filter: { planName }, selectionId })).toMatch(
      /target version/,
    );
    expect(await refusal('/pipeline/bulk', { op: 'migrate', filter: { state: 'INIT' } })).toMatch(/filter.planName/);
  });
});

describeReal('bulk jobs on replicas', () => {
  let env: Awaited<ReturnType<typeof realEnv>>;
  let replicas: Awaited<ReturnType<typeof startReplicas>>;
  const sql = (text: string, values?: unknown[]) => query(env.DATABASE_URL, text, values);
  const bare = (id: string) => id.slice('PPLN-'.length);
  beforeAll(async () => {
    env = await realEnv();
    replicas = await startReplicas(2, env, { clock: true });
  }, 120_000);

  test('a count outlives its replica, and so does a job of many pages', async () => {
    const [survivor, doomed] = replicas;
    const { planName, start, shift, read, finished, count } = await casesOn(survivor.api);
    const [[joining], [leaving]] = [await start(1), await start(5100, 'REVIEW')];
    const body = { op: 'pause', filter: { planName, state: 'REVIEW' } };
    const { selectionId } = await count(body);
    await Promise.all([shift(joining, 'REVIEW'), shift(leaving, 'APPROVED')]);
    const job = await doomed.api.send('/pipeline/bulk', { ...body, selectionId });
    await doomed.kill();
    // Past the lease that the dead replica may hold.
    await survivor.advance('5s');
    expect(await finished(job)).toMatchObject({ matched: 5100, succeeded: 5099, skipped: 1, refused: 0 });
    expect(await read('phase', [joining, leaving])).toEqual(['running', 'running']);
  }, 90_000);

  test('a job that 0.1.0 stored finishes, without those that reached its state later', async () => {
    const { api } = replicas[0];
    const { planName, start, shift, read, finished } = await casesOn(api);
    const [[joining], [ahead, inHand, actedOn]] = [await start(1), await start(3, 'REVIEW')];
    const [id, createdAt] = [v7({ msecs: replicas[0].now() }), replicas[0].now()];
    await api.send(`/pipeline/${actedOn}/cancel`, {}, { headers: { 'idempotency-key': `${id}:${bare(actedOn)}` } });
    await shift(joining, 'REVIEW');
    const filter = { planName, state: 'REVIEW' };
    const selection = { ...filter, phases: ['running', 'paused', 'stuck'] };
    const request = { act: { op: 'cancel' }, actor: 'anonymous', filter, selection, matched: 253 };
    const progress = { succeeded: 250, refused: 0, refusals: [], page: [actedOn, inHand].map(bare) };
    await sql(
      `insert into shiftline.bulk_jobs (id, status, version, due_at, created_at, updated_at, request, progress)
       values ($1, 'running', 1, $2, $2, $2, $3, $4)`,
      [id, createdAt, JSON.stringify(request), JSON.stringify(progress)],
    );
    await replicas[0].advance('2s');
    expect(await finished({ id: `BULK-${id}` })).toMatchObject({ matched: 253, succeeded: 253, refused: 0 });
    expect(await read('phase', [inHand, ahead, joining])).toEqual(['cancelled', 'cancelled', 'running']);
  }, 60_000);

  test('a count that no job used is refused after its hour, and deleted', async () => {
    const { planName, start, count } = await casesOn(replicas[0].api);
    await start(1);
    const { selectionId, run } = await count({ op: 'pause', filter: { planName } });
    await replicas[0].advance('1h');
    await expect(run()).rejects.toThrow(/lasts an hour/);
    const pages = () => sql('select from shiftline.bulk_pages where selection_id = $1', [bare(selectionId)]);
    await replicas[0].hurry(async () => expect(await pages()).toEqual([]));
  });
});
