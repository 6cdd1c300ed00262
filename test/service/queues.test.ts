import { LEASE_MS } from '../../src/store/outboxes/tasks.ts';
import { consume, eventually, onReal, openChannel, query, unique } from '../support/index.ts';
import { loopItems, nthTask, pipelineWithTask, register, times } from './scenarios.ts';

onReal('queues', (setup) => {
  const channelOf = () => openChannel(setup.service.env.AMQP_URL);

  async function starterFor(queueName: string) {
    const planName = await register(setup.api, loopItems(queueName));
    return async () => (await setup.api.send('/pipeline/init', { planName, toState: 'A' })).id;
  }
  const arrivedAt = ({ received }) => [...new Set(received.map(({ task }) => task.pipelineId))].sort();

  test('a message is persistent, and carries its ids as properties', async () => {
    const { taskId, worker } = await pipelineWithTask(setup);
    expect(worker.received[0].properties).toMatchObject({
      deliveryMode: 2,
      messageId: `${taskId}:1`,
      type: 'a',
      contentType: 'application/json',
      replyTo: 'shiftline.replies',
      headers: { traceparent: expect.stringMatching(/^00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]$/) },
    });
  });

  test('a deleted queue is declared again, as a plain consumer would declare it', async () => {
    const queueName = unique('work');
    const start = await starterFor(queueName);
    const before = await setup.work(queueName);
    await start();
    await nthTask(before);
    await before.channel.deleteQueue(queueName);

    const started = await times(10, start);
    // A passive check, because a declaration by this test would hide a missing one by the service.
    await eventually(async () => (await (await channelOf()).checkQueue(queueName)).messageCount >= 10, {
      interval: 100,
    });
    const after = await setup.work(queueName);
    await eventually(() => expect(arrivedAt(after)).toEqual(started.sort()));
  });

  test('a full queue that rejects loses nothing, and holds up no other', async () => {
    const [full, other] = [unique('full'), unique('other')];
    const channel = await channelOf();
    await channel.assertQueue(full, { arguments: { 'x-max-length': 10, 'x-overflow': 'reject-publish' } });
    const startedAt = Date.now();
    const started = await times(20, await starterFor(full));
    await eventually(async () => (await channel.checkQueue(full)).messageCount === 10);

    const bystander = await setup.work(other);
    const passing = await times(20, await starterFor(other));
    await eventually(() => expect(arrivedAt(bystander)).toEqual(passing.sort()));

    // A rejected message is free to be sent again, where its first lease would have had seconds to run.
    const free = 'select from shiftline.tasks where queue_name = $1 and send_at < $2';
    await eventually(
      async () => (await query(setup.service.env.DATABASE_URL, free, [full, startedAt + LEASE_MS])).length === 10,
    );

    const drain = await consume(setup.service.env.AMQP_URL, full, undefined, { declare: false });
    await eventually(() => expect(arrivedAt(drain)).toEqual(started.sort()));
  });

  describe('the reply queue', () => {
    async function reply(body: object | string) {
      const channel = await channelOf();
      channel.sendToQueue('shiftline.replies', Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)));
      await channel.waitForConfirms();
    }

    test('takes all four reports, and ignores a stale one', async () => {
      const { pipelineId, taskId, worker, pipeline } = await pipelineWithTask(setup, { retry: { delay: '10ms' } });
      await reply({ op: 'heartbeat', taskId, attempt: 1 });
      await reply({ op: 'fail', taskId, attempt: 1, error: { message: 'Once more' } });
      expect(await nthTask(worker, 2)).toMatchObject({ taskId, attempt: 2 });
      await reply({ op: 'heartbeat', taskId, attempt: 1 });
      await reply({ op: 'shift', pipelineId, taskId, toState: 'B', params: { viaBroker: true } });
      await eventually(async () =>
        expect(await pipeline()).toMatchObject({ sequence: 2, params: { viaBroker: true } }),
      );

      await setup.api.send('/pipeline/shift', { pipelineId, toState: 'A' });
      await reply(`{"op":"complete","taskId":"${(await nthTask(worker, 3)).taskId}","result":3544790567247868102}`);
      await eventually(async () =>
        expect((await setup.api.get(`/pipeline/${pipelineId}`)).text).toContain('"a":3544790567247868102'),
      );
    });

    test.each([
      ['INVALID_TRANSITION', { toState: 'DONE' }],
      ['BAD_REQUEST', { tostate: 'B' }],
    ])('kills the task of a report refused as %s', async (code, fields) => {
      const { pipelineId, taskId, storedTask, pipeline } = await pipelineWithTask(setup);
      await reply({ op: 'shift', pipelineId, taskId, ...fields });
      await eventually(async () => expect(await storedTask()).toMatchObject({ status: 'dead', error: { code } }));
      expect((await pipeline()).phase).toBe('stuck');
    });

    test.each([
      ['large', `"${'x'.repeat(5_000_000)}"`],
      ['deep', '['.repeat(70) + ']'.repeat(70)],
    ])('kills the task of a report that is too %s, and parks the report', async (_, result) => {
      const { taskId, storedTask } = await pipelineWithTask(setup);
      await reply(`{"op":"complete","result":${result},"taskId":"${taskId}"}`);
      await eventually(async () =>
        expect(await storedTask()).toMatchObject({ status: 'dead', error: { code: 'TOO_LARGE' } }),
      );
      const channel = await channelOf();
      await channel.assertQueue('shiftline.parked', { durable: true });
      await eventually(async () =>
        expect(await channel.get('shiftline.parked', { noAck: true })).toMatchObject({
          properties: { headers: { reason: expect.stringMatching(/^TOO_LARGE/) } },
        }),
      );
    });

    test('parks, with a reason, what is unreadable or names no known task', async () => {
      const planName = await register(setup.api, loopItems(unique('work')));
      const { id } = await setup.api.send('/pipeline/init', { planName });
      const bodies = [
        '{"op": "complete", ',
        'null',
        JSON.stringify({ op: 'complete', taskId: `TASK-${crypto.randomUUID()}` }),
        JSON.stringify({ op: 'shift', pipelineId: id, toState: 'A' }),
        JSON.stringify({ op: 'init', planName }),
      ];
      for (const body of bodies) await reply(body);

      const channel = await channelOf();
      const parked = [];
      await channel.assertQueue('shiftline.parked', { durable: true });
      await channel.consume('shiftline.parked', (message) => parked.push(message), { noAck: true });
      await eventually(() => expect(parked.map(({ content }) => content.toString()).sort()).toEqual(bodies.sort()));
      for (const { properties } of parked) expect(properties.headers.reason).toMatch(/\w/);
      expect(await setup.api.list(`/pipeline?planName=${planName}`)).toMatchObject([{ sequence: 0 }]);
    });
  });
});
