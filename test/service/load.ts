import { setTimeout as delay } from 'node:timers/promises';
import { consume, eventually, onCleanup, unique } from '../support/index.ts';
import { item, register, times } from './scenarios.ts';

const CLIENTS = 16;
const STATES = ['A', 'B', 'C'];

/**
 * Clients that keep starting pipelines and shifting them to their end. Each repeats a command under one key, on any
 * replica, until it is answered. Every shift sends a task, and nobody takes those until the check.
 */
export async function startLoad(apis) {
  const queueName = unique('load');
  const planName = await register(
    apis[0],
    STATES.map((state, index) => item(STATES[index - 1] ?? 'INIT', state, queueName)),
  );
  const finished: string[] = [];
  const faults: string[] = [];
  let stopping = false;
  let abandoned = false;
  let turn = 0;
  onCleanup(() => {
    abandoned = true;
  });

  async function untilAnswered(path: string, body: object) {
    const headers = { 'idempotency-key': crypto.randomUUID() };
    while (!abandoned) {
      const answer = await apis[turn++ % apis.length].post(path, body, { headers }).catch(() => null);
      if (answer?.http === 200) return answer.data;
      if (answer && answer.http !== 503 && answer.http !== 429) throw new Error(`${path}: ${answer.text}`);
      await delay(100);
    }
    throw new Error('The test has ended');
  }

  async function client() {
    while (!stopping) {
      const { id } = await untilAnswered('/pipeline/init', { planName });
      for (const toState of STATES) await untilAnswered('/pipeline/shift', { pipelineId: id, toState });
      finished.push(id);
    }
  }
  const clients = times(CLIENTS, () => client().catch((error) => faults.push(error.message)));

  async function takeMessages(amqpUrl?: string) {
    if (amqpUrl) {
      const { received } = await consume(amqpUrl, queueName);
      return async () => received.map(({ task }) => task);
    }
    const polled = [];
    return async () => {
      polled.push(...(await apis[0].send('/task/poll', { queueName, max: 1000 })));
      return polled;
    };
  }

  return {
    /** Waits until more pipelines have finished than could have been under way. */
    async progress() {
      const goal = finished.length + 2 * CLIENTS;
      await eventually(() => finished.length >= goal || faults.length > 0, { timeout: 40_000 });
      expect(faults).toEqual([]);
    },
    async finish() {
      stopping = true;
      await clients;
      expect(faults).toEqual([]);
    },
    /** Each answered command took effect once, and each shift's message arrives, under one task id. */
    async check(amqpUrl?: string) {
      const stored = await apis[0].list(`/pipeline?planName=${planName}`);
      expect(stored.map(({ id, sequence }) => `${id} ${sequence}`).sort()).toEqual(
        finished.map((id) => `${id} 3`).sort(),
      );
      for (const id of finished) {
        const history = await apis[0].list(`/pipeline/${id}/transactions`);
        expect(history.map(({ toState }) => toState)).toEqual(STATES);
      }

      const messages = await takeMessages(amqpUrl);
      const expected = finished.flatMap((id) => STATES.map((state) => `${id} ${state}`));
      await eventually(async () => {
        const arrived = new Set((await messages()).map(({ pipelineId, state }) => `${pipelineId} ${state}`));
        expect(expected.filter((message) => !arrived.has(message))).toEqual([]);
      });
      expect(new Set((await messages()).map(({ taskId }) => taskId)).size).toBe(expected.length);
    },
  };
}
