import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { createClient, ExactNumber, ShiftlineError } from '../../src/sdk/client/index.ts';
import { eventually, onCleanup, onEmbedded, ROOT, run, unique } from '../support/index.ts';

const planDefinition = {
  items: [
    { fromState: 'INIT', stateName: 'OPEN' },
    { fromState: 'OPEN', stateName: 'CLOSED' },
  ],
};
const range = (length: number) => Array.from({ length }, (_, index) => index);

/** Stands before the service. `faults` says what becomes of the next requests, one each. */
async function proxyTo(target: string, faults: ('loseAnswer' | 'hang' | number)[] = []) {
  const seen = [];
  const server = createServer((request, response) => {
    const { url, method, headers } = request;
    seen.push({ url, headers });
    const fault = faults.shift();
    if (fault === 'hang') return;
    if (typeof fault === 'number') return void response.writeHead(fault).end('<html>');
    const onward = forward(target + url, { method, headers, agent: false }, (answer) => {
      if (fault) answer.resume().on('end', () => response.destroy());
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { seen, url: `http://127.0.0.1:${server.address().port}` };
}

onEmbedded('the client', (setup) => {
  let client: ReturnType<typeof createClient>;
  let planName: string;
  const close = ({ id }) => client.shiftPipeline({ pipelineId: id, toState: 'CLOSED' });
  const all = async (query = {}) => (await client.listPipelines({ planName, limit: 1000, ...query })).items;
  beforeEach(async () => {
    client = createClient({ url: `${setup.service.url}/api/workflow/` });
    planName = unique('plan');
    await client.registerPlan({ name: planName, planDefinition });
  });

  test('keeps numbers and keys as they are, in batches and out of them', async () => {
    const exact = new ExactNumber('0.12345678901234567890123');
    const params = { big: 3544790567247868102n, exact, plain: 1.5, at: new Date(0), ['__proto__']: 'a\n\0😀' };
    const made = await client.initPipeline({ planName, params });
    const expected = { ...params, big: new ExactNumber('3544790567247868102'), at: '1970-01-01T00:00:00.000Z' };
    for (const pipeline of [made, await client.getPipeline(made.id)]) {
      expect(Object.entries(pipeline.params)).toEqual(Object.entries(expected));
    }
  });

  test('throws one class of error, with the code', async () => {
    const { id } = await client.initPipeline({ planName });
    const error = await close({ id }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ShiftlineError);
    expect(error).toMatchObject({ code: 'INVALID_TRANSITION', details: { allowed: ['OPEN'] }, isTransient: false });
    await expect(client.getPipeline('../plan')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(client.getPipeline('')).rejects.toMatchObject({ code: 'BAD_REQUEST' });
    await expect(client.listPipelines({ phase: 'runing' })).rejects.toThrow('Did you mean "running"');
    await expect(client.initPipeline({ planName, params: { tags: new Set() } })).rejects.toThrow('"tags" is a Set');
    expect(() => createClient({ url: 'localhost:5000' })).toThrow('http://host:5000');
  });

  test('refuses a bad id with the same error when a list is looped over', async () => {
    const items = createClient({ url: setup.service.url }).listTransactions('..')[Symbol.asyncIterator]();
    await expect(items.next()).rejects.toMatchObject({ code: 'BAD_REQUEST' });
  });

  test('shares requests among concurrent calls, and iterates over pages', async () => {
    const proxy = await proxyTo(setup.service.url);
    const shared = createClient({ url: proxy.url });
    const made = await Promise.all(range(1100).map((n) => shared.initPipeline({ planName, params: { n } })));
    expect(made.map(({ params }) => params.n)).toEqual(range(1100));
    expect(proxy.seen).toHaveLength(2);

    const listed = new Set();
    for await (const { id } of shared.listPipelines({ planName, limit: 400 })) listed.add(id);
    expect([listed.size, proxy.seen.length]).toEqual([1100, 5]);
  });

  test('lets no wrong, deep or huge call fail another', async () => {
    const nested = (levels: number) => range(levels).reduce((inner) => ({ inner }), {});
    const text = (length: number) => ({ text: '語'.repeat(length) });
    const given = [{}, 7, nested(62), nested(70), text(1_500_000), text(200_000), ...Array(18).fill(text(90_000))];
    const outcomes = await Promise.allSettled(given.map((params) => client.initPipeline({ planName, params })));
    const codes = outcomes.map((outcome) => outcome.reason?.code ?? 'ok');
    expect(codes).toEqual(['ok', 'BAD_REQUEST', 'ok', 'TOO_LARGE', 'TOO_LARGE', ...Array(19).fill('ok')]);
  });

  test('answers each wait as its pipeline ends, though they share a request', async () => {
    const proxy = await proxyTo(setup.service.url);
    const shared = createClient({ url: proxy.url });
    const start = (correlationId) => shared.initPipeline({ planName, toState: 'OPEN', correlationId }, { wait: '1h' });
    const waits = { slow: start('slow'), fast: start('fast') };
    await eventually(async () => (await all()).length === 2);
    for (const correlationId of ['fast', 'slow']) {
      await close((await all({ correlationId }))[0]);
      expect(await waits[correlationId]).toMatchObject({ correlationId, phase: 'completed' });
    }
    expect(proxy.seen).toHaveLength(1);
    expect((await client.initPipeline({ planName }, { wait: '20ms' })).phase).toBe('running');
  });

  test('a streamed batch is JSON as a whole', async () => {
    const commands = [{ op: 'init', planName }, { op: 'nonsense' }];
    const answers = await setup.api.send('/batch?stream=true&wait=50ms', { commands });
    expect(answers).toMatchObject([
      { index: 1, status: 'BAD_REQUEST' },
      { index: 0, data: { phase: 'running' } },
    ]);
    expect(await setup.api.send('/batch?stream=true', { commands: [] })).toEqual([]);
    const inOrder = await client.batch({ commands }, { wait: '1ms', brief: 'true' });
    expect(inOrder).toMatchObject([{ data: null, status: null }, { status: 'BAD_REQUEST' }]);
  });

  test('repeats a call whose answer was lost, and it takes effect once', async () => {
    const faults = ['loseAnswer', 502, 'hang'];
    const flaky = createClient({ url: (await proxyTo(setup.service.url, faults)).url, timeout: '300ms' });
    const { id } = await flaky.initPipeline({ planName });
    expect((await all()).map((pipeline) => pipeline.id)).toEqual([id]);
    faults.push('loseAnswer');
    expect((await flaky.shiftPipeline({ pipelineId: id, toState: 'OPEN' })).sequence).toBe(1);
    faults.push('loseAnswer');
    expect((await flaky.cancelPipeline(id)).phase).toBe('cancelled');
    // A handler's context has a null `correlationId` where its pipeline has none.
    faults.push('loseAnswer');
    await flaky.initPipeline({ planName, correlationId: null });
    expect(await all()).toHaveLength(2);
  });

  test('keeps the spelling of numbers in the feed too, where it is asked to', async () => {
    const params = { price: new ExactNumber('1.10') };
    const { id: pipelineId } = await client.initPipeline({ planName });
    const onOpen = () => void client.shiftPipeline({ pipelineId, toState: 'OPEN', params });
    let seen: unknown;
    for await (const { transaction } of createClient({ url: client.url, numbers: 'spelling' }).readFeed({ onOpen })) {
      seen = transaction.params;
      if (transaction.pipelineId === pipelineId) break;
    }
    expect(seen).toStrictEqual(params);
  });

  test('goes past a request that hangs, stops on a signal, and gives up in the end', async () => {
    const proxy = await proxyTo(setup.service.url, ['hang', undefined, 404, ...Array(50).fill(503)]);
    const flaky = createClient({ url: proxy.url, retryFor: '100ms', apiKey: 'for-this-one\n' });
    const controller = new AbortController();
    const hung = flaky.initPipeline({ planName }, { signal: controller.signal });
    await eventually(() => proxy.seen.length === 1);
    expect((await flaky.initPipeline({ planName })).phase).toBe('running');
    controller.abort(new Error('enough'));
    await expect(hung).rejects.toThrow('enough');
    await expect(flaky.listPlans()).rejects.toMatchObject({ code: 'UNREACHABLE', isTransient: false });
    await expect(flaky.listPlans()).rejects.toThrow('answered HTTP 503');
    expect(proxy.seen[0].headers.authorization).toBe('Bearer for-this-one');
  });

  test("works on fetch, as in a browser, and sends the environment's key to its own service only", async () => {
    const [own, other] = await Promise.all([proxyTo(setup.service.url), proxyTo(setup.service.url)]);
    const script = `
      import { createClient } from 'shiftline/client';
      delete process.getBuiltinModule;
      const { id } = await createClient().initPipeline({ planName: '${planName}', params: { n: 2n ** 64n } });
      console.log(String((await createClient({ url: '${other.url}' }).getPipeline(id)).params.n));`;
    const env = { SHIFTLINE_URL: own.url, SHIFTLINE_API_KEY: 'secret' };
    const output = await run(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT, env });
    expect(output).toBe('18446744073709551616\n');
    expect(own.seen[0].headers).toMatchObject({ authorization: 'Bearer secret', 'user-agent': 'node' });
    expect(other.seen[0].headers.authorization).toBeUndefined();
  });
});
