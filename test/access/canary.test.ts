/** A canary goes in as a sensitive param. Then everything that comes out is searched for it. */
import { createClient } from '../../src/sdk/client/index.ts';
import { eventually, onCleanup, onReal, openChannel } from '../support/index.ts';
import { operationsOf } from './operations.ts';

const CANARY = 'canary-7f3a';
const FOUND = /canary/i;
const API_KEYS = JSON.stringify([
  { name: 'admin', key: 'admin-key', permissions: ['*'] },
  { name: 'reader', key: 'reader-key', permissions: ['read'] },
]);

const action = (addressName: string, more = {}) => ({
  queueName: 'work',
  addressName,
  retry: { maxAttempts: 1 },
  ...more,
});
const step = (fromState: string, stateName: string, more = {}) => ({ fromState, stateName, on: 'done', ...more });
const child = { items: [step('INIT', 'A', { itemActions: [action('inner')] }), step('A', 'B')], output: '${params}' };
const planDefinition = {
  sensitive: ['token', 'results.otp'],
  mcp: true,
  params: { type: 'object', properties: { token: { type: 'string', maxLength: 20 } } },
  items: [
    step('INIT', 'HOLDING', {
      set: { upper: '${params.token.upperAscii()}' },
      itemActions: [action('hold', { compensate: action('release') }), { name: 'sub', plan: child }],
    }),
    step('HOLDING', 'CHARGING', { itemActions: [action('charge', { input: { token: '${params.token}' } })] }),
    step('CHARGING', 'BROKEN', { when: "params.fate == 'stuck' && params.fate.matches('(' + params.token)" }),
    step('CHARGING', 'WAITING', { when: "params.fate == 'wait'" }),
    step('CHARGING', 'PAID', {
      itemActions: [action('receipt'), { emit: 'paid' }, { emit: 'paid', input: { charge: '${results.charge}' } }],
    }),
    { fromState: 'WAITING', on: { signal: 'otp' }, assign: { code: '${results.otp}' } },
    { fromState: 'WAITING', stateName: 'PAID' },
  ],
  output: { token: '${params.token}', charge: '${results.charge}' },
  onFailure: [action('apologise'), { emit: 'failed', input: { error: '${error}' } }],
};
const FATES = { pay: 'completed', decline: 'failed', stuck: 'stuck', wait: 'running', garble: 'failed' };
const paramsFor = (fate: string) => ({ token: CANARY, fate, bulk: fate === 'decline' ? 'x'.repeat(40_000) : '' });

/** Gathers a stream's text until the test ends. */
async function follow(url: string) {
  const feed = { text: '' };
  const ending = new AbortController();
  onCleanup(() => ending.abort());
  const { body } = await fetch(url, { headers: { authorization: 'Bearer reader-key' }, signal: ending.signal });
  const gather = new WritableStream({
    write(chunk) {
      feed.text += chunk;
    },
  });
  body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(gather)
    .catch(() => {});
  return feed;
}

