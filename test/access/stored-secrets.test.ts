/**
 * Version 0.1.0 made the dump. In the plan `pay`, consumers, a signal and reasons repeat the token and the PIN "100".
 * `midway` has a fan-out half reported, a child that has yet to start, and an unused signal. `told` runs a plan that
 * hides nothing, and has a `hide` outbox message in the outbox.
 */
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describeWith, eventually, freshDatabase, poll, query, ROOT, startService } from '../support/index.ts';
import { HIDDEN, TOKEN } from './sensitive-runs.ts';

describeWith(['postgres'], 'secrets that version 0.1.0 stored', () => {
  test('stay hidden while their pipelines run on', async () => {
    const DATABASE_URL = await freshDatabase();
    await query(DATABASE_URL, gunzipSync(readFileSync(`${ROOT}test/access/secrets-0.1.0.sql.gz`)).toString());
    const { api } = await startService({ DATABASE_URL });
    const named = async (correlationId: string) => (await api.list(`/pipeline?correlationId=${correlationId}`))[0];
    async function everything() {
      const parts = ['', '/transactions', '/timeline', '/why'];
      const paths = (await api.list('/pipeline')).flatMap(({ id }) => parts.map((part) => `/pipeline/${id}${part}`));
      return JSON.stringify(await Promise.all([...paths, '/task'].map((path) => api.read(path))));
    }
    const LEAK = /canary|pin 100/;
    await eventually(async () => expect((await named('told')).params.token).toBe(HIDDEN));
    expect(await everything()).not.toMatch(LEAK);

    const { received, errors } = poll(api, 'work', ({ taskId, input }) =>
      api.send('/task/complete', { taskId, result: input ? `second ${input}` : 'fine' }),
    );
    const { id } = await named('told');
    await api.send('/pipeline/signal', { pipelineId: id, name: 'note' });
    await eventually(async () => expect(await api.list('/pipeline?phase=running')).toEqual([]));
    expect(errors).toEqual([]);

    const messages = received.map(({ task: { input, ...rest } }) => rest);
    expect(messages.map(({ addressName }) => addressName).sort()).toEqual(['after', 'each', 'inner', 'inner', 'next']);
    expect(messages.find(({ addressName }) => addressName === 'next').results).toEqual({
      charge: { note: HIDDEN, code: HIDDEN, total: '100.00' },
      each: [HIDDEN, HIDDEN],
      sub: [{ note: HIDDEN }, { note: HIDDEN }],
      note: HIDDEN,
    });
    expect(JSON.stringify(messages) + (await everything())).not.toMatch(LEAK);
    const { output } = await api.read(`/pipeline/${(await named('midway')).id}?reveal=true`);
    expect(output).toMatchObject({ charge: { note: `used ${TOKEN}` }, note: `sent ${TOKEN}` });
  }, 120_000);
});
