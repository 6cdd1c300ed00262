/**
 * Generated plans and data, at up to ten times the usual sizes, on a replica that is restarted before every step. Each
 * message must hold the data as it was when its task was made, and each step must read and write in proportion.
 * CHANGE_SIZE_CASES and CHANGE_SIZE_SEED lengthen and vary it.
 */
import fc from 'fast-check';
import { item } from '../engine/given.ts';
import { describeWith, unique } from '../support/index.ts';
import { noise, startMetered } from './metered.ts';

const numRuns = Number(process.env.CHANGE_SIZE_CASES ?? 6);
const seed = Number(process.env.CHANGE_SIZE_SEED ?? 1);

/** What a step may cost whatever its data: its rows and their indexes, and what the replica's loops ask meanwhile. */
const FIXED = { written: 12_000, read: 12_000, perTask: 3000 };

// The benchmark's usual sizes are 200 B, 20 KB and 200 KB of params, and results of 2 KB.
const paramBytes = fc.constantFrom(200, 2000, 20_000, 200_000, 2_000_000);
const step = fc.record({
  input: fc.constantFrom(undefined, undefined, '${params}', { text: '${params.order.text}', all: '${results}' }),
  elements: fc.constantFrom(undefined, undefined, 3, 30),
  undoes: fc.boolean(),
  notifies: fc.boolean(),
  name: fc.constantFrom('a', 'b', 'c'),
  resultBytes: fc.constantFrom(20, 200, 2000, 20_000),
  addedBytes: fc.constantFrom(0, 0, 2000, 200_000),
  signalBytes: fc.constantFrom(0, 0, 0, 20_000),
});

const bytesOf = (value) => JSON.stringify(value).length;

describeWith(['postgres'], 'what a step reads and writes', () => {
  let metered: Awaited<ReturnType<typeof startMetered>>;
  beforeAll(async () => {
    metered = await startMetered();
  }, 120_000);

  function planOf(steps, queues) {
    const items = steps.flatMap(({ input, elements, undoes, notifies, name }, at) => {
      const forEach = elements && `\${[${Array.from({ length: elements }, (_, index) => index)}]}`;
      const compensate = undoes ? { queueName: queues.undo, addressName: `undo${at}`, input: 0 } : undefined;
      const work = { queueName: queues.work, addressName: `step${at}`, name, forEach, compensate };
      const notify = { queueName: queues.notify, addressName: `notify${at}`, detached: true };
      const itemActions = [{ ...work, input: elements ? undefined : input }, ...(notifies ? [notify] : [])];
      return [
        item(at === 0 ? 'INIT' : `DONE${at - 1}`, `S${at}`, undefined, { itemActions }),
        item(`S${at}`, `DONE${at}`, 'done'),
      ];
    });
    return { items: [...items, item(`DONE${steps.length - 1}`, 'END', { signal: 'never' }, { when: 'false' })] };
  }

  async function run(firstBytes, steps) {
    const queues = { work: unique('work'), notify: unique('notify'), undo: unique('undo') };
    const planName = await metered.register(planOf(steps, queues));
    const data = { params: { order: { text: noise(firstBytes, planName) } }, results: {} };
    const [notifications, undos] = [{}, []];
    let waitingBytes = 0;

    async function check(path, body, changedBytes, tasks) {
      await metered.service.restart();
      const held = bytesOf(data) + waitingBytes;
      const { value, read, written } = await metered.measure(() => metered.api.send(path, body));
      expect({ path, written }).toEqual({
        path,
        written: expect.atMost(FIXED.written + tasks * FIXED.perTask + 1.3 * changedBytes),
      });
      expect({ path, read }).toEqual({
        path,
        read: expect.atMost(FIXED.read + tasks * FIXED.perTask + 1.1 * held + changedBytes),
      });
      return value;
    }

    const { id: pipelineId } = await check('/pipeline/init', { planName, params: data.params }, firstBytes, 0);
    for (const [
      at,
      { input, elements, undoes, notifies, name, resultBytes, addedBytes, signalBytes },
    ] of steps.entries()) {
      if (signalBytes) {
        // It is kept, and journalled.
        await check(
          '/pipeline/signal',
          { pipelineId, name: 'never', payload: noise(signalBytes, at) },
          2 * signalBytes,
          0,
        );
        waitingBytes += signalBytes;
      }
      const params = addedBytes ? { [`added${at}`]: noise(addedBytes, `${planName} ${at}`), [`small${at}`]: at } : {};
      await check('/pipeline/shift', { pipelineId, toState: `S${at}`, params }, addedBytes, (elements ?? 1) + 1);
      Object.assign(data.params, params);
      const before = structuredClone(data);
      if (notifies) notifications[`notify${at}`] = before;

      const messages = await metered.take(queues.work, elements ?? 1);
      const given = typeof input === 'string' ? before.params : { text: before.params.order.text, all: before.results };
      if (!elements) expect(messages).toMatchObject([input ? { input: given } : before]);
      const results = messages.map((message) => noise(resultBytes, `${planName} ${at} ${elements && message.input}`));
      const commands = messages.map(({ taskId }, index) => ({ op: 'complete', taskId, result: results[index] }));
      // An element's result is stored with its task, and again in the list.
      await check('/batch?brief=true', { commands }, bytesOf(results) * (elements ? 2 : 1), commands.length);
      const inOrder = messages.map((message, index) => [message.input, results[index]]).sort(([a], [b]) => a - b);
      data.results[name] = elements ? inOrder.map(([, result]) => result) : results[0];
      if (undoes) undos.push(...results.map((result) => `undo${at} ${result}`));
    }

    const { params, results } = await metered.api.read(`/pipeline/${pipelineId}`);
    expect({ params, results }).toEqual(data);
    const late = await metered.take(queues.notify, Object.keys(notifications).length);
    expect(
      Object.fromEntries(late.map(({ addressName, params, results }) => [addressName, { params, results }])),
    ).toEqual(notifications);

    await check(`/pipeline/${pipelineId}/cancel`, {}, 20_000, steps.length + 1);
    const undone = [];
    while (undone.length < undos.length) {
      const [{ taskId, addressName, undo }] = await metered.take(queues.undo);
      undone.push(`${addressName} ${undo.result}`);
      await metered.api.send('/task/complete', { taskId });
    }
    expect(undone.sort()).toEqual(undos.sort());
    expect((await metered.api.read(`/pipeline/${pipelineId}`)).phase).toBe('cancelled');
  }

  test(`follows the size of its change, for ${numRuns} generated plans from seed ${seed}`, async () => {
    const cases = fc.sample(fc.tuple(paramBytes, fc.array(step, { minLength: 2, maxLength: 5 })), { numRuns, seed });
    for (const [firstBytes, steps] of cases) await run(firstBytes, steps);
  }, 3_600_000);
});

expect.extend({
  atMost: (actual, most) => ({ pass: actual <= most, message: () => `${actual} is more than ${most}` }),
});
