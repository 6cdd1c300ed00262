import { setTimeout as delay } from 'node:timers/promises';
import { work as action, item, steps } from '../engine/given.ts';
import { consume, describeReal, eventually, onCleanup, realEnv, startReplicas } from '../support/index.ts';
import { prepareStorm } from './storm.ts';

const OUTAGE_MS = 60_000;

describeReal('plans that drive themselves, on two replicas', () => {
  let [env, replicas, api] = [];
  let turn = 0;
  let isOver = false;

  beforeAll(async () => {
    env = await realEnv();
    replicas = await startReplicas(2, env, { clock: true });
    api = replicas[0].api;
    onCleanup(() => (isOver = true));
  }, 120_000);

  const register = (name, planDefinition) => api.send('/plan/register', { name, planDefinition });

  async function send(path, body, tolerated?) {
    const headers = { 'idempotency-key': crypto.randomUUID() };
    while (!isOver) {
      const answer = await replicas[turn++ % 2].api.post(path, body, { headers }).catch(() => null);
      if (answer && (answer.http === 200 || answer.status === tolerated)) return answer.data;
      if (answer && answer.http !== 503) throw new Error(`${path}: ${answer.text}`);
      await delay(20);
    }
  }

  /** Works once on each task, however often it comes, and returns the messages so far. */
  async function work(queueName, handle = () => null) {
    const messages = [];
    await consume(env.AMQP_URL, queueName, async (task) => {
      if (messages.some(({ taskId }) => taskId === task.taskId)) return;
      messages.push(task);
      await send('/task/complete', { taskId: task.taskId, result: await handle(task) }, 'STALE_TASK');
    });
    return messages;
  }

  test('timers, signals, children, limits and fan-outs outlast the kill of each replica', async () => {
    const scenarios = Object.entries(await prepareStorm({ api, send, work }));
    for (const [, { plans }] of scenarios) for (const [name, plan] of Object.entries(plans)) await register(name, plan);

    let rounds = 0;
    const underWay = [];
    const startRounds = async (count) => {
      for (const end = rounds + count; rounds < end; rounds++) {
        await delay(40);
        underWay.push(...scenarios.map(([, { round }]) => round(rounds)));
      }
    };
    for (const replica of replicas) {
      await startRounds(10);
      // The kill comes while the round's commands and outbox messages are on their way.
      await underWay.at(-scenarios.length);
      await replica.kill();
      await Promise.all([replica.start(), startRounds(5)]);
    }
    await Promise.all(underWay);

    const faults = [];
    for (const [promise, { check }] of scenarios)
      await check(rounds).catch(({ message }) => faults.push(`${promise}: ${message}`));
    expect(faults).toEqual([]);
    expect(replicas.map(({ logs }) => logs()).join()).not.toMatch(/error/i);
  }, 120_000);

  test('a batch finds a cached task, though another of its reports makes the replica read the pipeline again', async () => {
    const [first, second] = replicas.map((replica) => replica.api);
    await register('wide', steps(action('a', { forEach: '${params.list}' })));
    const { id } = await first.send('/pipeline/init', { planName: 'wide', params: { list: Array(40).fill(0) } });
    const [a, b, c] = (await first.list(`/task?pipelineId=${id}`)).map((task) => task.id);
    await second.send('/task/heartbeat', { taskId: a, attempt: 1 });
    await first.send('/task/complete', { taskId: b });
    const answers = await second.send('/batch', { commands: [a, c].map((taskId) => ({ op: 'complete', taskId })) });
    expect(answers.map(({ status }) => status)).toEqual([null, null]);
  });

  test(`after an outage of ${OUTAGE_MS} ms, all that fell due fires`, async () => {
    const during = `${OUTAGE_MS * 0.75}ms`;
    const plans = {
      sleeping: { items: [item('INIT', 'END', { after: during })] },
      late: { items: [item('INIT', 'END')], deadline: during },
      silent: steps(action('a', { timeout: during, retry: { maxAttempts: 1 } })),
      retried: steps({ queueName: 'retried', addressName: 'a', retry: { delay: during } }),
    };
    const { received } = await consume(env.AMQP_URL, 'retried');
    for (const [name, plan] of Object.entries(plans)) await register(name, plan);
    const { id } = await api.send('/pipeline/init', { planName: 'retried' });
    const [{ id: taskId }] = await api.list(`/task?pipelineId=${id}`);
    const inits = ['late', 'silent', ...Array(200).fill('sleeping')].map((planName) => ({ op: 'init', planName }));
    await api.send('/batch', {
      commands: [{ op: 'fail', taskId, attempt: 1, error: { message: 'busy' } }, ...inits],
    });

    await Promise.all(replicas.map((replica) => replica.kill()));
    const killedAt = replicas[0].now();
    await replicas[0].advance(OUTAGE_MS);
    await Promise.all(replicas.map((replica) => replica.start()));

    const endsOf = async (planName) => {
      const pipelines = await api.list(`/pipeline?planName=${planName}`);
      return pipelines.map(({ phase, sequence, error, updatedAt }) => [
        error?.code ?? phase,
        sequence,
        Date.parse(updatedAt) > killedAt,
      ]);
    };
    await eventually(async () => {
      expect(await endsOf('sleeping')).toEqual(Array(200).fill(['completed', 1, true]));
      expect([await endsOf('late'), await endsOf('silent')]).toEqual([[['DEADLINE', 0, true]], [['TIMEOUT', 1, true]]]);
      expect(received.map(({ task }) => task.attempt)).toContain(2);
    });
  });

  describe('what is expensive on purpose', () => {
    const list = Array.from({ length: 1000 }, (_, index) => index);
    const cubic = 'params.list.all(a, params.list.all(b, params.list.all(c, a + b + c >= 0)))';
    const start = async (name, plan, params) => {
      await register(name, plan);
      return api.post('/pipeline/init', { planName: name, params });
    };

    test.each([
      ['nested loops', cubic],
      [
        'a growing string',
        `cel.bind(a, params.text, ${'cel.bind(a, a + a + a + a, '.repeat(12)}a.size() > 0${')'.repeat(13)}`,
      ],
      ['a growing list', 'params.list.map(a, params.list.map(b, params.text.split(""))).size() > 0'],
    ])('a guard with %s is stopped', async (name, when) => {
      const plan = { items: [item('INIT', 'END', 'done', { when })] };
      const { data } = await start(name, plan, { list, text: 'a'.repeat(10_000) });
      expect(data).toMatchObject({ phase: 'stuck', error: { code: 'EXPRESSION_FAILED' } });
    });

    test('a pattern never backtracks, and a schema that doubles at each level is refused', async () => {
      const pattern = { properties: { text: { pattern: '^(a+)+$' } } };
      const unmatched = await start('pattern', { ...steps(), params: pattern }, { text: `${'a'.repeat(10_000)}!` });
      expect(unmatched.status).toBe('INVALID_PARAMS');

      const twice = (n) => ({ allOf: Array(2).fill({ $ref: `#/$defs/d${n + 1}` }) });
      const $defs = {
        ...Object.fromEntries(list.slice(0, 50).map((n) => [`d${n}`, twice(n)])),
        d50: { type: 'object' },
      };
      const planDefinition = { ...steps(), params: { $defs, $ref: '#/$defs/d0' } };
      expect((await api.post('/plan/register', { name: 'doubling', planDefinition })).status).toBe('INVALID_PLAN');
    });

    test("a pile of them does not hold up another plan's commands", async () => {
      await register('cheap', steps());
      const { data } = await start('costly', { items: [item('INIT', 'END', undefined, { when: cubic })] }, { list });
      const commands = Array(30).fill({ op: 'shift', pipelineId: data.id, toState: 'END' });
      let isAnswered = false;
      const pile = api.send('/batch', { commands }).finally(() => (isAnswered = true));
      for (let count = 0; count < 3; count++) await api.send('/pipeline/init', { planName: 'cheap' });
      expect(isAnswered).toBe(false);
      expect((await pile).map(({ status }) => status)).toEqual(Array(30).fill('EXPRESSION_FAILED'));
    });
  });
});
