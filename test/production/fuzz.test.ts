/** No input gets a 500, a crash or a hang. `FUZZ_SCALE=100 FUZZ_SEED=2 npm test -- fuzz` looks further. */
import { setTimeout as sleep } from 'node:timers/promises';
import { readJson } from '../../src/api/read-json.ts';
import { readRegisterBody } from '../../src/api/read-plan.ts';
import { fullPath, routes } from '../../src/api/routes.ts';
import { Refusal } from '../../src/common/model/errors.ts';
import { parseDuration } from '../../src/common/time/duration.ts';
import { checkPlan } from '../../src/plan/check/index.ts';
import { Budget, holds, render } from '../../src/plan/expressions/index.ts';
import { ShiftlineError } from '../../src/sdk/client/index.ts';
import { createTestKit } from '../../src/sdk/testing/index.ts';
import { eventually, onReal, openChannel } from '../support/index.ts';
import { awaitingPayment } from '../triggers/support.ts';
import { Mutator } from './mutator.ts';
import { PLANS } from './plans.js';
import { PARAMS, samplesFor } from './samples.ts';

const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const SEED = process.env.FUZZ_SEED ?? '1';
const TIME_LIMIT_MS = 60_000 * SCALE;
const HANG_MS = 30_000;
const SCOPE = {
  params: PARAMS,
  results: {},
  visits: () => ({}),
  now: 0,
  pipeline: { id: 'PPLN-1', planName: 'p', createdAt: 0 },
};

const EXPRESSIONS = [
  'params.list.map(n, n * 2 + params.orderId).filter(n, n % 3 != 0)[0] / 2',
  'has(params.value) && params.value.matches("^[a-z]+$") ? params.value.split("b").join("-") : string(1.5)',
  'timestamp("2030-01-31T09:00:00Z") + duration("1h") > now || size(params) in [1, 2u, 3.0]',
  '{"a": int("12"), "b": double(params.orderId), "c": params.value.substring(1, 2).upperAscii()}',
  'now.getFullYear() - params.list.size() <= 9223372036854775807 && params.list.all(n, params.list.exists(m, m == -n))',
];

/** Runs `attempt` with a mutator of its own each time, so that a failure names all that it takes to repeat it. */
async function fuzz(name: string, count: number, attempt: (mutator: Mutator, run: number) => unknown) {
  const failures: string[] = [];
  for (let run = 0; run < count * SCALE && failures.length < 10; run++) {
    try {
      await attempt(new Mutator(`${SEED}/${name}/${run}`), run);
    } catch (error) {
      if (!(error instanceof Refusal)) failures.push(`Seed ${SEED}, run ${run}: ${error.stack.slice(0, 1500)}`);
    }
  }
  expect(failures).toEqual([]);
}

const mutantPlan = (mutator: Mutator) =>
  mutator.bytes({ name: 'mutant', planDefinition: mutator.value(mutator.pick(Object.values(PLANS)), PLANS) });

function isAcceptable(plan: Buffer): boolean {
  const { name, planDefinition } = readRegisterBody(readJson(plan));
  return checkPlan(planDefinition, name).errors.length === 0;
}

test(
  'durations',
  () =>
    fuzz('durations', 2000, (mutator) => {
      const text = mutator.text(mutator.pick(['250ms', '1h 30m', '1.5d', 'P1W2DT3H4M5.5S']));
      const ms = parseDuration(text) ?? 0;
      if (!Number.isSafeInteger(ms) || ms < 0) throw new Error(`${text} reads as ${ms}`);
    }),
  TIME_LIMIT_MS,
);

test(
  'templates and guards',
  () =>
    fuzz('templates', 2000, (mutator) => {
      const source = mutator.text(mutator.pick(EXPRESSIONS), mutator.pick(EXPRESSIONS));
      if (mutator.below(4) === 0) holds(source, SCOPE, new Budget());
      else render(mutator.pick([`\${${source}}`, `a \${${source}} b`, source]), SCOPE, new Budget());
    }),
  TIME_LIMIT_MS,
);

test(
  'plans, through the checker',
  () => fuzz('plans', 300, (mutator) => isAcceptable(mutantPlan(mutator))),
  TIME_LIMIT_MS,
);

test(
  'triggers that the checker accepts, with their messages',
  () =>
    fuzz('triggers', 300, async (mutator) => {
      const key = '${message.body.orderId}';
      const source = { exchange: 'commerce', routingKey: 'order.#', when: 'size(message.body) > 0' };
      const triggers = [
        { ...source, params: { order: key, more: ['${message.headers}'] }, correlationId: key },
        { ...source, signal: 'paid', key, payload: '${message.body.list}' },
        { webhook: 'psp', verify: 'stripe' },
      ];
      const mutated = mutator.below(2) === 0;
      const planDefinition = awaitingPayment(mutated ? mutator.value(triggers) : triggers, { sensitive: ['card'] });
      const plan = mutator.bytes({ name: 'mutant', planDefinition });
      if (!isAcceptable(plan)) return;
      const kit = createTestKit({ plans: [readJson(plan)] });
      await kit.publish({ exchange: 'commerce', routingKey: 'order' }, mutator.value(PARAMS)).catch((error) => {
        if (!(error instanceof ShiftlineError) && !error.message.startsWith('No plan has a trigger')) throw error;
      });
    }),
  TIME_LIMIT_MS,
);

