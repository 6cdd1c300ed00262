/**
 * Version 0.1.0 made the dump. Two parents have failed with their children after a `charge`, and `partly-undone` has
 * undone a later step. Two approvals wait, without a sender. `looping` rests after a round that gave a `discount`.
 */
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { type apiAt, describeWith, freshDatabase, query, ROOT, startService } from '../support/index.ts';

describeWith(['postgres'], 'what version 0.1.0 left waiting', () => {
  let api: ReturnType<typeof apiAt>;
  beforeAll(async () => {
    const DATABASE_URL = await freshDatabase();
    await query(DATABASE_URL, gunzipSync(readFileSync(`${ROOT}test/production/waiting-0.1.0.sql.gz`)).toString());
    await query(DATABASE_URL, `update shiftline.signals set expires_at = ${Date.now() + 3_600_000}`);
    ({ api } = await startService({ DATABASE_URL }));
  }, 120_000);
  const named = async (correlationId: string) => (await api.list(`/pipeline?correlationId=${correlationId}`))[0];
  const sent = async (wait = '10s') =>
    (await api.send('/task/poll', { queueName: 'q', max: 10, wait })).map((task) => task.addressName);

  test('a failed child resumes', async () => {
    await api.send(`/pipeline/${(await named('resumable')).id}/retry`, {});
    expect(await sent()).toEqual(['receipt']);
  });

  test('one that cannot is replaced only with `rerun`', async () => {
    const { id } = await named('partly-undone');
    await api.send(`/pipeline/${id}/retry`, {});
    expect((await api.read(`/pipeline/${id}?wait=10s`)).error.message).toContain('"rerun": true');
    expect(await sent('0s')).toEqual([]);
    await api.send(`/pipeline/${id}/retry`, { rerun: true });
    expect(await sent()).toEqual(['charge']);
  });

  test('signals without a sender are listed and used', async () => {
    expect(await api.list('/signal?name=approve&key=B')).toMatchObject([{ payload: 'by key', sender: null }]);
    const byId = await api.send('/pipeline/shift', { pipelineId: (await named('by-id')).id, toState: 'WAITING' });
    const byKey = await api.send('/pipeline/init', { planName: 'approval', params: { key: 'B' }, toState: 'WAITING' });
    expect([byId.results.approve, byKey.results.approve]).toEqual(['by id', 'by key']);
  });

  test("a loop's next round does not keep a skipped step's result", async () => {
    const { id: pipelineId, results } = await named('looping');
    expect([results, (await api.send('/pipeline/shift', { pipelineId, toState: 'ROUND' })).results]).toEqual([
      { discount: 15 },
      {},
    ]);
  });
});
