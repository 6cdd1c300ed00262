import { randomBytes } from 'node:crypto';
import { rpcServer } from '../service/foreign-support.ts';
import { startCollector } from '../support/collector.js';
import {
  consume,
  describeReal,
  eventually,
  poll,
  ROOT,
  realEnv,
  startProcess,
  startService,
  unique,
} from '../support/index.ts';

let collector: Awaited<ReturnType<typeof startCollector>>;
beforeAll(async () => {
  collector = await startCollector();
});

const tracing = (more = {}) => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  OTEL_BSP_SCHEDULE_DELAY: '20',
  ...more,
});
const oneStep = (action, more = {}) => ({
  items: [
    { fromState: 'INIT', stateName: 'WORKING', on: 'done', itemActions: [action].flat() },
    { fromState: 'WORKING', stateName: 'DONE', on: 'done' },
  ],
  ...more,
});
const newCaller = (flags = '01') => {
  const traceId = randomBytes(16).toString('hex');
  return { traceId, headers: { traceparent: `00-${traceId}-00f067aa0ba902b7-${flags}`, tracestate: 'shop=1' } };
};

/** Each span of a trace as the names from its root down to it. */
function pathsOf(traceId: string): string[] {
  const spans = collector.spans.filter((span) => span.traceId === traceId);
  const path = ({ name, parentSpanId }) => {
    const parent = spans.find(({ spanId }) => spanId === parentSpanId);
    return parent ? `${path(parent)} > ${name}` : name;
  };
  return spans.map(path).sort();
}

