import { steps } from '../../engine/given.ts';
import { failing, type Scenario } from '../stage.ts';

const busyUntil =
  (last: number) =>
  (_input, { attempt }) =>
    attempt < last ? failing('BUSY', true)() : 'at last';

export function failures(scenario: Scenario) {
  scenario('retries wait for a delay that doubles, plus at most a quarter', async ({ deploy, main, work }) => {
    const app = await deploy(
      { [main]: steps(work('a', { retry: { delay: '1h', maxDelay: '1d' } })) },
      { a: busyUntil(3) },
    );
    const id = await app.start(main);
    const heldAfter = (attempt) => app.expectTask(id, { heldBy: 'retry', attempt, error: { code: 'BUSY' } });
    await heldAfter(1);
    await app.advance('59m');
    await heldAfter(1);
    await app.advance('17m');
    await heldAfter(2);
    // In the kit, the second attempt failed up to 16 minutes ago.
    await app.advance('103m');
    await heldAfter(2);
    await app.advance('48m');
    await app.expectPipeline(id, { phase: 'completed', results: { a: 'at last' } });
    expect(app.calls.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
  });

  scenario(
    "a task that runs out of attempts fails its pipeline, until an operator's retry",
    async ({ deploy, main, work }) => {
      const app = await deploy(
        { [main]: steps(work('a', { retry: { maxAttempts: 2, delay: '1m' } })) },
        { a: busyUntil(3) },
      );
      const id = await app.start(main);
      await app.expectTask(id, { heldBy: 'retry', attempt: 1 });
      await app.advance('2m');
      await app.expectPipeline(id, { phase: 'failed', error: { code: 'BUSY', message: 'It broke' } });
      await app.expectTask(id, { status: 'dead', attempt: 2 });
      await app.retry(id);
      await app.expectPipeline(id, { phase: 'completed', error: null, results: { a: 'at last' } });
      expect(app.calls.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
    },
  );

  scenario('with `"exhausted": "stuck"` it waits for an operator to retry the task', async ({ deploy, main, work }) => {
    const retry = { maxAttempts: 1, exhausted: 'stuck' };
    const app = await deploy({ [main]: steps(work('a', { retry })) }, { a: busyUntil(2) });
    const id = await app.start(main);
    await app.expectPipeline(id, { phase: 'stuck', error: { code: 'BUSY' } });
    await app.retry(id, 'a');
    await app.expectPipeline(id, { phase: 'completed', results: { a: 'at last' } });
    await app.expectTask(id, { status: 'done', attempt: 2 });
  });

  scenario('a timeout fails the attempt, and the last one kills the task', async ({ deploy, main, unserved }) => {
    const app = await deploy({
      [main]: steps(unserved('a', { timeout: '1h', retry: { maxAttempts: 2, delay: '4m' } })),
    });
    const id = await app.start(main);
    await app.advance('59m');
    await app.expectTask(id, { status: 'open', attempt: 1, error: null });
    await app.advance('1m');
    await app.expectTask(id, { heldBy: 'retry', attempt: 1, error: { code: 'TIMEOUT' } });
    await app.advance('6m');
    await app.expectTask(id, { status: 'open', attempt: 2 });
    await app.advance('1h');
    await app.expectPipeline(id, {
      phase: 'failed',
      error: { code: 'TIMEOUT', message: 'Attempt 2 of "a" was not reported in time.' },
    });
  });

  scenario('a deadline fails the pipeline, and undoes its work', async ({ deploy, main, work, unserved }) => {
    const plan = { ...steps(work('a', { compensate: work('un-a') }), unserved('never')), deadline: '1d' };
    const app = await deploy({ [main]: plan }, { a: () => null, 'un-a': () => null });
    const id = await app.start(main);
    await app.expectTasks(id, ['done', 'open']);
    await app.advance('23h59m');
    await app.expectPipeline(id, { phase: 'running' });
    await app.advance('1m');
    await app.expectPipeline(id, {
      phase: 'failed',
      error: { code: 'DEADLINE', message: 'The pipeline did not end before its deadline.' },
    });
    await app.expectTasks(id, ['done', 'abandoned', 'done']);
    expect(app.addresses()).toEqual(['a', 'un-a']);
  });

  scenario(
    'work is undone newest first and one at a time, and then `onFailure` is sent',
    async ({ deploy, main, work, unserved }) => {
      const plan = {
        ...steps(
          work('a', { input: 'for a', compensate: work('un-a') }),
          work('b', { compensate: unserved('un-b') }),
          work('c', { compensate: work('un-c') }),
        ),
        onFailure: [work('alert', { input: '${error.code}' })],
      };
      const done = () => null;
      const app = await deploy(
        { [main]: plan },
        { a: () => 'A-1', b: done, c: failing('DECLINED'), 'un-a': done, 'un-c': done, alert: done },
      );
      const id = await app.start(main);
      await app.expectPipeline(id, { phase: 'compensating' });
      expect(app.addresses()).toEqual(['a', 'b', 'c']);

      await app.complete(id, 'un-b');
      await app.settled(() => expect(app.addresses()).toEqual(['a', 'b', 'c', 'un-a', 'alert']));
      const [{ id: taskId }] = await app.tasks(id);
      expect([app.calls[3].undo, app.calls[4].input]).toEqual([{ taskId, input: 'for a', result: 'A-1' }, 'DECLINED']);
      await app.expectPipeline(id, { phase: 'failed', error: { code: 'DECLINED' } });
    },
  );
}
