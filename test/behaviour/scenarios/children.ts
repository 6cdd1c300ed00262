import { steps } from '../../engine/given.ts';
import { failing, type Scenario } from '../stage.ts';

export function children(scenario: Scenario) {
  scenario("a child's output is its task's result", async ({ deploy, main, other, work }) => {
    const app = await deploy(
      {
        [other]: { ...steps(work('double', { input: '${params.n}' })), output: '${results.double}' },
        [main]: { ...steps({ name: 'child', plan: other, input: { n: 21 } }), output: '${results.child}' },
      },
      { double: (n) => n * 2 },
    );
    const id = await app.start(main);
    await app.expectPipeline(id, { phase: 'completed', output: 42 });
    await app.expectPipelines(other, [{ phase: 'completed', parentId: id, params: { n: 21 }, output: 42 }]);
  });

  scenario(
    "a child's failure fails its parent, whose retry resumes the same child",
    async ({ deploy, main, other, work }) => {
      const app = await deploy(
        { [other]: steps(work('a')), [main]: steps({ plan: other }) },
        { a: (_input, { attempt }) => (attempt === 1 ? failing('BROKEN')() : 'mended') },
      );
      const id = await app.start(main);
      const failed = { phase: 'failed', error: { code: 'BROKEN', message: 'It broke' } };
      await app.expectPipeline(id, failed);
      await app.expectPipelines(other, [failed]);
      await app.retry(id);
      await app.expectPipeline(id, { phase: 'completed', error: null });
      await app.expectPipelines(other, [{ phase: 'completed', results: { a: 'mended' } }]);
    },
  );

  scenario('a child of an unknown plan fails its parent', async ({ deploy, main, other }) => {
    const app = await deploy({ [main]: steps({ plan: other }) });
    await app.expectPipeline(await app.start(main), {
      phase: 'failed',
      error: { code: 'NOT_FOUND', message: `There is no plan named "${other}". Register it with POST /plan/register.` },
    });
    await app.expectPipelines(other, []);
  });

  scenario('a child with invalid params fails its parent, and never starts', async ({ deploy, main, other }) => {
    const app = await deploy({
      [other]: { ...steps(), params: { type: 'object', properties: { n: { type: 'integer' } } } },
      [main]: steps({ plan: other, input: '${params}' }),
    });
    const error = { code: 'INVALID_PARAMS', message: 'params.n must be of type integer.' };
    await app.expectPipeline(await app.start(main, { n: 'one' }), { phase: 'failed', error });
    await app.expectPipelines(other, []);
  });

  scenario(
    'a cancel reaches children and grandchildren, whose work is undone first',
    async ({ deploy, main, other, work, unserved }) => {
      const undoable = (address) => work(address, { compensate: work(`un-${address}`) });
      const grandchild = { name: 'grandchild', plan: steps(undoable('c'), unserved('never')) };
      const done = () => null;
      const app = await deploy(
        { [other]: steps(undoable('b'), grandchild), [main]: steps(undoable('a'), { plan: other }) },
        { a: done, b: done, c: done, 'un-a': done, 'un-b': done, 'un-c': done },
      );
      const id = await app.start(main);
      await app.settled(() => expect(app.addresses()).toEqual(['a', 'b', 'c']));
      const [child] = await app.pipelines(other);
      const { childId: grandchildId } = (await app.tasks(child.id))[1];
      await app.expectTasks(grandchildId, ['done', 'open']);

      await app.cancel(id);
      for (const each of [id, child.id, grandchildId])
        await app.expectPipeline(each, { phase: 'cancelled', error: { code: 'CANCELLED' } });
      expect(app.addresses()).toEqual(['a', 'b', 'c', 'un-c', 'un-b', 'un-a']);
    },
  );

  scenario("a child's timeout cancels it", async ({ deploy, main, other, unserved }) => {
    const app = await deploy({ [other]: steps(unserved('never')), [main]: steps({ plan: other, timeout: '1h' }) });
    const id = await app.start(main);
    await app.expectPipelines(other, [{ phase: 'running' }]);
    await app.advance('1h');
    await app.expectPipeline(id, { phase: 'failed', error: { code: 'TIMEOUT' } });
    await app.expectPipelines(other, [{ phase: 'cancelled' }]);
  });

  scenario("a fan-out of children gathers results in the list's order", async ({ deploy, main, other, unserved }) => {
    const app = await deploy({
      [other]: { ...steps(unserved('a')), output: '${results.a}' },
      [main]: steps({ name: 'all', plan: other, forEach: '${params.list}', input: { n: '${item}' } }),
    });
    const id = await app.start(main, { list: [1, 2, 3] });
    await app.expectPipelines(other, Array(3).fill({ phase: 'running' }));
    for (const { childId } of (await app.tasks(id)).reverse())
      await app.complete(childId, 'a', (await app.pipeline(childId)).params.n * 10);
    await app.expectPipeline(id, { phase: 'completed', results: { all: [10, 20, 30] } });
    await app.expectPipeline(await app.start(main, { list: [] }), { phase: 'completed', results: { all: [] } });
  });

  scenario('a fan-out keeps to `maxParallel`', async ({ deploy, main, unserved }) => {
    const app = await deploy({ [main]: steps(unserved('a', { forEach: '${[1, 2, 3, 4]}', maxParallel: 2 })) });
    const id = await app.start(main);
    const held = 'held by maxParallel';
    await app.expectTasks(id, ['open', 'open', held, held]);
    await app.complete(id, 'a', 'w');
    await app.expectTasks(id, ['done', 'open', 'open', held]);
    for (const result of ['x', 'y', 'z']) await app.complete(id, 'a', result);
    await app.expectPipeline(id, { phase: 'completed', results: { a: ['w', 'x', 'y', 'z'] } });
  });
}
