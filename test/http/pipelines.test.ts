import { routes } from '../../src/api/routes.ts';
import { eventually, unique } from '../support/index.ts';
import { NO_UUID, twoSteps, useService } from './helpers.ts';

const context = useService({}, 'embedded');
const { register } = context;
const idsOf = (items) => items.map(({ id }) => id);

async function initMany(planName: string, bodies: object[]) {
  const commands = bodies.map((body) => ({ op: 'init', planName, ...body }));
  return (await context.api.send('/batch', { commands })).map(({ data }) => data);
}

async function pagesOf(path: string) {
  const pages = [await context.api.read(path)];
  while (pages.at(-1).nextCursor && pages.length < 10) {
    pages.push(await context.api.read(`${path}&cursor=${pages.at(-1).nextCursor}`));
  }
  return pages.map((page) => page.items);
}

test('answers hold exactly what their schemas say', async () => {
  const queueName = unique('queue');
  const check = async (operationId: string, body?: object, id = '') => {
    const { method, path, answer } = routes[operationId];
    const { data, text } = await context.api.request(method, path.replace(':id', id), body);
    expect(answer.parse(data ?? text)).toEqual(data);
    return data;
  };
  const items = [...twoSteps(queueName).items, { fromState: 'A', on: { signal: 'go' } }];
  const plan = await check('registerPlan', { name: unique('plan'), planDefinition: { items } });
  const { id } = await check('initPipeline', { planId: plan.id });
  await check('shiftPipeline', { pipelineId: id, toState: 'A' });
  const [{ taskId }] = await check('pollTasks', { queueName, wait: '5s' });
  await check('heartbeatTask', { taskId });
  await check('failTask', { taskId, attempt: 1, error: { message: 'no' }, retryable: false });
  expect(await check('getPipeline', undefined, id)).toMatchObject({ phase: 'stuck', error: expect.any(Object) });
  await check('retryTask', { taskId });
  await check('completeTask', { taskId, result: 7 });
  expect(await check('getTask', undefined, taskId)).toMatchObject({ status: 'done', result: 7, pipelineId: id });
  await check('signalPipeline', { pipelineId: id, name: 'go' });
  await check('signalPipeline', { key: 'someone', name: 'go' });
  expect((await check('cancelPipeline', undefined, id)).phase).toBe('cancelled');
  await check('listTransactions', undefined, id);
  for (const list of ['listPipelines', 'listTasks', 'listPlans', 'listSignals']) await check(list);
});