onReal(
  'a canary in a sensitive param',
  (setup) => {
    /** Each thing that left the service, under where it came out. */
    const seen: [where: string, text: string][] = [];
    const admin = () => setup.api.withKey('admin-key');
    async function call(method: string, path: string, body?: unknown, options = {}) {
      const answer = await admin().request(method, path, body, options);
      seen.push([`${method} ${path}`, `${[...answer.headers]} ${answer.text}`]);
      return answer;
    }
    const post = (path: string, body: unknown) => call('POST', path, body);

    /** Consumers that repeat the canary wherever they can. */
    async function work({ taskId, attempt, addressName, pipelineId }) {
      const { fate } = (await admin().read(`/pipeline/${pipelineId}`)).params;
      const echo = { message: `About ${CANARY}`, details: { [CANARY]: [CANARY.toUpperCase()] } };
      if (addressName === 'charge' && fate === 'decline') await post('/task/fail', { taskId, attempt, error: echo });
      else if (addressName === 'charge' && fate === 'garble')
        reply(JSON.stringify({ op: 'shift', taskId, pipelineId, toState: CANARY }));
      else if (addressName === 'hold') await post('/task/complete', { taskId, result: 1 });
      else await post('/batch', { commands: [{ op: 'complete', taskId, result: echo }] });
    }
    let reply: (text: string) => void;

    test('reaches the message that asks for it, and a caller who may reveal it, and nothing else', async () => {
      const channel = await openChannel(setup.service.env.AMQP_URL);
      reply = (text) => channel.sendToQueue('shiftline.replies', Buffer.from(text));
      const { received } = await setup.work('work', work);
      const register = { name: 'pay', planDefinition };
      const { id: planId } = (await post('/plan/register', register)).data;

      const listener = { items: [step('INIT', 'HEARD')], triggers: [{ event: 'paid' }, { event: 'failed' }] };
      await post('/plan/register', { name: 'listener', planDefinition: listener });
      const events: string[] = [];
      const { queue } = await channel.assertQueue('', { exclusive: true });
      await channel.assertExchange('shiftline.events', 'topic');
      await channel.bindQueue(queue, 'shiftline.events', '#');
      await channel.consume(queue, ({ content, properties }) =>
        events.push(`${content} ${JSON.stringify(properties)}`),
      );
      const feed = await follow(`${setup.service.url}/api/workflow/feed`);

      const tool = (name: string, given: object) =>
        call(
          'POST',
          '/mcp',
          { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: given } },
          { root: true },
        );
      const runs = [paramsFor('pay'), paramsFor('decline'), { token: CANARY.repeat(2) }].map(async (params) => {
        const [run, called] = await Promise.all([post('/run/pay', params), tool('pay', params)]);
        return [run.http, JSON.parse(called.text).result.isError ?? false];
      });
      expect(await Promise.all(runs)).toEqual([
        [200, false],
        [502, true],
        [422, true],
      ]);

      const ids: Record<string, string> = {};
      for (const [fate, phase] of Object.entries(FATES)) {
        const id = (await post('/pipeline/init', { planName: 'pay', params: paramsFor(fate) })).data.id;
        ids[fate] = id;
        await eventually(async () => {
          const { data } = await call('GET', `/pipeline/${id}`);
          expect([data.phase, data.sequence > (fate === 'wait' ? 2 : 1)]).toEqual([phase, true]);
        });
      }
      await post('/pipeline/signal', { pipelineId: ids.wait, name: 'otp', payload: 'second-canary' });

      await post('/pipeline/signal', { key: 'nobody', name: 'otp', payload: CANARY });

      const refused = [
        await post('/pipeline/init', { planName: 'pay', params: { token: CANARY.repeat(2) } }),
        await post('/pipeline/init', `{"params": {"token": ${CANARY}}}`),
        await post('/pipeline/shift', { pipelineId: ids.wait, toState: 'PAID', params: { token: `${CANARY}!` } }),
      ];
      expect(refused.map(({ http }) => http)).toEqual([422, 400, 409]);
      reply(`{"op": "complete", "result": ${CANARY}}`);
      await channel.assertQueue('shiftline.parked');
      await eventually(async () => {
        const parked = await channel.get('shiftline.parked');
        seen.push(['a parked reason', parked.properties.headers.reason]);
        channel.nack(parked);
      });

      const revealed = await createClient({ url: setup.service.url, apiKey: 'admin-key' }).getPipeline(ids.pay, {
        reveal: true,
      });
      expect(revealed.output).toMatchObject({ token: CANARY, charge: { message: `About ${CANARY}` } });

      // A draft that hides nothing, and tries to bring the value out in an error.
      const error = { message: '${params.token} ${params.upper}' };
      const draft = { ...planDefinition, sensitive: [], states: { PAID: { end: 'failed', error } } };
      expect((await post('/plan/rehearse', { name: 'pay', planDefinition: draft })).data.divergedCount).toBeGreaterThan(
        0,
      );
      const next = (await post('/plan/register', { name: 'pay', planDefinition: draft })).data;
      expect((await post(`/pipeline/${ids.wait}/migrate`, { planId: next.id })).http).toBe(200);
      await post(`/pipeline/${ids.wait}/pause`, { reason: 'Looking into it' });

      const { tools } = JSON.parse(
        (await call('POST', '/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' }, { root: true })).text,
      ).result;
      for (const { name } of tools.filter(({ inputSchema }) => inputSchema.properties?.pipelineId)) {
        for (const pipelineId of Object.values(ids))
          expect((await tool(name, { pipelineId })).text).not.toContain('isError');
      }
      // Three were paid, with two events each, and four failed.
      await eventually(async () => {
        expect(events).toHaveLength(10);
        expect(await admin().list('/pipeline?planName=listener')).toHaveLength(10);
        expect(feed.text.match(/"toState":"HEARD"/g)).toHaveLength(10);
      });

      const idsOf = async (resource: string) => (await admin().list(`/${resource}`)).map(({ id }) => id);
      const known = { pipeline: await idsOf('pipeline'), task: await idsOf('task'), plan: [planId] };
      const operations = await operationsOf(admin());
      const pathsOf = ({ method, path }) => {
        const resource = /(\w+)\/{id}/.exec(path)?.[1];
        const targets = method === 'GET' ? known : { ...known, pipeline: Object.values(ids) };
        return (targets[resource] ?? ['none']).map((id) => path.replace(/{\w+}/, id));
      };
      const isStream = ({ responses }) => 'text/event-stream' in (responses[200].content ?? {});
      const reads = operations.filter((operation) => operation.method === 'GET' && !isStream(operation));
      const readAll = () =>
        Promise.all(reads.flatMap(pathsOf).map((path) => call('GET', path, undefined, { root: true })));
      await readAll();

      for (const operation of reads.filter(({ canReveal }) => canReveal)) {
        const ask = (key: string) =>
          Promise.all(
            pathsOf(operation).map((path) => setup.api.withKey(key).get(`${path}?reveal=true`, { root: true })),
          );
        expect(new Set((await ask('reader-key')).map(({ http }) => http))).toEqual(new Set([403]));
        expect([operation.path, (await ask('admin-key')).some(({ text }) => FOUND.test(text))]).toEqual([
          operation.path,
          true,
        ]);
      }

      // Every other route, with the first of these bodies that it understands. A purge would leave nothing to look at.
      const bodies = [
        { reason: 'A test' },
        {},
        { toState: 'WAITING', reason: 'A test' },
        { planId },
        { taskId: known.task[0], attempt: 1 },
        { taskId: known.task[0] },
      ];
      const writes = operations.filter(({ method, path }) => method !== 'GET' && !path.includes('/run/'));
      const isPurge = ({ path }) => Number(path.endsWith('/purge'));
      for (const operation of writes.toSorted((left, right) => isPurge(left) - isPurge(right))) {
        if (isPurge(operation)) await readAll();
        await Promise.all(
          pathsOf(operation).map(async (path) => {
            for (const body of bodies)
              if ((await call(operation.method, path, body, { root: true })).http !== 400) break;
          }),
        );
      }

      for (const { task, properties } of received) {
        const { input, ...rest } = task;
        if (task.addressName === 'charge') expect(input).toEqual({ token: CANARY });
        seen.push([
          `a message to ${task.addressName}`,
          JSON.stringify([task.addressName === 'charge' ? rest : task, properties]),
        ]);
      }
      expect(new Set(received.map(({ task }) => task.addressName)).size).toBe(6);
      seen.push(['the feed', feed.text], ['events', events.join()]);
      seen.push(['the log', setup.service.logs()], ['metrics', (await admin().get('/metrics', { root: true })).text]);
      const leaks = seen.flatMap(([where, text]) =>
        FOUND.test(text) ? `${where}: ${/.{0,80}canary.{0,20}/i.exec(text)}` : [],
      );
      expect(leaks).toEqual([]);
    });
  },
  { API_KEYS, LOG_LEVEL: 'debug' },
);
