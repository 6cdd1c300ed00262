import { eventually, onEmbedded, unique } from '../support/index.ts';
import { loopItems, register, times } from './scenarios.ts';

onEmbedded('polls and leases', (setup) => {
  let queueName: string;
  let planName: string;
  beforeEach(async () => {
    queueName = unique('work');
    planName = await register(setup.api, loopItems(queueName));
  });
  const start = () => setup.api.send('/pipeline/init', { planName, toState: 'A' });
  const poll = (fields = {}, options = {}) => setup.api.send('/task/poll', { queueName, ...fields }, options);

  test('the first message ends a wait', async () => {
    expect(await poll({ wait: '50ms' })).toEqual([]);
    const waiting = poll({ wait: '50s', max: 10 }, { signal: AbortSignal.timeout(20_000) });
    const { id } = await start();
    expect(await waiting).toMatchObject([{ pipelineId: id, attempt: 1 }]);
  });

  test('racing polls share the tasks out, up to their max', async () => {
    await times(20, start);
    const shares = await times(10, () => poll({ max: 3 }));
    const taskIds = shares.flat().map(({ taskId }) => taskId);
    expect(Math.max(...shares.map((share) => share.length))).toBe(3);
    expect([taskIds.length, new Set(taskIds).size]).toEqual([20, 20]);
  });

  test('a task is handed out again as the same attempt when its lease ends, until it is reported', async () => {
    await start();
    const leasedAt = Date.now();
    const [task] = await poll({ lease: '300ms' });
    expect(await poll({ wait: '20s', lease: '100ms' })).toEqual([{ ...task, redelivered: true }]);
    expect(Date.now() - leasedAt).toBeGreaterThanOrEqual(290);

    await setup.api.send('/task/complete', { taskId: task.taskId });
    expect(await poll({ wait: '300ms' })).toEqual([]);
  });

  test('a heartbeat restarts the lease', async () => {
    await start();
    const [{ taskId }] = await poll({ lease: '1s' });
    await poll({ wait: '400ms', queueName: unique('empty') });
    const beatAt = Date.now();
    await setup.api.send('/task/heartbeat', { taskId, attempt: 1 });
    expect(await poll({ wait: '20s' })).toMatchObject([{ taskId }]);
    expect(Date.now() - beatAt).toBeGreaterThanOrEqual(990);
  });

  test('a poll whose caller has gone takes no task with it', async () => {
    await expect(poll({ wait: '50s' }, { signal: AbortSignal.timeout(200) })).rejects.toThrow();
    await setup.api.get('/health/live', { root: true });
    await start();
    await eventually(async () => expect(await poll()).toHaveLength(1), { timeout: 5000 });
  });
});
