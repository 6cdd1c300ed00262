import { setTimeout as delay } from 'node:timers/promises';
import type { ConfirmChannel } from 'amqplib';
import { eventually, onReal, openChannel, unique } from '../support/index.ts';
import { gate, scene } from './consumer-support.ts';

const many = (count: number, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));

onReal('tasks that come again', (setup) => {
  let s: ReturnType<typeof scene>;
  let channel: ConfirmChannel;
  beforeEach(async () => {
    s = scene(setup.service);
    channel = await openChannel(setup.service.env.AMQP_URL);
  });

  /** Starts pipelines, and takes their messages without acknowledging them. */
  async function take(count: number, action = {}, queueArguments = {}) {
    await channel.assertQueue(s.queue, { arguments: queueArguments });
    await s.oneStep(action);
    await many(count, (n) => s.start({ n }));
    const messages = await many(count, () => eventually(() => channel.get(s.queue)));
    return messages.map(({ content }) => JSON.parse(content));
  }
  /** What a consumer says of a run. One that says no more has crashed. */
  const announce = ({ taskId }, state, id = unique('run')) => s.client.heartbeatTask({ taskId, run: { id, state } });
  const ended = (tasks) => Promise.all(tasks.map(({ pipelineId }) => s.ended({ id: pipelineId })));
  const phasesOf = async (tasks) => [...new Set((await ended(tasks)).map(({ phase }) => phase))];

  test.each([0, 1])('all run at once after %i announced crashes, so they may wait for each other', async (crashes) => {
    const tasks = await take(crashes ? 20 : 200);
    if (crashes) await Promise.all(tasks.map((task) => announce(task, 'shared')));
    await channel.close();
    const all = gate();
    let started = 0;
    await s.consume({ work: () => (++started === tasks.length ? all.open() : all.opened) });
    expect(await phasesOf(tasks)).toEqual(['completed']);
  });

  test('crashes beside other tasks never count, and one that crashed alone runs first and alone', async () => {
    const tasks = await take(3);
    for (const state of ['shared', 'newest', 'newest', 'newest', 'shared']) await announce(tasks[0], state);
    await announce(tasks[2], 'alone');
    await channel.close();
    const seen = [];
    await s.consume({
      work: async (_, { taskId }) => void seen.push([taskId, (await s.client.getTask(taskId)).unfinishedRuns.at(-1)]),
    });
    expect(await phasesOf(tasks)).toEqual(['completed']);
    expect(seen).toEqual([2, 0, 1].map((index) => [tasks[index].taskId, index === 1 ? 'shared' : 'alone']));
  });

  test('a run that is heard of again has lost only its connection', async () => {
    const [task] = await take(1);
    for (const id of ['a', 'b', 'c']) await announce(task, 'alone', id);
    for (const id of ['a', 'b']) await announce(task, 'alone', id);
    expect(await announce(task, 'waiting')).toMatchObject({ status: 'open', unfinishedRuns: ['alone'] });
  });

  test.each([
    [{}, 'failed'],
    [{ on: ['CONSUMER_CRASHED'], exhausted: 'stuck' }, 'stuck'],
    [{ on: ['OTHER'], exhausted: 'stuck' }, 'failed'],
  ])('with retry %j, three crashes leave the pipeline %s, and a retry counts afresh', async (retry, phase) => {
    const [task] = await take(1, { retry });
    await many(3, () => announce(task, 'alone'));
    await channel.close();
    await s.consume({ work: (_, { attempt }) => attempt });
    expect(await ended([task])).toMatchObject([{ phase, error: { code: 'CONSUMER_CRASHED' } }]);
    await s.client.retryPipeline(task.pipelineId);
    expect(await ended([task])).toMatchObject([{ phase: 'completed', output: 2 }]);
  });

  test('no task is claimed just as a redelivered one may crash again', async () => {
    await take(1);
    await channel.close();
    await s.oneStep({ idempotent: false, timeout: '1h' });
    const payout = await s.start({ n: 'payout' });
    const order = [];
    await s.consume({
      async work(params) {
        if (params.n === 0) await delay(100);
        order.push(params.n);
      },
    });
    await s.ended(payout);
    await eventually(() => expect(order).toEqual([0, 'payout']));
  });

  test('one that a crashed consumer had claimed does not run again', async () => {
    const [claimed, unclaimed] = await take(2, { idempotent: false, timeout: '1h' });
    await s.client.claimTask({ taskId: claimed.taskId, claimId: 'crashed' });
    await channel.close();
    const ran = [];
    const consumer = await s.consume({ work: (_, { taskId }) => ran.push(taskId) });
    expect(await phasesOf([unclaimed])).toEqual(['completed']);
    await eventually(() => consumer.health().inHand === 0);
    expect(ran).toEqual([unclaimed.taskId]);
  });

  test("one that nears a quorum queue's delivery limit gets a new message, and spends no attempt", async () => {
    const [task] = await take(1, { retry: { maxAttempts: 2, delay: '1ms' } }, { 'x-queue-type': 'quorum' });
    for (let returns = 1; returns < 10; returns++) {
      channel.nackAll();
      await eventually(() => channel.get(s.queue));
    }
    await channel.close();
    await s.consume({ work: (_, { attempt }) => (attempt === 3 ? attempt : Promise.reject(new Error('No'))) });
    expect(await ended([task])).toMatchObject([{ phase: 'completed', output: 3 }]);
  });

  test('a resent one runs only if it is still wanted', async () => {
    const [done, wanted] = await take(2);
    await s.client.completeTask({ taskId: done.taskId });
    for (const task of [done, wanted])
      channel.sendToQueue(s.queue, Buffer.from(JSON.stringify(task)), { headers: { 'x-shiftline-resent': true } });
    const ran = [];
    await s.consume({ work: (_, { taskId }) => ran.push(taskId) }, { concurrency: 1 });
    expect(await phasesOf([wanted])).toEqual(['completed']);
    expect(ran).toEqual([wanted.taskId]);
  });
});
