/** Every release's data must open in this one. `npm run dump` makes the current version's. */
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import {
  consume,
  describeReal,
  eventually,
  openChannel,
  query,
  ROOT,
  realEnv,
  startService,
} from '../support/index.ts';
import { AWKWARD_JSON, QUEUE } from './plans.js';

const DUMPS = `${ROOT}test/production/dumps`;

async function restore(file: string) {
  const env = await realEnv();
  await query(env.DATABASE_URL, gunzipSync(readFileSync(`${DUMPS}/${file}`)).toString());
  const known = readMigrationFiles({ migrationsFolder: `${ROOT}drizzle` }).map(({ hash }) => hash);
  const applied = await query(env.DATABASE_URL, 'select hash from shiftline.migrations');
  if (applied.every(({ hash }) => known.includes(hash))) return startService(env);
  throw new Error(
    `A migration in ${file} has since changed. Add a new one instead or, before a release, npm run dump.`,
  );
}

async function expectRehearsalsToAgree(api) {
  for (const { id } of await api.list('/plan')) {
    const { name, planDefinition } = await api.read(`/plan/${id}`);
    const { inconclusive, diverged } = await api.send('/plan/rehearse', { name, planDefinition });
    expect({ name, inconclusive, diverged }).toEqual({ name, inconclusive: 0, diverged: [] });
  }
}

describeReal('a data dump, restored beside an empty broker', () => {
  test.each(readdirSync(DUMPS))(
    '%s finishes its pipelines',
    async (file) => {
      const { api, env, logs } = await restore(file);
      const all = () => api.list('/pipeline');
      const byCondition = async () =>
        Object.fromEntries((await all()).flatMap((each) => (each.correlationId ? [[each.correlationId, each]] : [])));
      const before = await byCondition();
      for (const phase of ['paused', 'stuck', 'compensating']) expect(before[phase].phase).toBe(phase);
      await expectRehearsalsToAgree(api);

      // As docs/operations.md says to do after a restore.
      await api.send('/task/resend', { queueName: QUEUE });
      const { received, errors } = await consume(env.AMQP_URL, QUEUE, async (message, { text }) => {
        const { taskId, pipelineId, nextStates, mustClaim, addressName } = message;
        if (addressName === 'check')
          return api.send('/pipeline/shift', { taskId, pipelineId, toState: nextStates[0], result: {} });
        if (text.includes(AWKWARD_JSON))
          return api.send('/task/complete', `{"taskId":"${taskId}","result":${AWKWARD_JSON}}`);
        const claim = mustClaim && (await api.post('/task/claim', { taskId, claimId: 'consumer-1' }));
        return api.send('/task/complete', { taskId, result: (claim?.data ?? message).input });
      });
      await api.send(`/pipeline/${before.paused.id}/resume`, {});
      await api.send(`/pipeline/${before.stuck.id}/retry`, {});
      await api.send('/pipeline/signal', { key: 'order-7', name: 'go', payload: 'heard' });
      const [scheduled] = await api.list('/pipeline?planName=onSchedule');
      await api.send('/pipeline/signal', { pipelineId: scheduled.id, name: 'go' });
      const channel = await openChannel(env.AMQP_URL);
      await channel.assertQueue('orders', { durable: true });
      channel.sendToQueue('orders', Buffer.from('{"value":"queue"}'));

      // A dump that was made a moment ago still has its delays to wait out.
      await eventually(
        async () => {
          expect(errors).toEqual([]);
          const pipelines = await all();
          const of = (name: string) => pipelines.filter(({ planName }) => planName === name);
          const unfinished = pipelines.filter(
            ({ phase, planName }) => phase !== 'completed' && planName !== 'onSchedule',
          );
          expect(Object.fromEntries(unfinished.map((each) => [each.correlationId ?? each.id, each.phase]))).toEqual({
            compensating: 'failed',
            deadline: 'failed',
            distant: 'running',
          });
          expect(of('onSchedule').map(({ phase }) => phase)).toEqual(['running', 'completed']);
          expect(
            of('onEvent')
              .map(({ params }) => params.value)
              .sort(),
          ).toEqual(['event', 'queue']);
          expect(await api.list('/task?status=open')).toEqual([]);
        },
        { timeout: 45_000, interval: 100 },
      );

      expect(await byCondition()).toMatchObject({
        ended: before.ended,
        unsent: { output: 'unsent' },
        paused: { output: 'kept while paused' },
        listening: { results: { go: 'heard' } },
        parent: { results: { named: 'child' } },
        'fan-out': { results: { each: [2, 4, 6, 8, 10].map((n) => ({ n })) } },
        looping: { params: { turns: 3 } },
        claimed: { params: { card: '[redacted]' } },
        compensating: { error: { code: 'NO' } },
        deadline: { error: { code: 'DEADLINE' } },
      });
      const tasks = received.map(({ task }) => task);
      const sent = (condition: string) =>
        new Set(
          tasks
            .filter(({ correlationId }) => correlationId === condition)
            .map((task) => `${task.addressName} ${task.attempt}`),
        );
      expect(
        ['compensating', 'retrying', 'stuck', 'deadline', 'ended', 'paused'].map((each) => [...sent(each)]),
      ).toEqual([['undo-a 1'], ['flaky 2'], ['check 2'], ['alert 1'], [], []]);
      expect((await api.get(`/pipeline/${before.open.id}`)).text).toContain(`"output":${AWKWARD_JSON}`);
      expect((await api.get(`/file/${before.file.params.value.id}`)).text).toBe('Kept in chunks');
      expect(await api.list('/pipeline?planName=manual&param.orderId=7')).toMatchObject([{ id: before.manual.id }]);
      expect((await api.send('/pipeline/init', { planName: 'timer', correlationId: 'timer' })).id).toBe(
        before.timer.id,
      );
      await expectRehearsalsToAgree(api);
      expect(logs()).not.toContain('"level":"error"');
    },
    120_000,
  );
});
