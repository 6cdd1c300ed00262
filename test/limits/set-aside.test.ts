/** Work that kills a replica with a small heap: a fan-out whose messages do not fit in it. */

import { setTimeout as sleep } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { item, register, times } from '../service/scenarios.ts';
import {
  describeReal,
  eventually,
  onCleanup,
  openChannel,
  query,
  realEnv,
  startService,
  unique,
} from '../support/index.ts';

const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=112' };
const AMPLE_HEAP = { NODE_OPTIONS: '' };
const PATIENT = { timeout: 240_000, interval: 250 };
jest.setTimeout(300_000);

const list = Array.from({ length: 1000 }, (_, index) => index);
// One character beyond Latin-1 makes a string take two bytes for each, so these 60 MB of messages need 120.
const fanOut = {
  itemActions: [
    {
      queueName: 'wide',
      addressName: 'each',
      forEach: '${params.list}',
      input: { index: '${item}', text: `€${'x'.repeat(60_000)}\${item}` },
    },
  ],
};

/** A replica with a small heap that is started again whenever it dies, until `recover` gives it an ample one. */
async function startFragile() {
  const env = await realEnv();
  const service = await startService({ ...env, ...SMALL_HEAP });
  let [deaths, isWatched] = [0, true];
  const watching = (async () => {
    for (; isWatched; await sleep(100)) {
      if (service.isRunning()) continue;
      deaths += 1;
      await service.start().catch(() => {});
    }
  })();
  const stopWatching = () => {
    isWatched = false;
    return watching;
  };
  onCleanup(stopWatching);
  const { api } = service;
  return {
    api,
    env,
    deaths: () => deaths,
    recover: () => stopWatching().then(() => service.restart(AMPLE_HEAP)),
    start: (planName: string, params = {}) => api.send('/pipeline/init', { planName, params }),
    until: (id: string, expected: object) =>
      eventually(async () => expect(await api.read(`/pipeline/${id}`)).toMatchObject(expected), PATIENT),
    firstOf: (planName: string) =>
      eventually(async () => (await api.read(`/pipeline?planName=${planName}`)).items[0] ?? false, PATIENT),
  };
}

const SET_ASIDE = { phase: 'stuck', error: { code: 'REPLICA_CRASHED' } };

