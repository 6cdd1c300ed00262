import { steps } from '../../engine/given.ts';
import type { Scenario } from '../stage.ts';

const HELD = 'held by concurrency';

/** Each action's `max`, oldest first, and what becomes of its task. */
const UNEQUAL_LIMITS = [
  [
    [10, 1, 1],
    ['open', HELD, HELD],
  ],
  [
    [1, 10, 10],
    ['open', 'open', 'open'],
  ],
  [
    [10, 10, 2, 10],
    ['open', 'open', HELD, HELD],
  ],
  [
    [1, 2, 3, 3],
    ['open', 'open', 'open', HELD],
  ],
];

export function limits(scenario: Scenario) {
  for (const [maxima, statuses] of UNEQUAL_LIMITS) {
    scenario(
      `actions on one queue with limits of ${maxima.join('/')} each keep their own`,
      async ({ deploy, main, unserved }) => {
        const actions = maxima.map((max, index) => unserved(`a${index}`, { concurrency: { max } }));
        const app = await deploy({ [main]: steps(actions) });
        await app.expectTasks(await app.start(main), statuses);
      },
    );
  }

  scenario(
    'a limit holds across pipelines, and a freed place goes to the oldest',
    async ({ deploy, main, unserved }) => {
      const app = await deploy({ [main]: steps(unserved('a', { concurrency: { max: 2 } })) });
      const ids = [await app.start(main), await app.start(main), await app.start(main), await app.start(main)];
      await app.expectTasks(ids, ['open', 'open', HELD, HELD]);
      await app.complete(ids[1], 'a');
      await app.expectTasks(ids, ['open', 'done', 'open', HELD]);
      await app.cancel(ids[0]);
      await app.expectTasks(ids, ['abandoned', 'done', 'open', 'open']);
    },
  );

  scenario('each key has a limit of its own', async ({ deploy, main, unserved }) => {
    const app = await deploy({ [main]: steps(unserved('a', { concurrency: { key: '${params.shop}', max: 1 } })) });
    const ids = [];
    for (const shop of ['x', 'x', 'y', 'y']) ids.push(await app.start(main, { shop }));
    await app.expectTasks(ids, ['open', HELD, 'open', HELD]);
    await app.complete(ids[2], 'a');
    await app.expectTasks(ids, ['open', HELD, 'done', 'open']);
  });

  scenario("a held task's timeout has not begun", async ({ deploy, main, unserved }) => {
    const action = unserved('a', { concurrency: { max: 1 }, timeout: '1h', retry: { maxAttempts: 1 } });
    const app = await deploy({ [main]: steps(action) });
    const ids = [await app.start(main), await app.start(main)];
    await app.expectTasks(ids, ['open', HELD]);
    await app.advance('1h');
    await app.expectTasks(ids, ['dead', 'open']);
    await app.advance('59m');
    await app.expectTasks(ids, ['dead', 'open']);
  });

  scenario('a rate releases its `max` in each span, however soon they finish', async ({ deploy, main, work }) => {
    const action = work('a', { forEach: '${[1, 2, 3, 4, 5]}', rate: { max: 2, per: '1h' } });
    const app = await deploy({ [main]: steps(action) }, { a: (n) => n });
    const id = await app.start(main);
    const held = 'held by rate';
    await app.expectTasks(id, ['done', 'done', held, held, held]);
    await app.advance('59m');
    await app.expectTasks(id, ['done', 'done', held, held, held]);
    await app.advance('2m');
    await app.expectTasks(id, ['done', 'done', 'done', 'done', held]);
    await app.advance('61m');
    await app.expectPipeline(id, { phase: 'completed', results: { a: [1, 2, 3, 4, 5] } });
  });

  scenario('each key has a rate of its own', async ({ deploy, main, work }) => {
    const action = work('a', { forEach: '${["x", "x", "y"]}', rate: { key: '${item}', max: 1, per: '1h' } });
    const app = await deploy({ [main]: steps(action) }, { a: () => null });
    await app.expectTasks(await app.start(main), ['done', 'held by rate', 'done']);
  });
}
