import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { eventually, freshDatabase, onReal, query, ROOT } from '../support/index.ts';
import { folderWith, spawnHost } from './support.ts';

const FILES = 300;

onReal('the file-to-postgres example', (setup) => {
  test('loses and repeats nothing when the host is killed midway', async () => {
    const folder = folderWith();
    cpSync(`${ROOT}examples/file-to-postgres`, folder.directory, {
      recursive: true,
      filter: (path) => !/inbox$/.test(path),
    });
    const ORDERS_DATABASE_URL = await freshDatabase();
    await query(ORDERS_DATABASE_URL, readFileSync(folder.path('schema.sql'), 'utf8'));
    const rows = () => query(ORDERS_DATABASE_URL, 'select order_id, email, total_cents from orders');
    const order = JSON.parse(readFileSync(folder.path('order.json'), 'utf8'));
    const ids = Array.from({ length: FILES }, (_, n) => `A-${n}`);
    for (const orderId of ids) folder.save(`inbox/${orderId}.json`, { ...order, orderId });
    folder.save('inbox/bad.json', { ...order, lines: [] });

    // Once while files are being taken in, and once while rows are being written.
    const hosts = [];
    const moments = [
      async () => (await setup.api.read('/pipeline?limit=1')).items.length > 0,
      async () => (await rows()).length > FILES / 10,
    ];
    for (const moment of moments) {
      hosts.push(spawnHost(setup, folder.directory, { ORDERS_DATABASE_URL }));
      await eventually(moment, { interval: 2 });
      await hosts.at(-1).kill();
      expect((await setup.api.list('/pipeline?phase=completed')).length).toBeLessThan(FILES);
    }
    hosts.push(spawnHost(setup, folder.directory, { ORDERS_DATABASE_URL }));
    await eventually(async () => (await setup.api.list('/pipeline?phase=completed')).length === FILES, {
      interval: 200,
    });
    folder.save('inbox/again.json', { ...order, orderId: ids[0] });
    await eventually(async () =>
      expect(await setup.api.list('/pipeline?phase=failed')).toMatchObject([{ error: { code: '23505' } }]),
    );
    expect(await hosts.at(-1).stop()).toEqual({ code: 0, signal: null });

    expect(await setup.api.list('/pipeline')).toHaveLength(FILES + 1);
    const stored = await rows();
    expect(stored.map((row) => row.order_id).sort()).toEqual(ids.toSorted());
    expect(stored[0]).toMatchObject({ email: 'buyer@example.com', total_cents: '3800' });
    const logged = hosts.flatMap((host) => host.said('Logged by a plan')).map(({ text }) => text);
    expect(new Set(logged)).toEqual(new Set(ids.map((id) => `Imported order ${id}`)));
    expect(readdirSync(folder.path('inbox/done'))).toHaveLength(FILES + 1);
    const [file, reason] = readdirSync(folder.path('inbox/failed')).sort();
    expect(file).toMatch(/bad\.json$/);
    expect(readFileSync(folder.path('inbox/failed', reason), 'utf8')).toContain('record.lines');
  });
});
