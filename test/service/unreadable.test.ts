import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import type { ConfirmChannel } from 'amqplib';
import { scene } from '../sdk/consumer-support.ts';
import { eventually, onReal, openChannel, unique } from '../support/index.ts';

onReal('messages that are hard to read', (setup) => {
  let s: ReturnType<typeof scene>;
  let channel: ConfirmChannel;
  beforeEach(async () => {
    s = scene(setup.service);
    channel = await openChannel(setup.service.env.AMQP_URL);
  });

  const reply = (body: string | Buffer, options = {}) =>
    channel.sendToQueue('shiftline.replies', Buffer.from(body), options);
  async function openTask(action = {}) {
    await s.oneStep({ retry: { maxAttempts: 1 }, ...action });
    const pipeline = await s.start();
    const [{ id }] = (await s.client.listTasks({ pipelineId: pipeline.id })).items;
    return { pipeline, id, read: () => s.client.getTask(id) };
  }
  /** A report is parked after it has had its effect. */
  async function replyAndPark(body: string) {
    const messageId = unique('report');
    reply(body, { messageId });
    await eventually(async () => {
      const { items } = await s.client.listParked({ reveal: true });
      return items.some(({ message }) => message.properties.messageId === messageId);
    });
  }

  const head = (id: string) => `{"op": "complete", "taskId": "${id}", "attempt": 1, "result": `;
  test.each([
    ['NaN', (id) => `${head(id)}{"mean": NaN}}`, /no NaN or Infinity/],
    ['sorted keys', (id) => `{"attempt": 1, "result": [-Infinity, "}\\""], "taskId": "${id}"}`, /no NaN or Infinity/],
    ['no attempt', (id) => `{"taskId": "${id}", "result": NaN}`, /no NaN/],
    ['its end cut off', (id) => `${head(id)}{"text": "a`, /ends before it is complete/],
    ['single quotes', (id) => `${head(id).replaceAll('"', "'")}None}`, /double quotes/],
    ['bad UTF-8', (id) => Buffer.from(`${head(id)}"Å"}`, 'latin1'), /not valid UTF-8/],
    ['cut-off gzip', (id) => gzipSync(`${head(id)}1}`).subarray(0, -4), /not valid gzip/, 'gzip'],
    ['a gzip bomb', (id) => Buffer.concat([gzipSync(head(id)), bomb()]), /larger than 4 MiB/, 'gzip'],
  ])('a report with %s fails its attempt, with the cause', async (...[, bodyFor, cause, contentEncoding]) => {
    const { id, pipeline, read } = await openTask();
    reply(bodyFor(id), { contentEncoding });
    expect((await s.ended(pipeline)).phase).toBe('failed');
    expect((await read()).error).toMatchObject({ message: expect.stringMatching(cause), category: 'indeterminate' });
  });

  test('the task is tried again, and undone in the end', async () => {
    const compensate = { queueName: s.queue, addressName: 'undo' };
    const { received } = await setup.work(s.queue, ({ taskId, attempt, undo }) =>
      reply(`{"op": "complete", "taskId": "${taskId}", "attempt": ${attempt}, "result": ${undo ? 1 : 'NaN'}}`),
    );
    const { pipeline } = await openTask({ retry: { maxAttempts: 2, delay: '1ms' }, compensate });
    expect((await s.ended(pipeline)).phase).toBe('failed');
    expect(received.map(({ task }) => task.addressName)).toEqual(['work', 'work', 'undo']);
  });

  test('it hits neither a task that its result mentions, nor a newer attempt', async () => {
    const { id, read } = await openTask({ retry: { delay: '1ms' } });
    await replyAndPark(`{"result": {"taskId": "${id}", "attempt": 1, "mean": NaN}}`);
    await replyAndPark(`{"note": "{\\"taskId\\": \\"${id}\\"}", "result": NaN}`);
    expect(await read()).toMatchObject({ status: 'open', attempt: 1 });

    await s.client.failTask({ taskId: id, attempt: 1, error: { message: 'No' } });
    await eventually(async () => (await read()).attempt === 2);
    await replyAndPark(`${head(id)}NaN}`);
    await replyAndPark(`{"taskId": "${id}", "result": NaN}`);
    await replyAndPark(`{"taskId": "${id}", "attempt": 2`);
    expect(await read()).toMatchObject({ status: 'open', attempt: 2 });
  });

  test('a heartbeat leaves its attempt open, and a final failure is not retried', async () => {
    const { id, read } = await openTask({ retry: { delay: '1ms' } });
    await replyAndPark(`{"op": "heartbeat", "taskId": "${id}", "attempt": 1, "progress": NaN}`);
    expect(await read()).toMatchObject({ status: 'open', attempt: 1 });
    await replyAndPark(`{"op": "fail", "taskId": "${id}", "attempt": 1, "retryable": false, "error": NaN}`);
    expect(await read()).toMatchObject({ status: 'dead', attempt: 1 });
  });

  test('over HTTP the sender is told the cause, and may still report', async () => {
    const { id, pipeline } = await openTask();
    const report = `${head(id)}NaN}`;
    for (const [path, body] of Object.entries({ '/task/complete': report, '/batch': `{"commands": [${report}]}` }))
      expect(await setup.api.post(path, body)).toMatchObject({ http: 400, text: expect.stringContaining('no NaN') });
    await s.client.completeTask({ taskId: id, result: null });
    expect((await s.ended(pipeline)).phase).toBe('completed');
  });

  const plain = (text: string) => Buffer.from(text);
  test.each([
    ['gzip', gzipSync],
    ['gzip:UTF-8', gzipSync],
    ['deflate', deflateSync],
    ['deflate', deflateRawSync],
    ['br', brotliCompressSync],
    ['UTF-8', plain],
    ['binary', plain],
    ['application/json', plain],
    ['gzip', plain],
    ['ISO-8859-1', (text) => Buffer.from(text, 'latin1')],
  ])("a trigger's message and a report are read with the encoding %s (%#)", async (contentEncoding, encode) => {
    const intake = unique('intake');
    const itemActions = [{ name: 'work', queueName: s.queue, addressName: 'work' }];
    await channel.assertQueue(intake);
    await s.register({
      items: [
        { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions },
        { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
      ],
      triggers: [{ queue: intake }],
    });
    await setup.work(s.queue, ({ taskId, params }) =>
      reply(encode(JSON.stringify({ op: 'complete', taskId, result: params.order })), { contentEncoding }),
    );
    channel.sendToQueue(intake, encode('{"order":"Å-17"}'), { contentEncoding });
    await eventually(async () =>
      expect((await s.client.listPipelines({ planName: s.queue })).items).toMatchObject([
        { results: { work: 'Å-17' } },
      ]),
    );
  });
});

/** A gibibyte, in about a mebibyte. */
function bomb(): Buffer {
  return Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(2 ** 20, ' '))));
}