describe('lists', () => {
  test('page and filter pipelines and tasks', async () => {
    const queueName = unique('queue');
    const { name } = await register(twoSteps(queueName));
    const early = await initMany(name, [{}, { correlationId: name }]);
    await eventually(() => expect(Date.now()).toBeGreaterThan(Date.parse(early[1].createdAt)));
    const late = await initMany(name, [{ toState: 'A' }, { toState: 'A' }]);
    await context.api.send('/pipeline/shift', { pipelineId: late[1].id, toState: 'B' });
    const [a, b, c, d] = idsOf([...early, ...late]);

    const list = async (path: string) => (await pagesOf(path)).map(idsOf);
    const filtered = async (filter: string) => (await list(`/pipeline?planName=${name}&${filter}`)).flat();
    expect(await list(`/pipeline?planName=${name}&limit=2`)).toEqual([
      [d, c],
      [b, a],
    ]);
    expect(await filtered('state=A')).toEqual([c]);
    expect(await filtered('phase=completed')).toEqual([d]);
    expect(await filtered(`correlationId=${name}`)).toEqual([b]);
    expect(await filtered(`createdAfter=${late[0].createdAt}`)).toEqual([d, c]);
    expect(await filtered(`createdBefore=${late[0].createdAt.replace('Z', '+00:00')}`)).toEqual([b, a]);

    const owners = async (filter: string) =>
      (await pagesOf(`/task?limit=1&${filter}`)).flat().map((task) => task.pipelineId);
    expect(await owners(`queueName=${queueName}`)).toEqual([d, c]);
    expect(await owners(`pipelineId=${c}&status=open`)).toEqual([c]);
    expect(await owners(`pipelineId=${c}&status=dead`)).toEqual([]);
  });

  test("give a pipeline's history oldest first", async () => {
    const itemActions = [{ queueName: 'loop', addressName: 'step' }];
    const { name } = await register({ items: [{ fromState: ['INIT', 'A'], stateName: 'A', itemActions }] });
    const [{ id }] = await initMany(name, [{}]);
    await context.api.send('/batch', { commands: Array(11).fill({ op: 'shift', pipelineId: id, toState: 'A' }) });
    for (const path of [`/pipeline/${id}/transactions?limit=9`, `/task?pipelineId=${id}&limit=9`]) {
      const sequences = (await pagesOf(path)).map((page) => page.map(({ sequence }) => sequence));
      expect(sequences).toEqual([
        [1, 2, 3, 4, 5, 6, 7, 8, 9],
        [10, 11],
      ]);
    }
  });

  test('end a page of large rows early, and lose none', async () => {
    const { name } = await register();
    const big = { params: { text: 'x'.repeat(3_000_000) } };
    for (let count = 0; count < 4; count++)
      expect((await initMany(name, [big]))[0].params.text).toHaveLength(3_000_000);
    expect((await pagesOf(`/pipeline?planName=${name}`)).map((page) => page.length)).toEqual([3, 1]);
  });
});

describe('a batch', () => {
  test('answers each command alone, in order, without definitions', async () => {
    const { name } = await register();
    const [{ id: pipelineId }] = await initMany(name, [{}]);
    const shift = (toState: string) => ({ op: 'shift', pipelineId, toState });
    const commands = [shift('B'), shift('A'), 7, { op: 'complete', taskId: `TASK-${NO_UUID}` }, shift('B')];
    const answers = await context.api.send('/batch', { commands });
    expect(answers.map(({ status }) => status)).toEqual(['INVALID_TRANSITION', null, 'BAD_REQUEST', 'NOT_FOUND', null]);
    expect(answers[4].data).toMatchObject({ currentStatus: 'B', phase: 'completed' });
    expect(answers[4].data).not.toHaveProperty('planDefinition');
  });

  test('holds at most 1,000 commands', async () => {
    const { error } = await context.api.post('/batch', { commands: Array(1001).fill({}) });
    expect(error.message).toBe('commands must have a length of at most 1000.');
    expect(await context.api.send('/batch', { commands: [] })).toEqual([]);
  });

  test("takes effect once under a key, its own or a command's", async () => {
    const { name: planName } = await register();
    const init = { op: 'init', planName };
    const keyed = { headers: { 'idempotency-key': unique('key') } };
    const send = async (commands: object[], options?) =>
      (await context.api.send('/batch', { commands }, options)).map(({ data }) => data.id);

    expect(await send([init, init], keyed)).toEqual(await send([init, init], keyed));
    expect((await context.api.post('/batch', { commands: [init, init, init] }, keyed)).http).toBe(409);
    const [own] = await send([{ ...init, idempotencyKey: planName }]);
    const alone = await context.api.send('/pipeline/init', { planName }, { headers: { 'idempotency-key': planName } });
    expect(alone.id).toBe(own);
    expect(await context.api.list(`/pipeline?planName=${planName}`)).toHaveLength(3);
  });
});

test('a stop answers the requests that are waiting, and exits cleanly', async () => {
  const { name: planName } = await register();
  const waiting = context.api.post('/pipeline/init?wait=10m', { planName });
  await eventually(async () => expect(await context.api.list(`/pipeline?planName=${planName}`)).toHaveLength(1));
  expect(await context.service.stop()).toMatchObject({ code: 0 });
  expect(await waiting).toMatchObject({ http: 200, data: { phase: 'running' } });
});
