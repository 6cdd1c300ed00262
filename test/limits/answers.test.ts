/** Answers that are large, many, or never read. */
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { item, register, times } from '../service/scenarios.ts';
import { describeWith, eventually, freshDatabase, onCleanup, unique } from '../support/index.ts';
import { expectUnharmed, MIB, startSmallReplica } from './replica.ts';

const TIMEOUT_MS = 180_000;
const textOf = (bytes: number) => ({ text: 'x'.repeat(bytes) });

describeWith(['postgres'], 'a replica with 512 MiB of heap', () => {
  let service: Awaited<ReturnType<typeof startSmallReplica>>;
  let api: typeof service.api;
  beforeEach(async () => {
    service = await startSmallReplica({ DATABASE_URL: await freshDatabase() });
    api = service.api;
  }, TIMEOUT_MS);
  const check = (name: string, body: () => Promise<void>) =>
    test(name, () => body().finally(() => expectUnharmed(service)), TIMEOUT_MS);

  function requestText(path: string, body?: object) {
    const json = body ? JSON.stringify(body) : '';
    const target = path === '/mcp' ? path : `/api/workflow${path}`;
    return `${body ? 'POST' : 'GET'} ${target} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${json.length}\r\n\r\n${json}`;
  }

  /** Sends requests, and reads no more than the start of the first answer. */
  async function stall(requests: string) {
    const socket = connect(Number(new URL(service.url).port), '127.0.0.1').on('error', () => {});
    onCleanup(() => socket.destroy());
    socket.write(requests);
    await once(socket, 'readable');
    return { socket, http: Number(String(socket.read(12)).slice(9)) };
  }
  const stallMany = (count: number, path: string, body?: object) => times(count, () => stall(requestText(path, body)));
  const statusesOf = (clients: { http: number }[]) => [...new Set(clients.map(({ http }) => http))].sort();

  async function startMany(count: number, planName: string, params: object, toState?: string) {
    const ids: string[] = [];
    while (ids.length < count) ids.push((await api.send('/pipeline/init', { planName, params, toState })).id);
    return ids;
  }
  const looping = () => register(api, [item('INIT', 'A'), item('A', 'A'), item('A', 'END')]);
  /** An answer with 4 MB of data and this definition is more than the kernel's buffers take for a client. */
  const withLongDefinition = () =>
    register(api, [item('INIT', 'A'), item('A', 'A'), { ...item('A', 'END'), set: textOf(3_000_000) }]);

  /** The answers without their long texts, with which they would not fit in one string. */
  async function sendBatch(query: string, commands: object[]) {
    const response = await fetch(`${service.url}/api/workflow/batch${query}`, {
      method: 'POST',
      body: JSON.stringify({ commands }),
    });
    let text = '';
    for await (const part of response.body.pipeThrough(new TextDecoderStream())) text += part.replace(/x{9,}/g, '');
    return JSON.parse(text).data;
  }

  check('serves others beside ninety clients that do not read a large page', async () => {
    const planName = await looping();
    await startMany(40, planName, textOf(300_000));
    expect(statusesOf(await stallMany(90, '/pipeline?limit=1000'))).toContain(200);

    expect((await api.post('/pipeline/init', { planName, params: textOf(4_000_000) })).http).toBe(200);
    const small = await api.send('/pipeline/init', { planName: await looping() });
    expect((await api.read(`/pipeline/${small.id}`)).id).toBe(small.id);
    expect(await api.list(`/pipeline?planName=${small.planName}`)).toHaveLength(1);
  });

  check('takes an init beside four clients that do not read the answer to theirs', async () => {
    const planName = await withLongDefinition();
    const large = { planName, params: textOf(4_150_000) };
    await stallMany(4, '/pipeline/init', large);
    expect((await api.post('/pipeline/init', { planName, params: textOf(300_000) })).http).toBe(200);

    const repeated = { op: 'init', planName, correlationId: 'one', params: textOf(1_000_000) };
    const { id: pipelineId } = (await api.send('/batch', { commands: [repeated] }))[0].data;
    const commands = [...Array(4).fill(repeated), ...Array(8).fill({ op: 'shift', pipelineId, toState: 'A' })];
    await stallMany(4, '/batch', { commands });
    expect((await api.post('/pipeline/init', { planName, params: textOf(300_000) })).http).toBe(200);
  });

  check('drops a stalled reader, gives its tasks to the next poller, and keeps a slow reader', async () => {
    const queueName = unique('queue');
    const planName = await register(api, [item('INIT', 'A', queueName), item('A', 'END')]);
    await startMany(3, planName, textOf(4_000_000), 'A');
    const poll = { queueName, max: 10, lease: '1h' };
    await stall(requestText('/task/poll', poll));
    expect(await api.send('/task/poll', poll)).toHaveLength(1);

    const slow = await fetch(`${service.url}/api/workflow/pipeline`);
    let [received, isBack] = [0, false];
    const reading = (async () => {
      for await (const part of slow.body) {
        received += part.length;
        if (!isBack) await sleep((part.length / (100 * 1024)) * 1000);
      }
    })();
    expect(await api.send('/task/poll', { ...poll, wait: '1m' })).toHaveLength(2);
    await sleep(5000);
    expect(received).toBeLessThan(6 * MIB);
    isBack = true;
    await reading;
    expect(received).toBe(Number(slow.headers.get('content-length')));
  });

  check('refuses large answers, before their commands do anything, until their readers leave', async () => {
    const [pipelineId] = await startMany(1, await withLongDefinition(), textOf(4_000_000), 'A');
    const planName = await looping();
    const shift = { pipelineId, toState: 'A' };
    const shifts = await stallMany(150, '/pipeline/shift', shift);
    const reads = await stallMany(20, `/pipeline/${pipelineId}`);
    expect([statusesOf(shifts), statusesOf(reads)]).toEqual([[200, 429], [429]]);
    expect((await api.post('/pipeline/init', { planName })).http).toBe(200);

    for (const { socket } of [...shifts, ...reads]) socket.destroy();
    const { sequence } = await eventually(() => api.read(`/pipeline/${pipelineId}`));
    expect(sequence).toBe(1 + shifts.filter(({ http }) => http === 200).length);
  });

  check('frees the answers of a pipelined connection that ends', async () => {
    const [id] = await startMany(1, await withLongDefinition(), textOf(4_000_000));
    const { socket } = await stall(requestText(`/pipeline/${id}`).repeat(30));
    await eventually(async () => (await api.get(`/pipeline/${id}`)).http === 429);
    socket.destroy();
    await eventually(async () => (await api.get(`/pipeline/${id}`)).http === 200);
  });

  check('answers a thousand shifts of a large pipeline in one batch, in order', async () => {
    const [pipelineId] = await startMany(1, await looping(), textOf(1_000_000), 'A');
    const commands = Array(1000).fill({ op: 'shift', pipelineId, toState: 'A' });
    const answers = await sendBatch('', commands);
    expect(answers.map(({ data }) => data.sequence)).toEqual(commands.map((_, index) => index + 2));

    await stallMany(20, '/batch?stream=true', { commands });
    expect((await api.post('/pipeline/init', { planName: await looping() })).http).toBe(200);
  });

  check('answers the claims of 600 MB of messages in one batch', async () => {
    const queueName = unique('queue');
    const planName = await register(api, [
      item('INIT', 'A', queueName, { idempotent: false, timeout: '1h' }),
      item('A', 'END'),
    ]);
    await startMany(300, planName, textOf(2_000_000), 'A');
    const commands = (await api.list('/task')).map(({ id }) => ({ op: 'claim', taskId: id, claimId: 'mine' }));
    const answers = await sendBatch('?stream=true', commands);
    expect(answers.map(({ index, data }) => [index, data.taskId]).sort()).toEqual(
      commands.map(({ taskId }, index) => [index, taskId]).sort(),
    );
  });

  check('holds the answers of forty queues whose pollers do not read', async () => {
    const queues = Array.from({ length: 40 }, () => unique('queue'));
    const itemActions = queues.map((queueName) => ({ queueName, addressName: 'work' }));
    const planName = await register(api, [{ ...item('INIT', 'A'), itemActions }, item('A', 'END')]);
    await startMany(16, planName, textOf(1_000_000), 'A');
    await Promise.all(queues.map((queueName) => stallMany(4, '/task/poll', { queueName, max: 1000 })));

    const queueName = unique('small');
    await startMany(1, await register(api, [item('INIT', 'A', queueName), item('A', 'END')]), {}, 'A');
    expect(await api.send('/task/poll', { queueName })).toHaveLength(1);
  });

  check('ends a thousand waits for a pipeline that has grown large', async () => {
    const planName = await looping();
    const start = { planName, toState: 'A', correlationId: 'one' };
    const { id: pipelineId } = await api.send('/pipeline/init', start);
    const batch = sendBatch('?wait=1m', Array(200).fill({ op: 'init', ...start }));
    const repeats = stallMany(300, '/pipeline/init?wait=1m', start);
    // Nothing tells when a wait has begun. Inits go first, as a replica that is busy accepting connections sheds them.
    await sleep(3000);
    const waits = stallMany(500, `/pipeline/${pipelineId}?wait=1m`);
    await sleep(3000);
    await api.send('/pipeline/shift', { pipelineId, toState: 'END', params: textOf(4_000_000) });
    expect(statusesOf(await waits)).toContain(429);
    expect(statusesOf(await repeats)).toContain(200);
    expect((await batch).filter(({ data }) => data.phase === 'completed')).toHaveLength(200);
  });

  check('holds stalled readers of the feed, of a file and of MCP', async () => {
    const planName = await looping();
    const file = await api.send('/file', Buffer.alloc(20 * MIB));
    const feed = await fetch(`${service.url}/api/workflow/feed`);
    const after = /id: (.+)/.exec(new TextDecoder().decode((await feed.body.getReader().read()).value))[1];
    const ids = await startMany(5, planName, {});
    for (const pipelineId of ids) await api.send('/pipeline/shift', { pipelineId, toState: 'A', params: textOf(4e6) });

    const params = { name: 'shiftline_status', arguments: { pipelineId: ids[0] } };
    const calls = Array.from({ length: 100 }, (_, id) => ({ jsonrpc: '2.0', id, method: 'tools/call', params }));
    await stallMany(5, '/mcp', calls);
    for (let count = 0; count < 30; count++) await stall(requestText(`/feed?after=${after}`));
    expect(statusesOf(await stallMany(500, `/file/${file.id}`))).toContain(429);
    expect((await api.post('/pipeline/init', { planName })).http).toBe(200);
  });
});