async function followsAnOrder(service) {
  const [queue, plan] = [unique('pay'), unique('order')];
  const charge = {
    queueName: queue,
    addressName: 'charge',
    input: { card: '${params.card}' },
    retry: { delay: '1ms' },
  };
  const child = {
    name: 'child',
    planDefinition: oneStep({ queueName: queue, addressName: 'receipt' }, { sensitive: ['results.receipt'] }),
  };
  const planDefinition = oneStep([charge, child], { sensitive: ['card'], output: '${results.charge}' });
  await service.api.send('/plan/register', { name: plan, planDefinition });
  const init = { planName: plan, params: { card: 'canary-card', password: 'canary-word', essay: 'é'.repeat(2000) } };
  const settings = { collector: collector.url, url: service.url, amqpUrl: service.env.AMQP_URL ?? null, queue, init };
  startProcess(process.execPath, [`${ROOT}test/telemetry/traced-program.js`, JSON.stringify(settings)], { env: {} });

  const { traceId, data } = await eventually(
    () => collector.spans.find(({ name }) => name === `init ${plan}`) ?? false,
    { timeout: 50_000 },
  );
  const [top, work] = [`checkout > init ${plan}`, `send ${queue} > process ${queue}`];
  await eventually(() =>
    expect(pathsOf(traceId)).toEqual(
      expect.arrayContaining([
        `${top} > ${work} > fail charge`,
        `${top} > taskDue charge`,
        `${top} > ${work} > bank`,
        `${top} > ${work} > complete charge`,
        `${top} > init ${plan}/child > ${work} > complete receipt`,
        `${top} > pipeline ${plan}`,
      ]),
    ),
  );
  const span = (wanted) => collector.spans.find((each) => each.traceId === traceId && each.name === wanted);
  expect(data.input).toMatch(/^{"card":"\[redacted]","password":"\[redacted]","essay":"é+$/);
  expect([1023, 1024]).toContain(Buffer.byteLength(data.input));
  expect(span('fail charge')).toMatchObject({
    status: { code: 2 },
    data: { error: '{"message":"Card [redacted] was declined"}' },
  });
  const output = '{"note":"[redacted]","apiKey":"[redacted]"}';
  expect([span('complete charge').data, span(`pipeline ${plan}`).data]).toEqual([{ output }, { output }]);
  expect(Buffer.concat(collector.bodies).toString()).not.toContain('canary');
}

test("a message's span shows no short secret that an earlier report repeats", async () => {
  const { api } = await startService(tracing());
  const [queueName, name] = [unique('pay'), unique('order')];
  const step = (fromState, stateName, ...itemActions) => ({ fromState, stateName, on: 'done', itemActions });
  const items = [
    step('INIT', 'A', { queueName, addressName: 'check', input: '${params.pin}' }),
    step('A', 'B', { queueName, addressName: 'all' }, { queueName, addressName: 'one', input: '${results.check}' }),
    step('B', 'C'),
  ];
  await api.send('/plan/register', { name, planDefinition: { items, sensitive: ['pin'] } });
  await api.send('/pipeline/init', { planName: name, params: { pin: 'canary', id: 7 } });
  poll(api, queueName, ({ taskId }) => api.send('/task/complete', { taskId, result: 'saw canary' }));
  await eventually(
    () =>
      expect(
        collector.spans.flatMap((span) => (span.name === `send ${queueName}` ? span.data.input : [])).sort(),
      ).toEqual([
        '"[redacted]"',
        '{"input":"[redacted]"}',
        '{"params":{"pin":"[redacted]","id":7},"results":{"check":"[redacted]"}}',
      ]),
    { timeout: 50_000 },
  );
}, 120_000);

describeReal('traces on Postgres and RabbitMQ', () => {
  let env: Record<string, string>;
  beforeAll(async () => {
    env = await realEnv();
  }, 120_000);

  test('follow a pipeline through polling, and its outbox through another replica and RabbitMQ', async () => {
    const first = await startService(
      tracing({ DATABASE_URL: env.DATABASE_URL, OTEL_TRACES_SAMPLER: 'PARENTBASED_ALWAYS_OFF' }),
    );
    await followsAnOrder(first);
    const queue = unique('late');
    await first.api.send('/plan/register', {
      name: queue,
      planDefinition: oneStep({ queueName: queue, addressName: 'a' }),
    });
    const [sampled, unsampled] = [newCaller(), newCaller('00')];
    for (const { headers } of [sampled, unsampled, { headers: { traceparent: 'junk' } }]) {
      await first.api.send('/pipeline/init', { planName: queue, params: { n: 1 } }, { headers });
    }
    await first.stop();

    const second = await startService(tracing({ ...env, OTEL_SERVICE_NAME: 'second' }));
    const { received } = await consume(env.AMQP_URL, queue, ({ taskId }) =>
      second.api.send('/task/complete', { taskId }),
    );
    const request = 'POST /api/workflow/pipeline/init';
    const top = `${request} > init ${queue}`;
    await eventually(() =>
      expect(pathsOf(sampled.traceId)).toEqual([
        request,
        top,
        `${top} > complete a`,
        `${top} > pipeline ${queue}`,
        `${top} > send ${queue}`,
      ]),
    );
    const sent = collector.spans.filter(({ name }) => name === `send ${queue}`);
    expect(sent).toMatchObject([{ service: 'second', data: { input: '{"params":{"n":1},"results":{}}' } }]);
    await eventually(() => expect(received).toHaveLength(3));
    expect(received.map(({ properties }) => properties.headers)).toEqual(
      expect.arrayContaining([
        { traceparent: `00-${sampled.traceId}-${sent[0].spanId}-01`, tracestate: 'shop=1' },
        { traceparent: expect.stringMatching(`^00-${unsampled.traceId}-.{16}-00$`), tracestate: 'shop=1' },
      ]),
    );
    await followsAnOrder(second);
  }, 120_000);
});

describeReal('a step on an existing service', () => {
  test('is traced without the secrets in its routing key, its headers or its answer', async () => {
    const env = await realEnv();
    const { api } = await startService({ ...env, ...tracing() });
    const server = await rpcServer(env.AMQP_URL, (_, { routingKey }) => ({ routingKey }));
    await server.channel.bindQueue(server.queue, 'amq.topic', '#');
    const action = {
      name: 'ask',
      exchange: 'amq.topic',
      format: 'json',
      routingKey: '${params.key}',
      headers: { key: '${params.key}' },
    };
    await api.send('/plan/register', { name: 'ask', planDefinition: oneStep(action, { sensitive: ['key'] }) });
    const { traceId, headers } = newCaller();
    await api.send('/pipeline/init', { planName: 'ask', params: { key: 'canary-routing-key' } }, { headers });

    await eventually(() => expect(pathsOf(traceId).join()).toMatch(/init ask > answer ask.*init ask > send amq.topic/));
    expect(server.requests[0].headers.traceparent).toContain(traceId);
    expect(JSON.stringify(collector.spans)).not.toContain('canary-routing-key');
  });
});
