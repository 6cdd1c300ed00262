import { jest } from '@jest/globals';
import { enter, item, work } from '../engine/given.ts';
import { onBothSetups, unique } from '../support/index.ts';

jest.setTimeout(300_000);
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

onBothSetups(
  'a rehearsal',
  (setup) => {
    const rehearse = (name, items) => setup.api.send('/plan/rehearse', { name, planDefinition: { items } });

    test('follows a loop of 5,000 rounds that each leave a task unreported', async () => {
      const { api } = setup;
      const name = unique('loop');
      const loop = (last) => [
        item('INIT', 'A', 'done'),
        item('A', 'END', { signal: 'tick', key: name }, { when: `results.tick == ${last}` }),
        item(
          'A',
          'A',
          { signal: 'tick', key: name },
          { itemActions: [work('note', { queueName: name, detached: true })] },
        ),
      ];
      await api.send('/plan/register', { name, planDefinition: { items: loop(4999) } });
      for (const thousands of upTo(5)) {
        const commands = upTo(1000).map((n) => ({
          op: 'signal',
          name: 'tick',
          key: name,
          payload: thousands * 1000 + n,
        }));
        await api.send('/batch', { commands });
      }
      expect((await api.send('/pipeline/init?wait=4m', { planName: name })).phase).toBe('completed');
      expect(await rehearse(name, loop(4999))).toMatchObject({ replayed: 1, inconclusive: 0, divergedCount: 0 });
      expect(await rehearse(name, loop(4000))).toMatchObject({ diverged: [{ sequence: 4002 }] });
    });

    test('follows 5,000 reports of a fan-out, and does not read results of more than 32 MiB', async () => {
      const { api } = setup;
      const name = unique('wide');
      const items = [
        enter('A', work('each', { queueName: name, forEach: '${params.list}' })),
        item('A', 'A', 'done', {
          when: 'visits.A < params.rounds',
          itemActions: [work('each', { queueName: name, forEach: '${params.list}' })],
        }),
        item('A', 'END', 'done'),
      ];
      await api.send('/plan/register', { name, planDefinition: { items } });
      for (const [width, rounds, result] of [
        [5000, 1, 1],
        [1, 70, 'x'.repeat(500_000)],
      ]) {
        const { id } = await api.send('/pipeline/init', { planName: name, params: { list: upTo(width), rounds } });
        const { stop } = await setup.work(name, async ({ taskId }) => {
          await api.send('/task/complete', { taskId, result });
        });
        expect((await api.read(`/pipeline/${id}?wait=4m`)).phase).toBe('completed');
        await stop();
      }
      expect(await rehearse(name, items)).toMatchObject({ replayed: 2, inconclusive: 1, divergedCount: 0 });
    });
  },
  { NODE_OPTIONS: '--max-old-space-size=512' },
);