describeReal('work that keeps killing a replica', () => {
  test('is set aside behind a timer, while its neighbours finish, and runs after a retry', async () => {
    const { api, start, until, deaths, recover } = await startFragile();
    const plan = await register(api, [{ ...item('INIT', 'WIDE'), on: { at: '${params.at}' }, ...fanOut }]);
    const at = new Date(Date.now() + 4000).toISOString();
    const startInnocent = () => times(20, () => start(plan, { at, list: [1] }));
    const [before, { id }, after] = [await startInnocent(), await start(plan, { at, list }), await startInnocent()];

    await until(id, { ...SET_ASIDE, currentStatus: 'INIT' });
    for (const each of [...before, ...after]) await until(each.id, { phase: 'completed' });
    expect(deaths()).toBe(5);
    expect((await api.read(`/pipeline/${id}/why`)).summary).toMatch(/Stuck in .*died 3 times.*a timer/);
    expect(await api.list('/pipeline?phase=stuck')).toMatchObject([{ id, ...SET_ASIDE }]);
    expect((await api.read('/overview')).phases).toMatchObject({ stuck: 1, running: 0, completed: 40 });

    await recover();
    await api.send(`/pipeline/${id}/retry`, {});
    await until(id, { phase: 'completed', currentStatus: 'WIDE', error: null });
    expect((await api.read('/overview')).phases).toMatchObject({ stuck: 0, running: 0, completed: 41 });
  });

  test("is stored as a stuck child where it is the child's start, and ends with its parent's cancel", async () => {
    const { api, start, until, firstOf, deaths } = await startFragile();
    const child = await register(api, [{ ...item('INIT', 'WIDE'), on: 'done', ...fanOut }]);
    const plan = await register(api, [
      { ...item('INIT', 'CALLING'), on: { after: '1s' }, itemActions: [{ plan: child }] },
      { ...item('CALLING', 'END'), on: 'done' },
    ]);
    const parent = await start(plan, { list });

    const stuck = await firstOf(child);
    expect(stuck).toMatchObject({ ...SET_ASIDE, params: { list } });
    expect(JSON.stringify(await api.read(`/pipeline/${parent.id}/why`))).toContain('is stuck, and needs a person');
    await api.send(`/pipeline/${parent.id}/cancel`, {});
    for (const { id } of [stuck, parent]) await until(id, { phase: 'cancelled' });
    expect(deaths()).toBe(5);
  });

  test('is kept where it is a report on the reply queue, and counts after a retry', async () => {
    const { api, env, start, until, recover } = await startFragile();
    const plan = await register(api, [
      { ...item('INIT', 'ASKING', unique('ask'), { name: 'ask' }), on: 'done' },
      { ...item('ASKING', 'WIDE'), on: 'done', ...fanOut },
    ]);
    const { id } = await start(plan, { list });
    const [task] = await api.list(`/task?pipelineId=${id}`);
    const channel = await openChannel(env.AMQP_URL);
    await eventually(async () => (await (await openChannel(env.AMQP_URL)).checkQueue('shiftline.replies')).queue);
    channel.sendToQueue(
      'shiftline.replies',
      Buffer.from(JSON.stringify({ op: 'complete', taskId: task.id, result: 7 })),
    );

    await until(id, SET_ASIDE);
    await recover();
    await api.send(`/pipeline/${id}/retry`, {});
    await until(id, { currentStatus: 'WIDE', results: { ask: 7 } });
  });

  test('counts as refused in a bulk job, which goes on', async () => {
    const { api, start, until } = await startFragile();
    const plan = await register(api, [{ ...item('INIT', 'WIDE'), on: { signal: 'go' }, ...fanOut }]);
    const pipelines = await times(5, (index) => start(plan, { list: index === 2 ? list : [1] }));
    for (const { id } of pipelines) {
      await api.send(`/pipeline/${id}/pause`, {});
      await api.send('/pipeline/signal', { pipelineId: id, name: 'go' });
    }
    const job = { op: 'resume', filter: { planName: plan } };
    const { selectionId } = await api.send('/pipeline/bulk', { ...job, dryRun: true });
    await api.send('/pipeline/bulk', { ...job, selectionId });

    const refusals = [{ pipelineId: pipelines[2].id, message: expect.stringContaining('died 3 times') }];
    await eventually(
      async () => expect(await api.list('/job')).toMatchObject([{ status: 'done', succeeded: 4, refusals }]),
      PATIENT,
    );
    await until(pipelines[2].id, { phase: 'paused' });
  });
});

describeReal('innocent work', () => {
  test('is not set aside by a replica that is killed again and again', async () => {
    const env = await realEnv();
    const service = await startService(env);
    const { api } = service;
    const child = await register(api, [{ ...item('INIT', 'END'), on: { after: '1ms' } }]);
    const plan = await register(api, [
      { ...item('INIT', 'WIDE'), on: 'done', itemActions: [{ plan: child, forEach: '${params.list}', input: {} }] },
      { ...item('WIDE', 'END'), on: 'done' },
    ]);
    const { id } = await api.send('/pipeline/init', { planName: plan, params: { list } });
    const hasWorkLeft = async () =>
      (await query(env.DATABASE_URL, 'select from shiftline.outbox_messages limit 1')).length;
    for (let kills = 0; kills < 10 && (await hasWorkLeft()); kills++) {
      await sleep(50 + 37 * kills);
      await service.kill();
      await service.start();
    }
    await eventually(async () => expect((await api.read(`/pipeline/${id}`)).phase).toBe('completed'), PATIENT);
    expect((await api.read('/overview')).phases).toMatchObject({ stuck: 0, completed: 1001 });
  });
});
