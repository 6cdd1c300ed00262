import { eventually, unique } from '../support/index.ts';
import { awaiting, pagesOf, using } from './given.ts';

export function whyTests(setup) {
  const { start, why, reasons, tasksOf, fail, shift } = using(setup);
  const verify = (more = {}) => ({ queueName: unique('partners'), addressName: 'verify', ...more });

  test('a person, a signal and timers, with the allowed shifts and their schemas', async () => {
    const form = { type: 'object', required: ['note'] };
    const items = [
      { fromState: 'INIT', stateName: 'OK', form, requires: 'orders:approve' },
      { fromState: 'INIT', stateName: 'PAID', on: { signal: 'paid', key: '${params.key}' } },
      { fromState: 'INIT', stateName: 'EXPIRED', on: { after: '5d' } },
    ];
    const pipeline = await start({ items, deadline: '10d' }, { params: { key: 'k7' } });
    const answer = await reasons(pipeline, 'AWAITING_SHIFT', 'AWAITING_SIGNAL', 'AWAITING_TIMER', 'AWAITING_TIMER');
    expect(answer.summary).toMatch(
      /^Waiting .+ in `INIT` for a person with the permission `orders:approve` to shift it to `OK`\.$/,
    );
    expect(answer.reasons[1].message).toContain('for the signal `paid` with the key `k7`.');
    expect(answer.reasons[2].message).toMatch(/^A timer moves it from `INIT` to `EXPIRED` in [45] d\.$/);
    expect(answer.shifts).toEqual([
      { toState: 'OK', form, params: null, when: null, requires: 'orders:approve', isPermitted: true },
    ]);

    await shift(pipeline, 'OK', { result: { note: 1 } });
    expect(await why(pipeline)).toMatchObject({
      summary: expect.stringMatching(/^Completed in `OK`/),
      reasons: [],
      shifts: [],
    });
  });

  test('a task with no consumers, and then with one', async () => {
    const action = verify();
    const pipeline = await start(awaiting(action));
    const said = setup.hasBroker ? 'which has 1 message and no consumers.' : 'which no consumer has polled lately.';
    await eventually(async () => expect((await why(pipeline)).summary).toContain(`\`${action.queueName}\`, ${said}`));
    await reasons(pipeline, 'NO_CONSUMERS');
    await setup.work(action.queueName);
    await reasons(pipeline, 'AWAITING_CONSUMER');
    await eventually(async () => expect((await why(pipeline)).summary).toMatch(/consumer has (taken )?it/));
  });

  test('a retry names the error, and hides a sensitive value in it', async () => {
    const action = verify({ retry: { delay: '1h', maxDelay: '1h' }, input: '${params.token}' });
    const pipeline = await start({ ...awaiting(action), sensitive: ['token'] }, { params: { token: 'tok-12345678' } });
    await fail((await tasksOf(pipeline))[0], 'Refused tok-12345678');
    const { summary } = await reasons(pipeline, 'RETRY_SCHEDULED');
    expect(summary).toMatch(/^Attempt 2 of 10 of `verify` goes out in .+ failed with: Refused \[redacted\]\.$/);
    expect((await setup.api.get(`/pipeline/${pipeline.id}/timeline`)).text).not.toContain('tok-12345678');
  });

  test('a dead task, which the list of dead tasks has too', async () => {
    const action = verify();
    const items = [
      { fromState: 'INIT', stateName: 'WORK', on: 'done', itemActions: [action] },
      { fromState: 'WORK', stateName: 'END' },
    ];
    const pipeline = await start({ items });
    const [task] = await tasksOf(pipeline);
    await fail(task, 'No such partner', { retryable: false });
    const answer = await reasons(pipeline, 'TASK_DEAD', 'AWAITING_SHIFT');
    expect(answer.summary).toMatch(/^Stuck in `WORK`\. `verify` is dead after 1 attempt: No such partner\. /);
    expect(answer.reasons[0].taskId).toBe(task.id);
    expect(await setup.api.list(`/task?status=dead&queueName=${action.queueName}`)).toMatchObject([{ id: task.id }]);
    expect((await setup.api.read('/overview')).attention.deadTasks).toBeGreaterThan(0);
  });

  test('no way out', async () => {
    const pipeline = await start(
      { items: [{ fromState: 'INIT', stateName: 'END', on: 'done', when: 'params.n > 1' }] },
      { params: { n: 0 } },
    );
    expect((await reasons(pipeline, 'STUCK')).summary).toContain('None of these guards holds');
  });

  test('a fan-out is a few reasons, with counts', async () => {
    const action = verify({ forEach: '${params.list}', maxParallel: 5, concurrency: { max: 2 } });
    const pipeline = await start(awaiting(action), { params: { list: Array(1200).fill(0) } });
    await eventually(async () => expect((await why(pipeline)).reasons.map(({ count }) => count)).toEqual([2, 3, 1195]));
    const answer = await reasons(pipeline, 'NO_CONSUMERS', 'HELD_BY_LIMIT', 'HELD_BY_LIMIT');
    expect(answer.reasons[1].message).toContain('3 `verify` tasks are held back by a limit of 2 at a time');
    expect(answer.reasons[2].message).toContain('1,195 `verify` tasks are held back by `maxParallel`');
  });

  test('a child, while a detached task holds nothing up', async () => {
    const child = { name: 'check', planDefinition: { items: [{ fromState: 'INIT', stateName: 'END' }] } };
    const pipeline = await start(awaiting(child, verify({ detached: true })));
    const answer = await reasons(pipeline, 'AWAITING_CHILD', 'NO_CONSUMERS');
    expect(answer.reasons[1].message).toContain('This does not hold the pipeline up.');
    await eventually(async () =>
      expect(await setup.api.list(`/pipeline?parentId=${pipeline.id}`)).toMatchObject([
        { id: answer.reasons[0].childId },
      ]),
    );
  });

  test('a child that needs a person, also once the parent has cancelled it', async () => {
    const step = verify({
      retry: { maxAttempts: 1, exhausted: 'stuck' },
      compensate: verify({ addressName: 'release' }),
    });
    const pipeline = await start(awaiting({ name: 'check', planDefinition: awaiting(step) }));
    const child = await eventually(async () => (await setup.api.list(`/pipeline?parentId=${pipeline.id}`))[0] ?? false);
    const stuck = `\`${child.id}\` is stuck, and needs a person.`;
    await fail((await tasksOf(child))[0], 'No answer', { error: { message: 'No answer', category: 'indeterminate' } });
    expect((await why(pipeline)).summary).toContain(stuck);

    await setup.api.send(`/pipeline/${pipeline.id}/cancel`, {});
    await eventually(async () => expect((await why(pipeline)).summary).toContain('is undoing its work'));
    await fail((await tasksOf(child))[1], 'No refund', { retryable: false });
    expect((await why(pipeline)).summary).toContain(stuck);
  });

  test('compensation', async () => {
    const pipeline = await start(
      awaiting(
        verify({ compensate: { queueName: unique('undo'), addressName: 'release' } }),
        verify({ name: 'other' }),
      ),
    );
    await setup.api.send('/task/complete', { taskId: (await tasksOf(pipeline))[0].id });
    await setup.api.send(`/pipeline/${pipeline.id}/cancel`, { reason: 'Changed their mind' });
    const { summary } = await reasons(pipeline, 'NO_CONSUMERS', 'COMPENSATING');
    expect(summary).toMatch(
      /^Undoing its work, as it was cancelled: Changed their mind\. Waiting .+ for the undo `release`/,
    );
  });

  test('a pause', async () => {
    const pipeline = await start({ items: [{ fromState: 'INIT', stateName: 'END' }] });
    await setup.api.send(`/pipeline/${pipeline.id}/pause`, {});
    expect(await reasons(pipeline, 'PAUSED', 'AWAITING_SHIFT')).toMatchObject({ shifts: [] });
  });

  test('the timeline has everything in order, whatever the size of its pages', async () => {
    const action = verify({ retry: { delay: '20ms' } });
    const pipeline = await start({
      items: [
        { fromState: 'INIT', stateName: 'WORK', on: 'done', itemActions: [action] },
        { fromState: 'WORK', stateName: 'WAIT', on: 'done' },
        { fromState: 'WAIT', on: { after: '1ms' }, set: { reminded: true } },
        { fromState: 'WAIT', stateName: 'PAID', on: { signal: 'paid' } },
        { fromState: 'PAID', stateName: 'END' },
      ],
    });
    const path = `/pipeline/${pipeline.id}`;
    const [task] = await tasksOf(pipeline);
    await fail(task, 'Busy');
    await eventually(async () => (await tasksOf(pipeline))[0].attempt === 2);
    await setup.api.send('/task/complete', { taskId: task.id, result: 'fine' });
    await eventually(async () => (await setup.api.read(path)).params.reminded === true);
    await setup.api.send('/pipeline/signal', { pipelineId: pipeline.id, name: 'paid', payload: 5 });
    await setup.api.send(`${path}/cancel`, { reason: 'Refunded' });

    const items = await setup.api.list(`${path}/timeline`);
    expect(items).toMatchObject([
      { kind: 'init', at: pipeline.createdAt },
      { kind: 'transaction', toState: 'WORK' },
      { kind: 'attempt', attempt: 1, outcome: 'failed', error: { message: 'Busy' }, queueName: action.queueName },
      { kind: 'attempt', attempt: 2, outcome: 'done', result: 'fine', error: null },
      { kind: 'transaction', toState: 'WAIT' },
      { kind: 'reminder' },
      { kind: 'signal', detail: { name: 'paid', payload: 5 } },
      { kind: 'transaction', toState: 'PAID', cause: 'signal' },
      { kind: 'cancel', detail: { reason: 'Refunded' } },
    ]);
    expect(Date.parse(items[3].startedAt) - Date.parse(items[2].endedAt)).toBeGreaterThanOrEqual(15);
    expect(items[3].durationMs).toBe(Date.parse(items[3].endedAt) - Date.parse(items[3].startedAt));
    for (const limit of [1, 4]) expect(await pagesOf(setup.api, `${path}/timeline?limit=${limit}`)).toEqual(items);
  });
}
