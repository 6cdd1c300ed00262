import { item, steps } from '../../engine/given.ts';
import { unique } from '../../support/index.ts';
import type { Scenario } from '../stage.ts';

const needsN = { type: 'object', required: ['n'] };
const [RUNNING, COMPLETED] = [{ phase: 'running' }, { phase: 'completed' }];

export function starting(scenario: Scenario) {
  scenario('a repeated correlation id gives the same pipeline, for good', async ({ deploy, main, other }) => {
    const app = await deploy({ [main]: steps(), [other]: steps() });
    const once = { correlationId: 'order-1' };
    const id = await app.start(main, { a: 1, b: 2 }, once);
    await app.advance('400d');
    expect(await app.start(main, { b: 2, a: 1 }, once)).toBe(id);
    expect(await app.start(other, { a: 1, b: 2 }, once)).not.toBe(id);
    await app.expectPipelines(main, [{ id, correlationId: 'order-1' }]);
  });

  scenario(
    'a correlation id with other params is a conflict, unless its start was refused',
    async ({ deploy, main }) => {
      const app = await deploy({ [main]: { ...steps(), params: needsN } });
      const start = (params) => app.start(main, params, { correlationId: 'order-1' });
      await expect(start({})).rejects.toMatchObject({ code: 'INVALID_PARAMS' });
      await start({ n: 1 });
      await expect(start({ n: 2 })).rejects.toMatchObject({
        code: 'IDEMPOTENCY_CONFLICT',
        message: expect.stringContaining('This correlation id was first used with another body'),
      });
      await app.expectPipelines(main, [{ params: { n: 1 } }]);
    },
  );

  scenario(
    'an event starts each subscriber once, and one that refuses its data is kept as failed',
    async ({ deploy, main, other }) => {
      const [event, strict] = [unique('placed'), unique('strict')];
      const triggers = [{ event }];
      const app = await deploy({
        [other]: { ...steps(), triggers, output: '${params}' },
        [strict]: { ...steps(), triggers, params: needsN },
        [main]: steps({ emit: event, input: { total: '${params.total}' } }),
      });
      await app.start(main, { total: 5 });
      await app.expectPipelines(other, [{ phase: 'completed', output: { total: 5 }, parentId: null }]);
      await app.expectPipelines(strict, [
        { phase: 'failed', currentStatus: 'INIT', params: { total: 5 }, error: { code: 'INVALID_PARAMS' } },
      ]);
    },
  );

  /** The runs after each of three hours, where a run takes 90 minutes. */
  const runsByOverlap = {
    skip: [[RUNNING], [RUNNING], [COMPLETED, RUNNING]],
    allow: [[RUNNING], [RUNNING, RUNNING], [COMPLETED, RUNNING, RUNNING]],
  };
  for (const [overlap, [first, second, third]] of Object.entries(runsByOverlap)) {
    scenario(`an hourly schedule with the overlap "${overlap}"`, async ({ deploy, main }) => {
      const triggers = [{ cron: '@hourly', overlap, params: { n: 1 } }];
      const app = await deploy({ [main]: { items: [item('INIT', 'END', { after: '90m' })], triggers } });
      await app.advance('59m');
      await app.expectPipelines(main, []);
      await app.advance('1m');
      await app.expectPipelines(main, first);
      await app.advance('1h');
      await app.expectPipelines(main, second);
      await app.advance('31m');
      await app.expectPipelines(main, [COMPLETED, ...second.slice(1)]);
      await app.advance('29m');
      await app.expectPipelines(main, third);
      for (const { params, createdAt } of await app.pipelines(main))
        expect([params, new Date(createdAt).getUTCMinutes()]).toEqual([{ n: 1 }, 0]);
    });
  }
}

export function queueTriggers(scenario: Scenario) {
  scenario('a message id starts one pipeline of each plan in 7 days', async ({ deploy, main, other }) => {
    const queue = unique('inbox');
    const plan = { ...steps(), triggers: [{ queue }] };
    const app = await deploy({ [main]: plan, [other]: plan });
    async function expectStarted(numbers: number[]) {
      for (const name of [main, other])
        await app.expectPipelines(
          name,
          numbers.map((n) => ({ params: { n } })),
        );
    }
    // A service follows a new trigger within a second.
    await app.advance('1s');
    await app.publish(queue, { n: 1 }, 'one');
    await expectStarted([1]);
    await app.advance('6d23h');
    await app.publish(queue, { n: 1 }, 'one');
    await app.publish(queue, { n: 2 }, 'two');
    await expectStarted([1, 2]);
    await app.advance('61m');
    // A service forgets the id at its next sweep. Repeats after that are recognised again.
    await app.settled(async () => {
      await app.advance('10s');
      await app.publish(queue, { n: 3 }, 'one');
      for (const name of [main, other]) expect(await app.pipelines(name)).toHaveLength(3);
    });
    await expectStarted([1, 2, 3]);
  });

  scenario('each message without an id starts a pipeline', async ({ deploy, main }) => {
    const queue = unique('inbox');
    const app = await deploy({ [main]: { ...steps(), triggers: [{ queue }] } });
    await app.advance('1s');
    await app.publish(queue, { n: 1 });
    await app.publish(queue, { n: 1 });
    await app.expectPipelines(main, [COMPLETED, COMPLETED]);
  });
}
