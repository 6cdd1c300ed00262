import { MAX_SIGNALS_AT_KEY } from '../../src/common/model/limits.ts';
import { item } from '../engine/given.ts';
import {
  describeReal,
  eventually,
  onBothSetups,
  onReal,
  query,
  realEnv,
  startReplicas,
  unique,
} from '../support/index.ts';

const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=512' };
const TIMEOUT_MS = 300_000;
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

/** Gives each signal's error, or null. */
async function send(api, name, payloads, perBatch = 1000) {
  const errors = [];
  for (let at = 0; at < payloads.length; at += perBatch) {
    const commands = payloads.slice(at, at + perBatch).map((payload) => ({ op: 'signal', name, key: 'A', payload }));
    const results = await eventually(() => api.send('/batch', { commands }));
    errors.push(...results.map(({ status, error }) => status && { code: status, message: error.message }));
  }
  return errors;
}

/** A plan that takes the signals whose guard holds, until it takes -1. */
async function registerLoop(api, when, more = {}) {
  const name = unique('tick').replace('-', '_');
  const on = { signal: name, key: 'A' };
  const items = [
    item('INIT', 'WAITING', 'done'),
    item('WAITING', 'END', on, { when: `results.${name} == -1` }),
    item('WAITING', 'WAITING', on, { when: when.replaceAll('payload', `results.${name}`), ...more }),
  ];
  await api.send('/plan/register', { name, planDefinition: { items } });
  return name;
}

const ended = (api, { id }) => api.read(`/pipeline/${id}?wait=4m`);

async function takenBy(api, name, { id }) {
  const transactions = await api.list(`/pipeline/${id}/transactions`);
  return transactions.flatMap(({ results }) => results?.[name] ?? []);
}

onBothSetups(
  'many signals at a key',
  (setup) => {
    test(
      'a loop takes 10,000 in order behind 10,000 that it rejects, across a kill',
      async () => {
        const { api, service } = setup;
        const name = await registerLoop(api, 'payload >= 10000');
        await send(api, name, [...upTo(20_000), -1]);
        const pipeline = await api.send('/pipeline/init', { planName: name });
        expect(pipeline).toMatchObject({ currentStatus: 'WAITING', phase: 'running' });
        await eventually(async () => expect((await api.read(`/pipeline/${pipeline.id}`)).sequence).toBeGreaterThan(1));
        await service.kill();
        await service.start();
        expect((await ended(api, pipeline)).phase).toBe('completed');
        expect(await takenBy(api, name, pipeline)).toEqual([...upTo(20_000).slice(10_000), -1]);
      },
      TIMEOUT_MS,
    );

    test(
      'a full key refuses the next, and has room again once one is deleted',
      async () => {
        const { api } = setup;
        const name = unique('full');
        const errors = await send(api, name, upTo(MAX_SIGNALS_AT_KEY + 1));
        expect(errors.filter(Boolean)).toMatchObject([{ code: 'TOO_LARGE' }]);
        const [oldest] = (await api.read(`/signal?name=${name}&key=A&limit=1`)).items;
        await api.send(`/signal/${oldest.id}/delete`, {});
        expect(await send(api, name, [1, 2])).toMatchObject([null, { code: 'TOO_LARGE' }]);
      },
      TIMEOUT_MS,
    );
  },
  SMALL_HEAP,
);

onReal(
  'large signals at a key',
  (setup) => {
    test(
      'an init gets past 1,600 rejected ones of 500 KB, while the service answers',
      async () => {
        const { api } = setup;
        const name = await registerLoop(api, 'payload == 0');
        await send(api, name, [...Array(1600).fill('x'.repeat(500_000)), -1], 8);
        let pipeline = await api.send('/pipeline/init', { planName: name });
        expect((await api.read(`/pipeline/${pipeline.id}/why`)).summary).toContain('to be examined');
        await eventually(
          async () => {
            pipeline = await api.read(`/pipeline/${pipeline.id}`);
            expect((await api.get('/health/live', { root: true })).http).toBe(200);
            expect(pipeline.phase).toBe('completed');
          },
          { timeout: 120_000 },
        );

        const errors = await send(api, name, Array(69).fill('x'.repeat(4_000_000)), 1);
        expect(errors.slice(-2)).toMatchObject([null, { message: expect.stringContaining('1024 MiB') }]);
      },
      TIMEOUT_MS,
    );
  },
  SMALL_HEAP,
);

describeReal('signals that are sent through two replicas', () => {
  let replicas = [];
  beforeAll(async () => {
    replicas = await startReplicas(2, { ...(await realEnv()), ...SMALL_HEAP });
  }, 120_000);

  test(
    'fill a key exactly',
    async () => {
      const name = unique('full');
      await send(replicas[0].api, name, upTo(MAX_SIGNALS_AT_KEY - 1000));
      const errors = await Promise.all(replicas.map(({ api }) => send(api, name, upTo(1000), 50)));
      expect(errors.flat().flatMap((error) => error?.code ?? [])).toEqual(Array(1000).fill('TOO_LARGE'));
      const stored = await query(
        replicas[0].env.DATABASE_URL,
        `select id from shiftline.signals where name = '${name}'`,
      );
      expect(stored).toHaveLength(MAX_SIGNALS_AT_KEY);
    },
    TIMEOUT_MS,
  );

  test(
    'are each taken once by two listeners that pass over others',
    async () => {
      const [{ api }] = replicas;
      const name = await registerLoop(api, 'payload % 3 == 0');
      const pipelines = await Promise.all(replicas.map(({ api }) => api.send('/pipeline/init', { planName: name })));
      const shares = [upTo(3000), upTo(6000).slice(3000)];
      await Promise.all(replicas.map(({ api }, index) => send(api, name, shares[index], 25)));
      await send(api, name, [-1, -1]);
      for (const pipeline of pipelines) expect((await ended(api, pipeline)).phase).toBe('completed');
      const taken = await Promise.all(pipelines.map((pipeline) => takenBy(api, name, pipeline)));
      expect(taken.flat().sort((left, right) => left - right)).toEqual([-1, -1, ...upTo(2000).map((n) => 3 * n)]);
    },
    TIMEOUT_MS,
  );
});
