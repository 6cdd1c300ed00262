/** What follows once replicas have died of some work. test/limits/set-aside.test.ts has them die in earnest. */

import { v7 } from 'uuid';
import { digest } from '../../src/rules/idempotency.ts';
import { eventually, onReal, query, unique } from '../support/index.ts';
import { item, register } from './scenarios.ts';

const SET_ASIDE = { phase: 'stuck', error: { code: 'REPLICA_CRASHED' } };
const uuidOf = (id: string) => id.slice(-36);

onReal(
  'work that replicas have died of',
  (setup) => {
    const sql = (text: string, values: unknown[]) => query(setup.service.env.DATABASE_URL, text, values);
    const start = async (items: object[]) =>
      (await setup.api.send('/pipeline/init', { planName: await register(setup.api, items) })).id;
    const until = (id: string, expected: object) =>
      setup.service.hurry(async () => expect(await setup.api.read(`/pipeline/${id}`)).toMatchObject(expected));
    /** As replicas leave them that die while they run the subject's work. */
    const recordDeaths = (subject: string, count: number, isAlone = true) =>
      sql(
        `insert into shiftline.trials (id, subject, work, is_alone, leased_until)
         select unnest($1::uuid[]), $2, 'wake ', $3, 0`,
        [Array.from({ length: count }, () => v7()), subject, isAlone],
      );
    const markTaken = (id: string) =>
      sql('update shiftline.pipelines set leased_until = wake_at where id = $1', [uuidOf(id)]);
    const timer = { ...item('INIT', 'END'), on: { after: '1m' } };

    test('runs on after two deaths alone, or any number beside other work', async () => {
      const id = await start([timer]);
      await Promise.all([recordDeaths(uuidOf(id), 2), recordDeaths(uuidOf(id), 10, false), markTaken(id)]);
      await setup.service.advance('1m');
      await until(id, { phase: 'completed' });
      await eventually(
        async () => (await sql('select from shiftline.trials where subject = $1', [uuidOf(id)])).length === 0,
      );
    });

    test('keeps a signal without moving, and can be cancelled as stuck', async () => {
      const id = await start([timer, { ...item('INIT', 'SIGNALLED'), on: { signal: 'go' } }]);
      await Promise.all([recordDeaths(uuidOf(id), 3), markTaken(id)]);
      await setup.service.advance('1m');
      await until(id, SET_ASIDE);
      const signalled = await setup.api.send('/pipeline/signal', { pipelineId: id, name: 'go' });
      expect(signalled).toMatchObject({ ...SET_ASIDE, currentStatus: 'INIT' });
      const cancelled = await setup.api.send(`/pipeline/${id}/cancel`, { expectedPhase: 'stuck' });
      expect(cancelled.phase).toBe('cancelled');
    });

    test("keeps a task's timeout for the retry, even where the pipeline had ended", async () => {
      const id = await start([{ ...item('INIT', 'END', unique('queue'), { timeout: '1m' }), on: 'done' }]);
      await recordDeaths(uuidOf(id), 3);
      await sql('update shiftline.tasks set leased_until = due_at where pipeline_id = $1', [uuidOf(id)]);
      await setup.service.advance('1m');
      await until(id, SET_ASIDE);
      const readTask = async () => (await setup.api.list(`/task?pipelineId=${id}`))[0];
      expect(await readTask()).toMatchObject({ status: 'open', error: null });
      expect(await setup.api.send(`/pipeline/${id}/retry`, {})).toMatchObject({ phase: 'completed', error: null });
      await setup.service.hurry(async () => expect((await readTask()).error.code).toBe('TIMEOUT'));
    });

    test("stores a tick's pipeline as stuck, and runs it after a retry", async () => {
      const name = unique('plan');
      const planDefinition = { items: [{ ...item('INIT', 'END'), on: 'done' }], triggers: [{ cron: '0 0 1 1 *' }] };
      await setup.api.send('/plan/register', { name, planDefinition });
      const [{ key }] = await sql('select key from shiftline.plan_triggers where plan_name = $1', [name]);
      await recordDeaths(digest({ name }, `${key} 1`), 3);
      await sql('update shiftline.plan_triggers set tick_at = 1, due_at = 2 where plan_name = $1', [name]);
      const id = await setup.service.hurry(async () => (await setup.api.list(`/pipeline?planName=${name}`))[0].id);
      await until(id, { ...SET_ASIDE, currentStatus: 'INIT' });
      await setup.api.send(`/pipeline/${id}/retry`, {});
      await until(id, { phase: 'completed' });
    });
  },
  {},
  { clock: true },
);
