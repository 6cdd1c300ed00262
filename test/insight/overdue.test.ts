import { eventually, onBothSetups, openChannel, unique } from '../support/index.ts';
import { awaiting, using } from './given.ts';

onBothSetups(
  'overdue tasks',
  (setup) => {
    const { register, init, start, why, reasons, ids, tasksOf, shift } = using(setup);
    const listed = (plan: string) => ids(`/pipeline?overdue=true&planId=${plan}`);
    const counted = async (queueName: string) =>
      (await setup.api.read('/overview')).queues.find(({ name }) => name === queueName).overdue;

    /** Starts a pipeline whose task a consumer takes, and never reports. */
    async function silent(action = {}, plan = awaiting) {
      const queueName = unique('silent');
      const { received } = await setup.work(queueName);
      const registered = await register(plan({ queueName, addressName: 'work', ...action }));
      const pipeline = await init(registered);
      await eventually(() => received.length === 1);
      return { pipeline, planId: registered.id, queueName, task: received[0].task };
    }
    async function becomeOverdue({ pipeline }) {
      await setup.service.hurry(async () => (await why(pipeline)).reasons[0].code === 'OVERDUE', '1m');
    }

    test('show in why, the list, the overview and a metric, until a heartbeat or a report', async () => {
      const one = await silent();
      const { taskId } = one.task;
      await setup.service.advance('14m');
      expect(await listed(one.planId)).toEqual([]);
      await becomeOverdue(one);
      expect((await why(one.pipeline)).summary).toMatch(/no report or heartbeat for \d+ min/);
      expect(await listed(one.planId)).toEqual([one.pipeline.id]);
      expect(await counted(one.queueName)).toBe(1);
      expect((await setup.api.read('/overview')).attention.overdue).toBe(1);
      expect(await (await fetch(`${setup.service.url}/metrics`)).text()).toContain(
        `shiftline_tasks_overdue{queue="${one.queueName}"} 1`,
      );

      await setup.api.send('/task/heartbeat', { taskId, attempt: 1 });
      await reasons(one.pipeline, 'AWAITING_CONSUMER');
      expect(await listed(one.planId)).toEqual([]);
      await becomeOverdue(one);
      await setup.api.send('/task/complete', { taskId });
      expect([await listed(one.planId), await counted(one.queueName)]).toEqual([[], 0]);
    });

    test('a next attempt starts afresh', async () => {
      const one = await silent({ retry: { delay: '1ms' } });
      await becomeOverdue(one);
      await setup.api.send('/task/fail', { taskId: one.task.taskId, attempt: 1, error: { message: 'Hung' } });
      await reasons(one.pipeline, 'AWAITING_CONSUMER');
      expect(await listed(one.planId)).toEqual([]);
      await becomeOverdue(one);
    });

    test('are not those that wait their turn, are detached, or whose pipeline has moved on', async () => {
      const byShift = (...itemActions) => ({
        items: [
          { fromState: 'INIT', stateName: 'A', on: 'done', itemActions },
          { fromState: 'A', stateName: 'B' },
          { fromState: 'B', stateName: 'END' },
        ],
      });
      const queued = await start(awaiting({ queueName: unique('unserved'), addressName: 'work' }));
      const detached = await silent({ detached: true }, byShift);
      const passed = await silent({}, byShift);
      await becomeOverdue(passed);
      await shift(passed.pipeline, 'B');
      await becomeOverdue(await silent());

      await reasons(queued, 'NO_CONSUMERS');
      expect([await listed(detached.planId), await listed(passed.planId)]).toEqual([[], []]);
      expect([await counted(detached.queueName), await counted(passed.queueName)]).toEqual([0, 0]);
    });

    test('a claimed one says that it may have run, and a bulk job can pick it', async () => {
      const one = await silent({ idempotent: false, timeout: '1d' });
      await setup.api.send('/task/claim', { taskId: one.task.taskId, attempt: 1, claimId: 'mine' });
      await becomeOverdue(one);
      expect((await why(one.pipeline)).summary).toContain('may have run');
      const job = await setup.api.send('/pipeline/bulk', {
        op: 'pause',
        filter: { planId: one.planId, overdue: true },
      });
      expect(job.matched).toBe(1);
    });

    if (!setup.hasBroker) return;

    test('one that later tasks have passed is overdue, and those behind it are not', async () => {
      const queueName = unique('deep');
      const channel = await openChannel(setup.service.env.AMQP_URL);
      await channel.assertQueue(queueName, { durable: true, arguments: { 'x-max-length': 2 } });
      const plan = await register(awaiting({ queueName, addressName: 'work' }));
      const pipelines = [];
      for (let count = 0; count < 3; count++) {
        pipelines.push(await init(plan));
        await setup.service.advance('10ms');
      }
      const [dropped, served, waiting] = pipelines;
      const [{ id: taskId }] = await tasksOf(served);
      await setup.api.send('/task/complete', { taskId });
      await becomeOverdue({ pipeline: dropped });
      await reasons(waiting, 'NO_CONSUMERS');
      expect(await listed(plan.id)).toEqual([dropped.id]);
    });
  },
  {},
  { clock: true },
);
