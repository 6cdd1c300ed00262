/** JSON that takes twenty times its length once it is parsed, in each place where a replica holds many values. */
import { setTimeout as sleep } from 'node:timers/promises';
import { item, register, times } from '../service/scenarios.ts';
import { describeReal, eventually, openChannel, realEnv } from '../support/index.ts';
import { expectUnharmed, startSmallReplica } from './replica.ts';

const TIMEOUT_MS = 180_000;
const patiently = { timeout: 120_000, interval: 250 };
const COUNT = 10;
/** 3 MB, which take 64 MB of heap. */
const DENSE = `[${Array(1_000_000).fill('{}')}]`;
const withDense = (body: object) => JSON.stringify(body).replace('"DENSE"', DENSE);

describeReal('a replica with 512 MiB of heap, and megabytes of `{}`,', () => {
  let env: Awaited<ReturnType<typeof realEnv>>;
  let service: Awaited<ReturnType<typeof startSmallReplica>>;
  let ids: string[];
  const check = (name: string, body: () => Promise<void>) =>
    test(name, () => body().finally(() => expectUnharmed(service)), TIMEOUT_MS);
  beforeAll(async () => {
    env = await realEnv();
    service = await startSmallReplica(env);
  }, TIMEOUT_MS);

  /** Repeats a request that was refused for overload, as the SDK does. The test never parses the answer. */
  async function call(path: string, body?: string) {
    for (let tries = 0; tries < 500; tries++, await sleep(250)) {
      const response = await fetch(`${service.url}/api/workflow${path}`, { method: body ? 'POST' : 'GET', body });
      const text = await response.text();
      if (response.status !== 429) return text;
    }
    throw new Error(`${path} is always refused`);
  }
  const idIn = (text: string) => /PPLN-[\da-f-]+/.exec(text)?.[0];
  const expectWhole = (texts: string[]) => expect(texts.filter((text) => !text.includes(DENSE)).length).toBe(0);

  check('starts many pipelines at once', async () => {
    const planName = await register(service.api, [item('INIT', 'A'), item('A', 'END')]);
    const body = withDense({ planName, params: { list: 'DENSE' } });
    const answers = await times(COUNT, () => call('/pipeline/init', body));
    expectWhole(answers);
    ids = answers.map(idIn);
  });

  check('shifts them all at once', async () => {
    const commands = ids.map((pipelineId) => ({ op: 'shift', pipelineId, toState: 'A' }));
    await call('/batch', JSON.stringify({ commands }));
    expect(await call('/pipeline?state=INIT')).not.toContain('PPLN-');
  });

  check('lets many wait for them, and list them', async () => {
    const waits = times(COUNT, (index) => call(`/pipeline/${ids[index]}?wait=2s`));
    expectWhole([...(await times(2, () => call('/pipeline'))), ...(await waits)]);
  });

  check('takes them as results from the reply queue, and lists those', async () => {
    const { api } = service;
    const planName = await register(api, [item('INIT', 'A', 'work'), { ...item('A', 'END'), on: 'done' }]);
    await api.send('/batch', { commands: Array(COUNT).fill({ op: 'init', planName, toState: 'A' }) });
    const channel = await openChannel(env.AMQP_URL);
    for (const { id: taskId } of await api.list('/task'))
      channel.sendToQueue('shiftline.replies', Buffer.from(withDense({ op: 'complete', taskId, result: 'DENSE' })));
    await eventually(async () => expect(await api.list('/task?status=open')).toEqual([]), patiently);
    expectWhole(await times(2, () => call('/task?status=done')));
  });

  check('starts many children with them', async () => {
    const child = await register(service.api, [{ ...item('INIT', 'END'), on: 'done' }]);
    const itemActions = Array.from({ length: COUNT }, (_, index) => ({ plan: child, name: `child${index}` }));
    const planName = await register(service.api, [
      { ...item('INIT', 'A'), on: 'done', itemActions },
      { ...item('A', 'END'), on: 'done' },
    ]);
    const id = idIn(await call('/pipeline/init', withDense({ planName, params: { list: 'DENSE' } })));
    const completed = async () => (await service.api.list(`/task?pipelineId=${id}&status=done`)).length;
    await eventually(async () => expect(await completed()).toBe(COUNT), patiently);
  });
});
