/** Backlogs that are larger than a replica's memory: in the outbox, and in the queues that it consumes. */
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { item, register } from '../service/scenarios.ts';
import { describeReal, eventually, onCleanup, openChannel, realEnv, unique } from '../support/index.ts';
import { expectUnharmed, startSmallReplica } from './replica.ts';

const TIMEOUT_MS = 240_000;
const patiently = { timeout: 150_000, interval: 250 };
const textOf = (bytes: number) => ({ text: 'x'.repeat(bytes) });

describeReal('a replica with 512 MiB of heap', () => {
  test(
    'publishes 640 MB from forty queues, beside one that refuses everything',
    async () => {
      const { DATABASE_URL, AMQP_URL } = await realEnv();
      const queues = Array.from({ length: 40 }, () => unique('queue'));
      const channel = await openChannel(AMQP_URL);
      await channel.assertQueue('full', { arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish' } });
      for (const queue of queues) await channel.assertQueue(queue);

      const service = await startSmallReplica({ DATABASE_URL });
      const itemActions = ['full', ...queues].map((queueName) => ({ queueName, addressName: 'work' }));
      const planName = await register(service.api, [{ ...item('INIT', 'A'), itemActions }, item('A', 'END')]);
      for (let count = 0; count < 32; count++) {
        await service.api.send('/pipeline/init', { planName, toState: 'A', params: textOf(500_000) });
      }
      await service.restart({ AMQP_URL });

      await eventually(async () => {
        for (const queue of queues) expect((await channel.checkQueue(queue)).messageCount).toBeGreaterThanOrEqual(32);
      }, patiently);
      await expectUnharmed(service);
    },
    TIMEOUT_MS,
  );

  test(
    'takes 900 MB of reports and triggers, also while its commits are held up',
    async () => {
      const env = await realEnv();
      const service = await startSmallReplica(env);
      const { api } = service;
      const queue = unique('trigger');
      const items = [{ ...item('INIT', 'END'), on: 'done' }];
      await api.send('/plan/register', { name: 'triggered', planDefinition: { items, triggers: [{ queue }] } });
      const planName = await register(api, [item('INIT', 'A', 'work'), { ...item('A', 'END'), on: 'done' }]);
      await api.send('/batch', { commands: Array(200).fill({ op: 'init', planName, toState: 'A' }) });
      const tasks = await api.list('/task');
      const channel = await openChannel(env.AMQP_URL);
      await channel.assertQueue(queue);
      await eventually(async () => (await channel.checkQueue(queue)).consumerCount === 1);

      const holder = new pg.Client(env.DATABASE_URL);
      onCleanup(() => holder.end());
      await holder.connect();
      await holder.query('begin; lock shiftline.pipelines in exclusive mode');
      // Longer than two heartbeats, which a connection that has stopped reading must outlast.
      const unlocked = sleep(9000).then(() => holder.query('commit'));
      const result = textOf(3_000_000);
      for (const [index, { id: taskId }] of tasks.entries()) {
        channel.sendToQueue('shiftline.replies', Buffer.from(JSON.stringify({ op: 'complete', taskId, result })));
        if (index % 2 === 0) channel.sendToQueue(queue, Buffer.from(JSON.stringify(result)), { messageId: taskId });
        await channel.waitForConfirms();
      }
      await unlocked;

      await eventually(async () => expect((await api.read('/overview')).phases.completed).toBe(300), patiently);
      expect(service.logs()).not.toContain('Heartbeat timeout');
      await expectUnharmed(service);
    },
    TIMEOUT_MS,
  );
});
