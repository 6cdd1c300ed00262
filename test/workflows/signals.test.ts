import { item } from '../engine/given.ts';
import { eventually, onBothSetups, unique } from '../support/index.ts';

const keys = { admin: ['*'], clerk: ['pipeline:write', 'read'] };
const keyOf = (name) => name.padEnd(32, '0');
const API_KEYS = JSON.stringify(
  Object.entries(keys).map(([name, permissions]) => ({ name, key: keyOf(name), permissions })),
);

onBothSetups(
  'signals that wait at a key',
  (setup) => {
    let [admin, clerk, name] = [];
    beforeEach(() => {
      [admin, clerk, name] = [setup.api.withKey(keyOf('admin')), setup.api.withKey(keyOf('clerk')), unique('approve')];
    });
    const register = (more = {}, settings = {}) => {
      const on = { signal: name, key: '${params.account}' };
      const items = [item('INIT', 'WAITING', 'done'), item('WAITING', 'APPROVED', on, more)];
      return admin.send('/plan/register', { name, planDefinition: { items, ...settings } });
    };
    const start = (account = 'A') => clerk.send('/pipeline/init', { planName: name, params: { account } });
    const signal = (fields = {}, api = admin) => api.send('/pipeline/signal', { name, key: 'A', ...fields });
    const ended = ({ id }) => admin.read(`/pipeline/${id}?wait=10s`);

    test("a late one does not move the key's next pipeline, and `why` says so", async () => {
      await register();
      await admin.send(`/pipeline/${(await start()).id}/cancel`, {});
      await signal({ payload: 'late' });
      const next = await start();
      expect((await admin.read(`/pipeline/${next.id}/why`)).summary).toMatch(/1 such signal waits .* earlier pipeline/);
      await signal({ payload: 'its own' });
      expect((await ended(next)).results).toEqual({ [name]: 'its own' });

      await signal({ payload: 'ahead', ttl: '1h' });
      expect((await start()).results).toEqual({ [name]: 'ahead' });
      expect((await admin.list(`/signal?name=${name}&key=A`)).map(({ payload }) => payload)).toEqual(['late']);
    });

    test('one waits for an older listener that is paused, past its `ttl`', async () => {
      await register();
      const [older, younger] = [await start(), await start()];
      await admin.send(`/pipeline/${older.id}/pause`, {});
      await signal({ ttl: '1ms' });
      await signal({ ttl: '1h' });
      expect((await admin.read(`/pipeline/${younger.id}/why`)).summary).toContain('an older pipeline, which is paused');
      expect(await admin.list(`/signal?name=${name}`)).toHaveLength(2);
      expect((await admin.send(`/pipeline/${older.id}/resume`, {})).phase).toBe('completed');
      expect((await ended(younger)).phase).toBe('completed');
    });

    test("one counts by its sender's permissions, and history names the sender", async () => {
      await register({ requires: 'approve' });
      const pipeline = await start();
      await signal({ payload: 'clerk' }, clerk);
      await signal({ payload: 'admin' });
      await ended(pipeline);
      const last = (await admin.list(`/pipeline/${pipeline.id}/transactions`)).at(-1);
      expect(last).toMatchObject({ actor: 'admin', results: { [name]: 'admin' } });
    });

    test('they are listed without their secrets, and one that is deleted or has expired is never used', async () => {
      await register({}, { sensitive: [`results.${name}.pin`] });
      await signal({ payload: { pin: 1234, by: 'phone' } }, clerk);
      await signal({ key: name, ttl: '1ms' });
      await eventually(async () => expect(await clerk.list(`/signal?key=${name}`)).toEqual([]));
      const [waiting, ...others] = await clerk.list(`/signal?name=${name}`);
      expect([waiting, others]).toMatchObject([
        { name, key: 'A', sender: 'clerk', payload: { pin: '[redacted]', by: 'phone' } },
        [],
      ]);
      expect((await admin.list(`/signal?name=${name}&reveal=true`))[0].payload.pin).toBe(1234);

      const remove = async (api, headers = {}) =>
        (await api.post(`/signal/${waiting.id}/delete`, {}, { headers })).http;
      const once = { 'idempotency-key': name };
      expect([await remove(clerk), await remove(admin, once), await remove(admin, once), await remove(admin)]).toEqual([
        403, 200, 200, 404,
      ]);
      expect([(await start()).currentStatus, (await start(name)).currentStatus]).toEqual(['WAITING', 'WAITING']);
    });
  },
  { API_KEYS },
);
