/** What a step reads and writes follows the size of its change, and not that of its pipeline's past. */
import { item, steps } from '../engine/given.ts';
import { describeWith, eventually, unique } from '../support/index.ts';
import { noise, startMetered } from './metered.ts';

const KB = 1000;
const LONG_MS = 600_000;

describeWith(['postgres'], 'storage', () => {
  let metered: Awaited<ReturnType<typeof startMetered>>;
  beforeAll(async () => {
    metered = await startMetered();
  }, 120_000);
  const send = (path, body) => metered.api.send(path, body);
  const init = async (planName, params = {}) => (await send('/pipeline/init', { planName, params })).id;
  const batch = async (commands) => {
    const answers = await send('/batch?brief=true', { commands });
    expect(answers.filter(({ error }) => error)).toEqual([]);
  };

  async function walOfChain(length, params, resultAt, more = {}) {
    const queueName = unique('queue');
    const actions = Array.from({ length }, (_, at) => ({ queueName, addressName: `step${at}`, ...more }));
    const planName = await metered.register(steps(...actions));
    const { written, value: id } = await metered.measure(async () => {
      const id = await init(planName, params);
      for (let at = 0; at < length; at++) {
        const [{ taskId }] = await metered.take(queueName);
        await send('/task/complete', { taskId, result: resultAt(at) });
      }
      return id;
    });
    expect((await metered.api.read(`/pipeline/${id}`)).phase).toBe('completed');
    return written;
  }

  test.each([
    ['whole', {}],
    ['as an input', { input: { text: '${params.order.text}', kind: 'order' } }],
    [
      'as the input of steps that can be undone',
      { input: '${params}', compensate: { queueName: 'undo', addressName: 'undo' } },
    ],
  ])('400 KB of params, sent %s to ten steps, is written less than twice', async (label, more) => {
    const written = await walOfChain(10, { order: { id: 7, text: noise(400 * KB, label) } }, (at) => at, more);
    expect(written).toBeLessThan(2 * 400 * KB);
  });

  test(
    'with results of 2 KB, 300 steps write at most 13 times what 30 do',
    async () => {
      const walOf = (length) => walOfChain(length, {}, (at) => noise(2 * KB, at));
      const [short, long] = [await walOf(30), await walOf(300)];
      expect(long / short).toBeLessThan(13);
    },
    LONG_MS,
  );

  /** A loop that is shifted from outside, and leaves this action's task behind in each round. */
  const loopOf = (action) => ({
    items: [
      item('INIT', 'ROUND', 'done'),
      item('ROUND', 'ROUND', undefined, { itemActions: [action] }),
      item('ROUND', 'END'),
    ],
  });
  const rounds = async (pipelineId, count) => {
    for (let left = count; left > 0; left -= 100)
      await batch(Array(Math.min(left, 100)).fill({ op: 'shift', pipelineId, toState: 'ROUND' }));
  };

  test.each([
    ['a notification', {}],
    ['a task that can be undone', { compensate: { queueName: 'undo', addressName: 'undo', input: '${params.text}' } }],
    ['a list of notifications', { forEach: '${[1, 2]}' }],
  ])(
    'a restarted replica reads no more at round 1,000 than at round 10, with %s left in each',
    async (label, more) => {
      const planName = await metered.register(loopOf({ queueName: unique('nobody'), addressName: 'notify', ...more }));
      const pipelineId = await init(planName, { text: noise(20 * KB, label) });
      const readAfter = async (count) => {
        await rounds(pipelineId, count);
        await metered.service.restart();
        return (await metered.measure(() => rounds(pipelineId, 1))).read;
      };
      const [early, late] = [await readAfter(9), await readAfter(989)];
      expect(late).toBeLessThan(early + 5 * KB);
    },
    LONG_MS,
  );

  test(
    'after 1,100 rounds with 500 KB of params, a restarted replica shifts and cancels',
    async () => {
      const queueName = unique('nobody');
      const text = noise(500 * KB, 'loop');
      const pipelineId = await init(await metered.register(loopOf({ queueName, addressName: 'notify' })), { text });
      await rounds(pipelineId, 1100);
      await metered.service.restart();
      await metered.whileLive(async () => {
        expect((await send('/pipeline/shift', { pipelineId, toState: 'ROUND' })).sequence).toBe(1102);
        expect(await metered.take(queueName)).toMatchObject([{ params: { text } }]);
        expect((await send(`/pipeline/${pipelineId}/cancel`, {})).phase).toBe('cancelled');
      });
    },
    LONG_MS,
  );

  test(
    'a cancel stops the 200,000 tasks that a loop left open before it undoes anything',
    async () => {
      const [queueName, undoQueue] = [unique('nobody'), unique('undo')];
      const { items } = loopOf({ queueName, addressName: 'notify', forEach: '${params.list}' });
      items[0].itemActions = [
        { queueName, addressName: 'charge', compensate: { queueName: undoQueue, addressName: 'refund' } },
      ];
      const pipelineId = await init(await metered.register({ items }), { list: Array(200).fill(0) });
      await rounds(pipelineId, 1000);
      await metered.service.restart();
      await metered.whileLive(async () => {
        expect((await send(`/pipeline/${pipelineId}/cancel`, {})).phase).toBe('compensating');
        const [{ taskId }] = await metered.take(undoQueue);
        expect((await metered.api.read(`/task?queueName=${queueName}&status=open`)).items).toEqual([]);
        await send('/task/complete', { taskId });
      });
      expect((await metered.api.read(`/pipeline/${pipelineId}`)).phase).toBe('cancelled');
    },
    LONG_MS,
  );

  test('no task goes out while a cancel is still on its way to it', async () => {
    const [queueName, charges] = [unique('nobody'), unique('charges')];
    const { items } = loopOf({ queueName, addressName: 'notify', forEach: '${params.list}' });
    items[0].itemActions = [{ queueName: charges, addressName: 'charge', retry: { delay: '1h' } }];
    const pipelineId = await init(await metered.register({ items }), { list: Array(200).fill(0) });
    const [{ taskId }] = await metered.take(charges);
    await send('/task/fail', { taskId, attempt: 1, error: { message: 'busy' } });
    await rounds(pipelineId, 60);
    await send(`/pipeline/${pipelineId}/pause`, {});
    await metered.service.advance('2h');
    await eventually(async () => (await metered.api.read(`/task/${taskId}`)).heldBy === 'pause');

    expect((await send(`/pipeline/${pipelineId}/cancel`, {})).phase).toBe('compensating');
    expect((await metered.api.read(`/pipeline/${pipelineId}?wait=1m`)).phase).toBe('cancelled');
    expect(await metered.api.read(`/task/${taskId}`)).toMatchObject({ status: 'abandoned', attempt: 1 });
  });

  /** Each message has its own computed input, which nothing else holds. */
  async function startWide(count, messages, bytes, more = []) {
    const action = {
      queueName: unique('nobody'),
      addressName: 'work',
      forEach: '${params.list}',
      input: '${item}${params.text}',
    };
    const planName = await metered.register({ items: [...steps(action).items, ...more] });
    const params = { list: Array.from({ length: messages }, (_, at) => at), text: 'x'.repeat(bytes) };
    for (let at = 0; at < count; at++) await init(planName, params);
    await metered.service.restart();
    return planName;
  }

  test(
    'a job cancels 130 pipelines that each have 100 open messages of 100 KB',
    async () => {
      const planName = await startWide(130, 100, 100 * KB);
      await metered.whileLive(async () => {
        const { id } = await send('/pipeline/bulk', { op: 'cancel', filter: { planName } });
        await eventually(async () => (await metered.api.read(`/job/${id}`)).status === 'done', {
          timeout: 120_000,
          interval: 200,
        });
        expect(await metered.api.read(`/job/${id}`)).toMatchObject({ succeeded: 130 });
      });
    },
    LONG_MS,
  );

  test(
    'one timer ends 1,000 pipelines that each have 1.5 MB of open messages',
    async () => {
      const planName = await startWide(1000, 15, 100 * KB, [item('S0', 'LATE', { after: '1d' })]);
      await metered.whileLive(async () => {
        await metered.service.advance('2d');
        const isOver = async () =>
          (await metered.api.read(`/pipeline?planName=${planName}&phase=running&limit=1`)).items.length === 0;
        await eventually(isOver, { timeout: 120_000, interval: 200 });
      });
      const { items } = await metered.api.read(`/pipeline?planName=${planName}&limit=1`);
      expect(items).toMatchObject([{ currentStatus: 'LATE', phase: 'completed' }]);
    },
    LONG_MS,
  );
});
