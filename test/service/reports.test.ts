import { onBothSetups } from '../support/index.ts';
import { nthTask, pipelineWithTask } from './scenarios.ts';

const error = { message: 'The registry is down', code: 'REGISTRY_DOWN' };

onBothSetups('reports', (setup) => {
  const statusOf = async (path: string, body: object) => (await setup.api.post(path, body)).status;

  test('a repeated shift is answered again and changes nothing, even after the pipeline has moved on', async () => {
    const { pipelineId, taskId, pipeline, storedTask } = await pipelineWithTask(setup);
    const report = { pipelineId, taskId, toState: 'B' };
    await setup.api.send('/pipeline/shift', { ...report, result: 'first' });
    await setup.api.send('/pipeline/shift', { pipelineId, toState: 'A' });

    expect(await statusOf('/pipeline/shift', { ...report, result: 'second' })).toBeNull();
    expect(await statusOf('/pipeline/shift', { ...report, toState: 'DONE' })).toBe('STALE_TASK');
    const { currentStatus, sequence, results } = await pipeline();
    expect([currentStatus, sequence, results]).toEqual(['A', 3, {}]);
    expect(await storedTask()).toMatchObject({ status: 'done', result: 'first' });
  });

  test('a refused shift leaves its task open for a better one', async () => {
    const { pipelineId, taskId, storedTask } = await pipelineWithTask(setup);
    expect(await statusOf('/pipeline/shift', { pipelineId, taskId, toState: 'DONE' })).toBe('INVALID_TRANSITION');
    expect((await storedTask()).status).toBe('open');
    expect(await statusOf('/pipeline/shift', { pipelineId, taskId, toState: 'B' })).toBeNull();
  });

  test("one pipeline's task cannot shift another", async () => {
    const [mine, other] = [await pipelineWithTask(setup), await pipelineWithTask(setup)];
    const answer = await setup.api.post('/pipeline/shift', {
      pipelineId: other.pipelineId,
      taskId: mine.taskId,
      toState: 'B',
    });
    expect([400, 404]).toContain(answer.http);
    expect([(await mine.pipeline()).sequence, (await other.pipeline()).sequence]).toEqual([1, 1]);
  });

  test('the first success counts, and a failure after it is stale', async () => {
    const { taskId, pipeline } = await pipelineWithTask(setup);
    expect(await statusOf('/task/complete', { taskId, result: 'first' })).toBeNull();
    expect(await statusOf('/task/complete', { taskId, result: 'second' })).toBeNull();
    expect(await statusOf('/task/fail', { taskId, attempt: 1, error })).toBe('STALE_TASK');
    expect(await statusOf('/task/heartbeat', { taskId, attempt: 1 })).toBe('STALE_TASK');
    expect(await pipeline()).toMatchObject({ currentStatus: 'A', phase: 'running', results: { a: 'first' } });
  });

  test("a shift without a task leaves it open, and its late result never replaces a later visit's", async () => {
    const { pipelineId, taskId, worker, pipeline, storedTask } = await pipelineWithTask(setup);
    for (const toState of ['B', 'A']) await setup.api.send('/pipeline/shift', { pipelineId, toState });
    expect((await storedTask()).status).toBe('open');

    await setup.api.send('/task/complete', { taskId: (await nthTask(worker, 2)).taskId, result: 'later visit' });
    await setup.api.send('/task/complete', { taskId, result: 'earlier visit' });
    expect((await pipeline()).results).toEqual({ a: 'later visit' });
  });

  test('a task gets its attempts with growing delays, then its pipeline is stuck', async () => {
    const { pipelineId, taskId, worker, storedTask } = await pipelineWithTask(setup, { retry: { maxAttempts: 3 } });
    for (const [attempt, leastDelay] of [
      [1, 750],
      [2, 1500],
    ]) {
      const failedAt = Date.now();
      await setup.api.send('/task/fail', { taskId, attempt, error });
      expect(await statusOf('/task/fail', { taskId, attempt, error })).toBeNull();
      expect(await nthTask(worker, attempt + 1)).toMatchObject({ taskId, attempt: attempt + 1 });
      expect(Date.now() - failedAt).toBeGreaterThanOrEqual(leastDelay);
    }
    expect(await statusOf('/task/heartbeat', { taskId, attempt: 1 })).toBe('STALE_TASK');
    expect(await statusOf('/task/heartbeat', { taskId, attempt: 3 })).toBeNull();

    const waiting = setup.api.read(`/pipeline/${pipelineId}?wait=30s`);
    await setup.api.send('/task/fail', { taskId, attempt: 3, error });
    expect((await waiting).phase).toBe('stuck');
    expect(await storedTask()).toMatchObject({ status: 'dead', attempt: 3, error });
    expect(worker.received).toHaveLength(3);
  });

  test('a success counts while the retry is still held', async () => {
    const { taskId, storedTask, pipeline } = await pipelineWithTask(setup, { retry: { delay: '1m' } });
    await setup.api.send('/task/fail', { taskId, attempt: 1, error });
    expect((await storedTask()).status).toBe('held');
    await setup.api.send('/task/complete', { taskId, attempt: 1, result: 'after all' });
    expect((await storedTask()).status).toBe('done');
    expect((await pipeline()).results).toEqual({ a: 'after all' });
  });

  test('a revived task keeps its id, counts on, and has a fresh allowance', async () => {
    const retry = { maxAttempts: 2, delay: '10ms' };
    const { taskId, worker, pipeline } = await pipelineWithTask(setup, { retry });
    for (const attempt of [1, 2, 3, 4]) {
      expect(await nthTask(worker, attempt)).toMatchObject({ taskId, attempt });
      expect((await pipeline()).phase).toBe('running');
      await setup.api.send('/task/fail', { taskId, attempt, error });
      if (attempt === 2) await setup.api.send('/task/retry', { taskId });
    }
    expect((await pipeline()).phase).toBe('stuck');
  });

  test('a failure that is not retryable kills the task, and a shift gets the pipeline going again', async () => {
    const { pipelineId, taskId, pipeline } = await pipelineWithTask(setup);
    await setup.api.send('/task/fail', { taskId, attempt: 1, error, retryable: false });
    expect((await pipeline()).phase).toBe('stuck');
    const shifted = await setup.api.send('/pipeline/shift', { pipelineId, toState: 'B' });
    expect(shifted).toMatchObject({ phase: 'running', error: null });
  });

  test("an earlier visit's dead task does not stop the pipeline", async () => {
    const { pipelineId, taskId, pipeline, storedTask } = await pipelineWithTask(setup);
    await setup.api.send('/pipeline/shift', { pipelineId, toState: 'B' });
    await setup.api.send('/task/fail', { taskId, attempt: 1, error, retryable: false });
    expect([(await storedTask()).status, (await pipeline()).phase]).toEqual(['dead', 'running']);
  });

  test('an unknown task is not found', async () => {
    expect(await statusOf('/task/complete', { taskId: `TASK-${crypto.randomUUID()}` })).toBe('NOT_FOUND');
  });
});
