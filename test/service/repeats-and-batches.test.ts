import { onBothSetups, unique } from '../support/index.ts';
import { item, pipelineWithTask, register, times } from './scenarios.ts';

const spinning = [item('INIT', 'A'), item('A', 'A'), item('A', 'DONE')];
const keyed = (key = unique('key')) => ({ headers: { 'idempotency-key': key } });

onBothSetups('repeats and batches', (setup) => {
  let planName: string;
  beforeEach(async () => {
    planName = await register(setup.api, spinning);
  });
  const start = () => setup.api.send('/pipeline/init', { planName, toState: 'A' });
  const pipelines = () => setup.api.list(`/pipeline?planName=${planName}`);
  const sequenceOf = async (id: string) => (await setup.api.read(`/pipeline/${id}`)).sequence;

  test('an Idempotency-Key makes one pipeline, and refuses another body', async () => {
    const key = keyed();
    const init = (order) => setup.api.post('/pipeline/init', { planName, params: { order } }, key);
    const first = await init(1);
    expect((await init(1)).data.id).toBe(first.data.id);
    expect(await init(2)).toMatchObject({ http: 409, status: 'IDEMPOTENCY_CONFLICT' });
    expect(await pipelines()).toHaveLength(1);
  });

  test('an Idempotency-Key makes one shift, where a repeat would be a valid shift too', async () => {
    const { id } = await start();
    const key = keyed();
    const shift = () => setup.api.send('/pipeline/shift', { pipelineId: id, toState: 'A' }, key);
    await times(10, shift);
    await shift();
    expect(await sequenceOf(id)).toBe(2);
  });

  test('an Idempotency-Key makes a batch take effect once', async () => {
    const { id } = await start();
    const commands = [
      { op: 'init', planName },
      { op: 'shift', pipelineId: id, toState: 'A' },
      { op: 'shift', pipelineId: id, toState: 'A' },
    ];
    const key = keyed();
    const answers = [
      await setup.api.send('/batch', { commands }, key),
      await setup.api.send('/batch', { commands }, key),
    ];
    expect(answers[1].map(({ data }) => data.id)).toEqual(answers[0].map(({ data }) => data.id));
    expect([await sequenceOf(id), (await pipelines()).length]).toEqual([3, 2]);
  });

  test('an Idempotency-Key makes one plan version, even after a newer one', async () => {
    const body = { name: planName, planDefinition: { items: [item('INIT', 'SECOND')] } };
    const key = keyed();
    const second = await setup.api.send('/plan/register', body, key);
    await setup.api.send('/plan/register', { name: planName, planDefinition: { items: [item('INIT', 'THIRD')] } });
    expect((await setup.api.send('/plan/register', body, key)).id).toBe(second.id);
  });

  test('a correlationId names one pipeline within a plan name', async () => {
    const init = (fields = {}) =>
      setup.api.post('/pipeline/init', { planName, correlationId: 'order 7', params: { a: 1, b: 2 }, ...fields });
    const { data: first } = await init();
    await setup.api.send('/pipeline/shift', { pipelineId: first.id, toState: 'A', params: { c: 3 } });
    await setup.api.send('/plan/register', { name: planName, planDefinition: { items: [item('INIT', 'NEWER')] } });

    expect((await init({ params: { b: 2, a: 1 } })).data).toMatchObject({ id: first.id, correlationId: 'order 7' });
    expect((await init({ params: { a: 9 } })).status).toBe('IDEMPOTENCY_CONFLICT');
    expect((await init({ planName: await register(setup.api, spinning) })).data.id).not.toBe(first.id);
    expect(await setup.api.list(`/pipeline?planName=${planName}&correlationId=order%207`)).toHaveLength(1);
  });

  test("a batch's commands apply in order, and each fails alone", async () => {
    const { pipelineId, taskId } = await pipelineWithTask(setup);
    const answers = await setup.api.send('/batch', {
      commands: [
        { op: 'heartbeat', taskId, attempt: 1 },
        { op: 'shift', pipelineId, toState: 'DONE' },
        { op: 'shift', pipelineId, toState: 'B' },
        { op: 'init', planName: 'no such plan' },
        { op: 'shift', pipelineId },
        { op: 'complete', taskId, result: 1 },
        { op: 'shift', pipelineId, toState: 'DONE' },
      ],
    });
    expect(answers.map(({ status }) => status)).toEqual([
      null,
      'INVALID_TRANSITION',
      null,
      'NOT_FOUND',
      'BAD_REQUEST',
      null,
      null,
    ]);
    expect(answers[2].data).toMatchObject({ currentStatus: 'B', sequence: 2 });
    expect(answers[6].data).toMatchObject({ phase: 'completed', results: { a: 1 } });
    expect(answers[6].data).not.toHaveProperty('planDefinition');
  });

  test('a full batch for one pipeline keeps its order', async () => {
    const { id } = await start();
    const commands = await times(1000, (n) => ({ op: 'shift', pipelineId: id, toState: 'A', expectedSequence: n + 1 }));
    const answers = await setup.api.send('/batch', { commands });
    expect(answers.filter(({ status }) => status)).toEqual([]);
    const history = await setup.api.list(`/pipeline/${id}/transactions`);
    expect(history.map(({ sequence }) => sequence)).toEqual(await times(1001, (n) => n + 1));
  });

  test('params that outgrow their limit are refused, and nothing changes', async () => {
    const { id } = await start();
    const shift = (key) =>
      setup.api.post('/pipeline/shift', { pipelineId: id, toState: 'A', params: { [key]: 'x'.repeat(2_200_000) } });
    expect([(await shift('first')).status, (await shift('second')).status]).toEqual([null, 'TOO_LARGE']);
    expect(await sequenceOf(id)).toBe(2);
  });

  test('?wait answers with the running pipeline when the time is up', async () => {
    const startedAt = Date.now();
    expect((await setup.api.send('/pipeline/init?wait=200ms', { planName })).phase).toBe('running');
    expect(Date.now() - startedAt).toBeGreaterThanOrEqual(190);
  });
});
