import { eventually, unique } from '../support/index.ts';
import { awaiting, manual, using } from './given.ts';

export function purgeTests(setup) {
  const { register, init, start, shift, ids, tasksOf, fail } = using(setup);
  const purge = (pipeline) => setup.api.post(`/pipeline/${pipeline.id}/purge`, {});
  const isGone = async (pipeline) => (await setup.api.get(`/pipeline/${pipeline.id}`)).http === 404;
  const refusal = (words: string) => ({ status: 'WRONG_PHASE', error: { message: expect.stringContaining(words) } });

  test('a purge frees the correlation id, and leaves a live pipeline alone', async () => {
    const plan = await register({ ...manual, searchable: ['ref'] });
    const body = { correlationId: 'one', params: { ref: 1 } };
    const pipeline = await init(plan, body);
    expect(await purge(pipeline)).toMatchObject(refusal('it is running'));
    await shift(pipeline, 'END');
    const withKey = () =>
      setup.api.send(`/pipeline/${pipeline.id}/purge`, {}, { headers: { 'idempotency-key': plan.id } });
    expect([await withKey(), await withKey()]).toEqual(Array(2).fill({ id: pipeline.id, purged: true }));
    expect((await purge(pipeline)).http).toBe(404);
    expect((await setup.api.read(`/plan/${plan.id}/stats`)).pipelines).toBe(0);

    const again = await init(plan, body);
    expect(again.id).not.toBe(pipeline.id);
    expect(await ids(`/pipeline?planName=${plan.name}&param.ref=1`)).toEqual([again.id]);
  });

  test('a bulk job purges what a search finds', async () => {
    const plan = await register({ ...manual, searchable: ['customer'] });
    const startFor = (customer: number) => init(plan, { toState: 'END', params: { customer } });
    const [, other] = [await startFor(1), await startFor(2)];
    await setup.api.send('/pipeline/bulk', { op: 'purge', filter: { planId: plan.id, param: { customer: 1 } } });
    await eventually(async () => expect(await ids(`/pipeline?planId=${plan.id}`)).toEqual([other.id]));
  });

  test('retention takes the ended, but waits for a live ancestor and for a message still to go out', async () => {
    const brief = await register({ ...manual, retention: '1ms' });
    const middle = await register({ ...awaiting({ plan: brief.name }), retention: '1ms' });
    const top = await start({
      items: [
        { fromState: 'INIT', stateName: 'A', on: 'done', itemActions: [{ plan: middle.name }] },
        { fromState: 'A', stateName: 'B', on: 'done' },
        { fromState: 'B', stateName: 'END' },
      ],
    });
    const grandchild = await eventually(async () => (await setup.api.list(`/pipeline?planId=${brief.id}`))[0] ?? false);
    await shift(grandchild, 'END');
    await eventually(async () => (await setup.api.read(`/pipeline/${top.id}`)).currentStatus === 'B');

    const last = { queueName: unique('last'), addressName: 'tell', timeout: '1h', retry: { delay: '1h' } };
    const sender = await start({
      items: [{ fromState: 'INIT', stateName: 'END', on: 'done', itemActions: [last] }],
      retention: '1ms',
    });
    const [task] = await tasksOf(sender);
    await fail(task, 'Busy');

    const [live, ended] = [await init(brief), await init(brief, { toState: 'END' })];
    await eventually(() => isGone(ended));
    expect(await purge(grandchild)).toMatchObject(refusal(top.id));
    expect(await purge(sender)).toMatchObject(refusal('has still to go out'));

    await shift(top, 'END');
    await setup.api.send('/task/complete', { taskId: task.id });
    await eventually(async () => (await isGone(grandchild)) && (await isGone(sender)));
    expect([await isGone(live), await isGone(top)]).toEqual([false, false]);
    expect((await setup.api.get(`/task/${task.id}`)).http).toBe(404);
  });
}
