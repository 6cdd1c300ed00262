/** Things that clients keep doing while replicas are killed. Each has its plan, one round of work, and what must hold. */
import { setTimeout as delay } from 'node:timers/promises';
import { item, steps } from '../engine/given.ts';
import { eventually } from '../support/index.ts';

const task = (queueName, more = {}) => ({ queueName, addressName: 'do', ...more });
const range = (length) => Array.from({ length }, (_, index) => index);
const taskIdsOf = (messages, { id }) =>
  new Set(messages.filter((each) => each.pipelineId === id).map((each) => each.taskId));

/** `send` repeats a command on either replica until it is answered; `work` consumes a queue and reports likewise. */
export async function prepareStorm({ api, send, work }) {
  const init = (planName, params = {}) => send('/pipeline/init', { planName, params });
  const pipelinesOf = (planName) => api.list(`/pipeline?planName=${planName}`);
  const allIn = (phase, planName) =>
    eventually(
      async () => {
        const pipelines = await pipelinesOf(planName);
        expect(pipelines.filter((each) => each.phase !== phase)).toEqual([]);
        return pipelines;
      },
      { interval: 200, timeout: 40_000 },
    );

  const reminders = await work('reminders');
  const ledger = await work('ledger');
  const bookings = await work('bookings');
  await work('children', () => 'made');
  await work('squares', ({ input }) => input ** 2);
  const [active, peaks] = [new Map(), new Map()];
  await work('limited', async ({ input: key }) => {
    active.set(key, (active.get(key) ?? 0) + 1);
    peaks.set(key, Math.max(peaks.get(key) ?? 0, active.get(key)));
    await delay(30);
    active.set(key, active.get(key) - 1);
  });

  return {
    'a timer fires once, and never early': {
      plans: {
        timer: {
          items: [
            item('INIT', undefined, { after: '100ms' }, { itemActions: [task('reminders')] }),
            item('INIT', 'END', { after: '400ms' }),
          ],
        },
      },
      round: () => init('timer'),
      async check(rounds) {
        const pipelines = await allIn('completed', 'timer');
        expect(pipelines).toHaveLength(rounds);
        for (const pipeline of pipelines) {
          const [fired, ...more] = await api.list(`/pipeline/${pipeline.id}/transactions`);
          expect(Date.parse(fired.createdAt) - Date.parse(pipeline.createdAt)).toBeGreaterThanOrEqual(400);
          expect(more).toEqual([]);
          await eventually(() => expect(taskIdsOf(reminders, pipeline).size).toBe(1));
        }
      },
    },

    "signals that race their pipelines' starts are each used once": {
      plans: { listener: { items: [item('INIT', 'END', { signal: 's', key: '${params.key}' })] } },
      round: (key) =>
        Promise.all(
          [0, 1].flatMap((n) => [
            init('listener', { key }),
            send('/pipeline/signal', { key: `${key}`, name: 's', payload: 2 * key + n, ttl: '1h' }),
          ]),
        ),
      async check(rounds) {
        const payloads = (await allIn('completed', 'listener')).map(({ results }) => results.s);
        expect(payloads.sort((a, b) => a - b)).toEqual(range(2 * rounds));
      },
    },

    "a child's end reaches its parent": {
      plans: { child: { ...steps(task('children')), output: '${results.do}' }, parent: steps({ plan: 'child' }) },
      round: () => init('parent'),
      async check(rounds) {
        const parents = await allIn('completed', 'parent');
        expect(parents.map(({ results }) => results.child)).toEqual(Array(rounds).fill('made'));
        expect(await pipelinesOf('child')).toHaveLength(rounds);
      },
    },

    "a cancel that races a child's start leaves nothing running, and nothing done": {
      plans: {
        booking: {
          items: [
            item('INIT', 'A', 'done', { itemActions: [task('bookings', { compensate: task('bookings') })] }),
            item('A', 'B'),
          ],
        },
        trip: {
          items: [
            item('INIT', 'A', { signal: 'go' }, { itemActions: [{ plan: 'booking' }] }),
            item('A', 'END', 'done'),
          ],
        },
      },
      async round(n) {
        const { id } = await init('trip');
        const cancel = delay(n % 10).then(() => send(`/pipeline/${id}/cancel`, {}));
        await Promise.all([send('/pipeline/signal', { pipelineId: id, name: 'go' }, 'WRONG_PHASE'), cancel]);
      },
      async check() {
        const started = (await allIn('cancelled', 'trip')).filter(({ currentStatus }) => currentStatus === 'A');
        expect(started.length).toBeGreaterThan(0);
        expect((await pipelinesOf('booking')).map(({ phase }) => phase)).toEqual(started.map(() => 'cancelled'));
        const undone = new Set(bookings.map(({ undo }) => undo?.taskId));
        expect(bookings.filter(({ undo, taskId }) => !undo && !undone.has(taskId))).toEqual([]);
      },
    },

    'a loop is undone newest first, by replicas that each saw only part of it': {
      plans: {
        saga: {
          items: [
            item(['INIT', 'A'], 'A', 'done', {
              when: 'visits.A < 3',
              itemActions: [
                task('ledger', { input: '${visits.A}', compensate: task('ledger') }),
                task('squares', { name: 'aside', forEach: '${[1, 2]}', maxParallel: 1, detached: true }),
              ],
            }),
            item(['INIT', 'A'], 'NO', 'done'),
          ],
          states: { NO: { end: 'failed' } },
        },
      },
      round: (n) => n % 3 === 0 && init('saga'),
      async check(rounds) {
        const histories = (await allIn('failed', 'saga')).map(({ id }) =>
          ledger.filter(({ pipelineId }) => pipelineId === id).map(({ input, undo }) => input ?? -undo.input),
        );
        expect(histories).toEqual(Array(Math.ceil(rounds / 3)).fill([1, 2, 3, -3, -2, -1]));
      },
    },

    'a limit of 2 for each key is never 3': {
      plans: {
        limited: steps(
          task('limited', {
            forEach: '${[1, 2, 3]}',
            input: '${params.key}',
            concurrency: { key: '${params.key}', max: 2 },
          }),
        ),
      },
      round: (n) => init('limited', { key: n % 3 }),
      async check() {
        await allIn('completed', 'limited');
        expect(Math.max(...peaks.values())).toBe(2);
      },
    },

    'a rate holds in every window': {
      plans: { paced: steps(task('paced', { forEach: '${[1, 2, 3, 4, 5]}', rate: { max: 4, per: '100ms' } })) },
      round: () => init('paced'),
      async check(rounds) {
        // Nobody reports these, so a task's last change is its release.
        const open = () => api.list('/task?queueName=paced&status=open');
        await eventually(async () => expect(await open()).toHaveLength(5 * rounds), { interval: 200, timeout: 40_000 });
        const times = (await open()).map(({ updatedAt }) => Date.parse(updatedAt)).sort((a, b) => a - b);
        expect(times.slice(4).filter((time, index) => time - times[index] < 100)).toEqual([]);
      },
    },

    'a fan-out joins, with its reports spread over both replicas': {
      plans: { squares: steps(task('squares', { forEach: '${params.list}' })) },
      round: (n) => n % 5 === 0 && init('squares', { list: range(40) }),
      async check(rounds) {
        const results = (await allIn('completed', 'squares')).map(({ results }) => results.do);
        expect(results).toEqual(Array(Math.ceil(rounds / 5)).fill(range(40).map((n) => n ** 2)));
      },
    },
  };
}
