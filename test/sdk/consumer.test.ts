import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { defineTask, ExactNumber, logging, startConsumer, TaskFailure, timing } from '../../src/sdk/consumer/index.ts';
import { consume, eventually, onBothSetups, openChannel, tempDirectory } from '../support/index.ts';
import { gate, scene, untilAborted } from './consumer-support.ts';

onBothSetups('a consumer', (setup) => {
  let s: ReturnType<typeof scene>;
  beforeEach(() => {
    s = scene(setup.service);
  });

  test('completes a task with what its handler returns, through schemas and middleware', async () => {
    const task = defineTask({
      queue: s.queue,
      address: 'work',
      input: z.object({ id: z.instanceof(ExactNumber), count: z.number().default(2) }),
      output: z.object({ next: z.bigint(), count: z.number() }),
    });
    const timings = [];
    const handler = task.handle(({ id, count }) => ({ next: BigInt(id.text) + 1n, count, secret: 'stripped' }));
    await s.oneStep();
    await s.consume([handler], { middleware: [logging(), timing((taken) => timings.push(taken))] });

    const { id, output } = await s.run({ id: 3544790567247868102n });
    expect(output).toEqual({ next: new ExactNumber('3544790567247868103'), count: 2 });
    expect(timings).toEqual([{ durationMs: expect.any(Number), succeeded: true }]);
    expect(s.lines).toContainEqual(expect.objectContaining({ message: 'Task finished', pipelineId: id, attempt: 1 }));

    const { phase, error } = await s.run({ id: 'seven' });
    expect([phase, error.code, error.category]).toEqual(['failed', 'INVALID_INPUT', 'invalid']);
    expect(error.message).toContain('input.id');
    expect(timings).toHaveLength(2);
  });

  test('lets the event loop turn within a burst of handlers that compute behind a schema', async () => {
    const all = gate();
    const events = [];
    let arrived = 0;
    const input = z.object({}).refine(() => {
      if (++arrived === 2) all.open();
      return all.opened.then(() => true);
    });
    const handler = defineTask({ queue: s.queue, address: 'work', input }).handle(() => {
      events.push('handler');
      process.nextTick(() => events.push('turn'));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 110);
    });
    await s.oneStep();
    await s.consume([handler]);
    await Promise.all([s.run(), s.run()]);
    expect(events).toEqual(['handler', 'turn', 'handler', 'turn']);
  });

  test('shifts, and fails the task for a shift that is refused', async () => {
    const itemActions = [{ queueName: s.queue, addressName: 'route' }];
    await s.register({
      items: [
        { fromState: 'INIT', stateName: 'ROUTING', on: 'done', itemActions },
        { fromState: 'ROUTING', stateName: 'LEFT' },
      ],
    });
    await s.consume({ route: ({ to }, { shift }) => shift(to, { params: { went: to }, result: 1 }) });
    expect(await s.run({ to: 'LEFT' })).toMatchObject({ params: { went: 'LEFT' }, results: { route: 1 } });
    expect(await s.run({ to: 'UP' })).toMatchObject({ phase: 'stuck', error: { code: 'INVALID_TRANSITION' } });
  });

  test('retries a thrown error, but not a failure that says so or a result that cannot be sent', async () => {
    const attempts = { flaky: 0, final: 0, circular: 0, huge: 0, nan: 0 };
    await s.oneStep({ retry: { delay: '1ms' } });
    await s.consume({
      work({ kind }, { attempt }) {
        attempts[kind] = attempt;
        if (kind === 'flaky' && attempt < 3) throw attempt === 1 ? new Error('later') : null;
        const final = { code: 'SOLD_OUT', category: 'conflict', details: { left: 0 }, retryable: false };
        if (kind === 'final') throw new TaskFailure('None left', final);
        const circular = { self: {} };
        circular.self = circular;
        return { flaky: 'ok', circular, huge: 'x'.repeat(5_000_000), nan: Number.NaN }[kind];
      },
    });
    const [flaky, final, ...unsendable] = await Promise.all(Object.keys(attempts).map((kind) => s.run({ kind })));
    expect(flaky.output).toBe('ok');
    expect(final.error).toEqual({ message: 'None left', code: 'SOLD_OUT', category: 'conflict', details: { left: 0 } });
    expect(unsendable.map(({ error }) => error.code)).toEqual(['BAD_REQUEST', 'TOO_LARGE', 'BAD_REQUEST']);
    expect(attempts).toEqual({ flaky: 3, final: 1, circular: 1, huge: 1, nan: 1 });
  });

  test.each(['wrok', 'constructor'])(
    'leaves a task for the unknown address %s waiting, and says so',
    async (addressName) => {
      await s.oneStep({ addressName, retry: { maxAttempts: 1 } });
      await s.consume({ work: () => 1 });
      const { id } = await s.start();
      await eventually(async () => (await s.client.listTasks({ pipelineId: id })).items[0].attempt > 1);
      const { reasons } = await s.client.explainPipeline(id);
      expect(reasons).toMatchObject([
        { code: 'NO_CONSUMERS', message: expect.stringContaining(`handler for \`${addressName}\``) },
      ]);
      expect(s.lines.filter(({ level }) => level === 'warn')).toMatchObject([
        { reason: expect.stringContaining('"work"') },
      ]);
    },
  );

  test('loses no pipeline to older consumers that lack a new step', async () => {
    await s.oneStep({ addressName: 'fresh', idempotent: false, timeout: '30s' });
    for (let count = 0; count < 3; count++) await s.consume({ work: () => 'old' });
    const ran = [];
    await s.consume({ fresh: (_params, { pipelineId }) => ran.push(pipelineId) });
    const ended = await Promise.all(Array.from({ length: 20 }, () => s.run()));
    expect(ended.map(({ phase }) => phase)).toEqual(Array(20).fill('completed'));
    expect(ran.sort()).toEqual(ended.map(({ id }) => id).sort());
  });

  test('has work undone whose result could not be delivered', async () => {
    await s.oneStep({ compensate: { queueName: s.queue, addressName: 'undo' } });
    const output = z.any().refine((result) => result !== 'invalid');
    const results = { invalid: 'invalid', unsendable: Number.NaN, huge: 'x'.repeat(5 << 20) };
    const undone = [];
    await s.consume([
      defineTask({ queue: s.queue, address: 'work', output }).handle(({ kind }) => results[kind]),
      defineTask({ queue: s.queue, address: 'undo' }).handle(({ kind }) => undone.push(kind)),
    ]);
    for (const kind of Object.keys(results)) await s.run({ kind });
    expect(undone).toEqual(Object.keys(results));
  });

  test('claims a task that runs at most once, and keeps one alive past its timeout', async () => {
    await s.oneStep({ idempotent: false, timeout: '600ms', input: '${params.card}' });
    await s.consume({ work: (card) => new Promise((resolve) => setTimeout(resolve, 900, card)) });
    expect(await s.run({ card: 'visa' })).toMatchObject({ phase: 'completed', output: 'visa' });
  });

  test('aborts a handler that outlasts its runTimeout', async () => {
    const reasons = [];
    await s.oneStep({ runTimeout: '100ms', retry: { maxAttempts: 1 } });
    await s.consume({ work: (_, { signal }) => untilAborted(signal).catch((reason) => reasons.push(reason.code)) });
    expect((await s.run()).error.code).toBe('TIMEOUT');
    await eventually(() => expect(reasons).toEqual(['STALE_TASK']), { timeout: 3000 });
  });

  test('aborts the handler of a cancelled pipeline, whose work is then undone', async () => {
    let signal: AbortSignal;
    const undone = [];
    await s.oneStep({ compensate: { queueName: s.queue, addressName: 'undo' } });
    await s.consume({
      async work(_, context) {
        // Past the first heartbeat, after which one with a broker is ten seconds away.
        await new Promise((resolve) => setTimeout(resolve, 600));
        signal = context.signal;
        return untilAborted(signal);
      },
      undo: (_, { undo }) => undone.push(undo.taskId),
    });
    const pipeline = await s.start();
    await eventually(() => signal !== undefined);
    await s.client.cancelPipeline(pipeline.id);
    await eventually(() => signal.aborted, { timeout: 1000 });
    expect((await s.ended(pipeline)).phase).toBe('cancelled');
    expect(undone).toHaveLength(1);
  });

  test('keeps to its concurrency, and on stop finishes what runs and leaves the rest', async () => {
    const held = gate();
    let started = 0;
    await s.oneStep();
    const pipelines = await Promise.all(Array.from({ length: 10 }, () => s.start()));
    const work = async () => {
      started += 1;
      await held.opened;
      return 'old';
    };
    const old = await s.consume({ work }, { concurrency: 3, drainTimeout: '30s' });
    await eventually(() => started === 3 && old.health().inHand === (setup.hasBroker ? 6 : 3));
    const stopped = old.stop();
    await s.consume({ work: () => 'new' });
    const completed = () => s.client.listPipelines({ planName: s.queue, phase: 'completed' });
    await eventually(async () => (await completed()).items.length === 7);
    held.open();
    await stopped;
    const outputs = (await Promise.all(pipelines.map(s.ended))).map(({ output }) => output);
    expect(outputs.filter((output) => output === 'old')).toHaveLength(3);
    expect(started).toBe(3);
  });

  test('leaves a task that outlasts the drain to the next consumer, as the same attempt', async () => {
    await s.oneStep();
    const old = await s.consume({ work: (_, { signal }) => untilAborted(signal) }, { drainTimeout: '0s', lease: '1s' });
    const pipeline = await s.start();
    await eventually(() => old.health().inHand === 1);
    await old.stop();
    await s.consume({ work: (_, { attempt }) => attempt });
    expect((await s.ended(pipeline)).output).toBe(1);
  });

  if (setup.hasBroker) {
    test('parks what is no task, or a task that the service does not know, and goes on', async () => {
      await s.oneStep();
      const { AMQP_URL } = setup.service.env;
      const parked = await consume(AMQP_URL, 'shiftline.parked');
      const channel = await openChannel(AMQP_URL);
      await channel.assertQueue(s.queue);
      const stranger = JSON.stringify({ taskId: 'TASK-1', pipelineId: 'PPLN-1', addressName: 'work', attempt: 1 });
      for (const body of ['[]', '{}', stranger]) channel.sendToQueue(s.queue, Buffer.from(body));
      await s.consume({ work: () => 'ok' });
      expect((await s.run()).output).toBe('ok');
      await eventually(() => parked.received.length === 3);
      const reasons = parked.received.map(({ properties }) => properties.headers.reason).join();
      for (const part of ['not a JSON object', 'has no taskId', 'no task "TASK-1"']) expect(reasons).toContain(part);
    });

    test('says so when it polls a service that has a broker', async () => {
      const consumer = await s.consume({ work: () => 1 }, { amqpUrl: null });
      await eventually(() => expect(consumer.health().problems.join()).toContain('has a broker'));
    });
  } else {
    test('shows its health over HTTP and as a file', async () => {
      const file = join(tempDirectory('health'), 'alive');
      const well = await s.consume({ work: () => 1 }, { health: { port: 0, file } });
      await eventually(async () => (await fetch(well.healthUrl)).status === 200 && existsSync(file));
      await well.stop();
      expect(existsSync(file)).toBe(false);

      const lost = await s.consume({ work: () => 1 }, { url: `${setup.service.url}/elsewhere`, health: { port: 0 } });
      await eventually(() => expect(lost.health().problems.join()).toContain('cannot be polled'));
      expect((await fetch(lost.healthUrl)).status).toBe(503);
    });
  }
});

test('wrong options are refused by name', async () => {
  const task = defineTask({ queue: 'q', address: 'a' });
  const handlers = [task.handle(() => 1)];
  const refusals = [
    [{ handlers: [] }, 'at least one handler'],
    [{ handlers: [task] }, 'task.handle(fn)'],
    [{ handlers: [...handlers, task.handle(() => 2)] }, 'two handlers for "a"'],
    [{ handlers: { 'amq.mine': { a: () => 1 } } }, 'is reserved'],
    [{ handlers, concurrency: 0 }, 'concurrency must be'],
    [{ handlers, drainTimeout: 'soon' }, 'drainTimeout must be'],
    [{ handlers, amqpUrl: 'localhost' }, 'amqp://'],
    [{ handlers, queueType: 'qourum' }, 'AMQP_QUEUE_TYPE must be "quorum"'],
  ];
  for (const [options, words] of refusals) await expect(startConsumer(options)).rejects.toThrow(words);
});
