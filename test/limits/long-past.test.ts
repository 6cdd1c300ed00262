/** Commands that concern all of a pipeline's tasks, after a loop has left more of them than the heap holds. */
import { item, register } from '../service/scenarios.ts';
import { describeWith, eventually, freshDatabase, startService } from '../support/index.ts';
import { expectUnharmed } from './replica.ts';

const TIMEOUT_MS = 240_000;
const [ROUNDS, WIDTH] = [30, 4000];

describeWith(['postgres'], 'a replica with 160 MiB of heap', () => {
  test(
    'resumes and ends a child that has 120,000 unreported tasks',
    async () => {
      const env = { DATABASE_URL: await freshDatabase(), NODE_OPTIONS: '--max-old-space-size=160' };
      const service = await startService(env, { clock: true });
      const { api } = service;
      const child = await register(api, [
        { ...item('INIT', 'A', 'charges', { retry: { delay: '1h' } }), on: 'done' },
        item('A', 'A', 'nobody', { forEach: '${params.list}', detached: true }),
        item('A', 'END'),
      ]);
      const planName = await register(api, [
        { ...item('INIT', 'A'), on: 'done', itemActions: [{ plan: child }] },
        { ...item('A', 'END'), on: 'done' },
      ]);
      const parent = await api.send('/pipeline/init', { planName, params: { list: Array(WIDTH).fill(0) } });
      const [{ taskId, pipelineId }] = await api.send('/task/poll', { queueName: 'charges', wait: '20s' });
      await api.send('/task/fail', { taskId, attempt: 1, error: { message: 'busy' } });
      for (let round = 0; round < ROUNDS; round++) await api.send('/pipeline/shift', { pipelineId, toState: 'A' });
      await api.send(`/pipeline/${pipelineId}/pause`, {});
      await service.advance('2h');
      await eventually(async () => (await api.read(`/task/${taskId}`)).heldBy === 'pause');

      await api.send(`/pipeline/${pipelineId}/resume`, {});
      expect(await api.read(`/task/${taskId}`)).toMatchObject({ status: 'open', attempt: 2 });
      await api.send('/pipeline/shift', { pipelineId, toState: 'END' });
      expect((await api.read(`/pipeline/${parent.id}?wait=1m`)).phase).toBe('completed');
      await expectUnharmed(service);
    },
    TIMEOUT_MS,
  );
});