onReal('fuzzing', (setup) => {
  beforeAll(async () => {
    for (const [name, planDefinition] of Object.entries(PLANS)) {
      await setup.api.send('/plan/register', { name, planDefinition });
    }
  });
  afterEach(() => expect(setup.service.logs().match(/.*"level":"error".*/g)).toBeNull());

  async function send(method: string, path: string, body?: Buffer, headers = {}) {
    const described = `${method} ${path} ${JSON.stringify(headers)} ${body ?? ''}`.replace(/(.)\1{50,}/g, '$1…');
    try {
      const response = await fetch(setup.api.url + path, {
        method,
        body,
        headers,
        signal: AbortSignal.timeout(HANG_MS),
      });
      if (response.headers.get('content-type')?.includes('event-stream')) return await response.body.cancel();
      const text = await response.text();
      const isFault = response.status >= 500 && !text.includes('"status":"PIPELINE_FAILED"');
      if (isFault || text.includes('"status":"INTERNAL"')) throw new Error(`${response.status} ${text}`);
      return response.headers.get('content-type')?.includes('json') ? JSON.parse(text).data : undefined;
    } catch (error) {
      throw new Error(`${described}: ${error.message}`);
    }
  }
  const post = (path: string, body: object) =>
    send('POST', `/api/workflow${path}`, Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body)));

  test(
    'plans that the checker accepts, as they run',
    () =>
      fuzz('running', 80, async (mutator) => {
        const mutant = mutantPlan(mutator);
        const plan = isAcceptable(mutant) && (await post('/plan/register', mutant));
        if (!plan) return;
        const pipeline = await post('/pipeline/init', { planId: plan.id, params: PARAMS });
        await post(`/plan/${plan.id}/deprecate`, {});
        if (!pipeline) return;
        for (let round = 0; round < 3; round++) {
          const { items } = await setup.api.read(`/task?pipelineId=${pipeline.id}&status=open`);
          const report = mutator.pick([
            { op: 'complete' },
            { op: 'complete' },
            { op: 'fail', error: { message: 'No' } },
          ]);
          await post('/batch', { commands: items.map(({ id, attempt }) => ({ ...report, taskId: id, attempt })) });
        }
        await send('GET', `/api/workflow/pipeline/${pipeline.id}/why`);
        await post(`/pipeline/${pipeline.id}/cancel`, {});
      }),
    TIME_LIMIT_MS,
  );

  test(
    "every route's path, query, cursor, headers and body",
    async () => {
      const operations = Object.entries(routes);
      let samples: Awaited<ReturnType<typeof samplesFor>>;
      await fuzz('routes', 6 * operations.length, async (mutator, run) => {
        if (run % operations.length === 0) samples = await samplesFor(setup.api);
        const [operation, route] = operations[run % operations.length];
        const sample = samples.byOperation[operation];
        if (!sample && (route.body || route.query)) throw new Error(`${operation} needs a sample in samples.ts`);
        let { body, query = {}, id = samples.ids[route.path.split('/')[1]] ?? '' } = sample ?? {};
        const headers = {};

        const part = mutator.below(10);
        if (part === 0) id = mutator.text(id);
        else if (part === 1) {
          const name = mutator.pick([
            'idempotency-key',
            'content-type',
            'traceparent',
            'last-event-id',
            'x-request-id',
          ]);
          const valid = mutator.pick([
            '1-2-3',
            'multipart/form-data; boundary=x',
            `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`,
          ]);
          headers[name] = mutator.text(valid).replace(/[^ -~\x80-\xff]/g, '');
        } else if (body && part > 2) body = mutator.value(body);
        else if (Object.keys(query).length > 0) {
          const [name, other] = [mutator.pick(Object.keys(query)), mutator.pick(Object.keys(query))];
          query = { [other]: query[other], [name]: mutator.text(query[name]) };
        }
        // A long wait is no hang.
        if (parseDuration(query.wait ?? '') !== undefined || (operation === 'runPlan' && !query.wait))
          query = { ...query, wait: '1ms' };

        const path = fullPath(route).replace(/:\w+/, () => encodeURIComponent(id.toWellFormed()));
        const url = `${path}?${new URLSearchParams(query)}`;
        await send(
          route.method.toUpperCase(),
          url,
          route.method === 'post' ? mutator.bytes(body ?? {}) : undefined,
          headers,
        );
      });
    },
    TIME_LIMIT_MS,
  );

  test('an MCP notification gets an empty answer', async () => {
    const answer = await setup.api.post(
      '/mcp',
      { jsonrpc: '2.0', method: 'notifications/initialized' },
      { root: true },
    );
    expect([answer.http, answer.text, answer.headers.get('content-type')]).toEqual([202, '', null]);
  });

  test(
    "messages on the reply queue, and on a trigger's",
    async () => {
      const channel = await openChannel(setup.service.env.AMQP_URL);
      const queues = ['shiftline.replies', 'orders'];
      for (const queue of queues) await channel.assertQueue(queue, { durable: true });
      let reports: object[];
      await fuzz('messages', 100, async (mutator, run) => {
        if (run % 10 === 0) ({ reports } = await samplesFor(setup.api));
        const properties = {
          messageId: mutator.text('id').slice(0, 60),
          headers: { traceparent: mutator.text('00-') },
        };
        channel.sendToQueue(
          queues[run % 5 === 4 ? 1 : 0],
          mutator.bytes(mutator.value(mutator.pick(reports))),
          properties,
        );
      });
      await channel.waitForConfirms();
      const backlog = () => Promise.all(queues.map(async (queue) => (await channel.checkQueue(queue)).messageCount));
      // One that it has neither acknowledged nor parked is back in its queue after a stop. It may only have been under way.
      for (let starts = 1; starts <= 3; starts++) {
        if (starts > 1) await setup.service.start();
        await eventually(async () => expect(await backlog()).toEqual([0, 0]));
        await sleep(starts * 500);
        expect(await setup.service.stop()).toEqual({ code: 0, signal: null });
        if ((await backlog()).every((count) => count === 0)) break;
      }
      expect(await backlog()).toEqual([0, 0]);
    },
    TIME_LIMIT_MS,
  );
});
