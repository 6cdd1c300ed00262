/** The runtime's bounds, in this process and on Postgres, where a test can hand it a whole burst at once. */

import { sql } from 'drizzle-orm';
import winston from 'winston';
import { weigh } from '../../src/common/json/weight.ts';
import { newId } from '../../src/common/model/new-id.ts';
import { systemClock as clock } from '../../src/common/time/clock.ts';
import { Draft } from '../../src/engine/draft.ts';
import { checkPlan } from '../../src/plan/check/index.ts';
import { Batch } from '../../src/rules/batch.ts';
import { PipelineCache } from '../../src/runtime/commands/cache.ts';
import { startRuntime } from '../../src/runtime/index.ts';
import { OUTBOX_LIMIT, OutboxDispatcher } from '../../src/runtime/loops/outbox-dispatcher.ts';
import { writesOf } from '../../src/store/commit/add-draft.ts';
import { type Database, openDatabase } from '../../src/store/database/index.ts';
import { registerPlan } from '../../src/store/plans/register.ts';
import { given, steps, work } from '../engine/given.ts';
import { describeWith, eventually, freshDatabase, onCleanup, unique } from '../support/index.ts';
import { item, times } from './scenarios.ts';

const logger = winston.createLogger({ silent: true });
const origin = { actor: { name: 'tester', permissions: ['*'] } };
const large = 'x'.repeat(3_000_000);

describeWith(['postgres'], 'the runtime', () => {
  let database: Database;
  let runtime: ReturnType<typeof startRuntime>;
  beforeAll(async () => {
    database = await openDatabase({ databaseUrl: await freshDatabase(), dataDir: '', logger });
    runtime = startRuntime({ database, clock, logger }, undefined, {}, { overdueAfterMs: 900_000, webhookSecrets: {} });
    // With the database gone, the slow commands that are left fail at once.
    onCleanup(() => runtime.drain().then(database.close).then(runtime.close));
  }, 120_000);

  const submit = async (request) => (await runtime.submit(request, origin)).pipeline;
  async function starterFor(...items) {
    const name = unique('plan');
    await registerPlan(database, { name, description: null, definition: { items } }, undefined);
    return (params = {}) => submit({ op: 'init', plan: { name }, params });
  }

  test('splits a burst of large shifts over several commits', async () => {
    // A plan each, or its share of time would end the batch first.
    const pipelines = await times(14, async () => (await starterFor(item('INIT', 'LOADED')))());
    await Promise.all(
      pipelines.map(({ id }) => submit({ op: 'shift', pipelineId: id, toState: 'LOADED', params: { large } })),
    );
    const commits = await database.query(
      sql`select distinct xmin::text from shiftline.pipelines where state = 'LOADED'`,
    );
    expect(commits).toHaveLength(2);
  });

  test('finds the one signal that fits behind a thousand, in few reads', async () => {
    const key = unique('key');
    await times(1001, (payload) => submit({ op: 'signalByKey', key, name: 'tick', payload }));
    const start = await starterFor({
      ...item('INIT', 'END'),
      on: { signal: 'tick', key },
      when: 'results.tick >= 1000',
    });
    const { run } = database;
    let reads = 0;
    database.run = (statement, values) => {
      if (values.limit && values.addresses) reads += 1;
      return run.call(database, statement, values);
    };
    const pipeline = await start().finally(() => Object.assign(database, { run }));
    expect(pipeline).toMatchObject({ phase: 'completed', results: { tick: 1000 } });
    expect(reads).toBe(3);
  });

  test("fires a plan's timer while another's slow ones are still in line", async () => {
    const list = Array.from({ length: 1000 }, (_, index) => index);
    const when = 'params.list.all(a, params.list.all(b, params.list.all(c, a + b + c >= 0)))';
    const startSlow = await starterFor({ ...item('INIT', 'END'), on: { at: '${params.at}' }, when });
    const startQuick = await starterFor({ ...item('INIT', 'END'), on: { after: '1ms' } });
    const at = new Date(Date.now() + 2000).toISOString();
    const slow = await times(30, () => startSlow({ list, at }));
    const countWaiting = async () =>
      (
        await database.query(
          sql`select 1 from shiftline.pipelines where plan_id = ${slow[0].planId} and phase = 'running'`,
        )
      ).length;
    await eventually(async () => (await countWaiting()) < slow.length);

    expect((await runtime.waitForRest(await startQuick(), 20_000)).phase).toBe('completed');
    expect(await countWaiting()).toBeGreaterThan(0);
  });

  test('leaves outbox messages in the table once enough are under way', async () => {
    let submitted = 0;
    const stalledQueue = { submit: () => new Promise(() => (submitted += 1)) };
    const outboxDispatcher = new OutboxDispatcher({ database, clock, logger }, stalledQueue, undefined);
    await times(OUTBOX_LIMIT.count + 10, () =>
      outboxDispatcher.post({ id: newId(Date.now()), outboxMessage: { op: 'cancelChild' } }),
    );
    await outboxDispatcher.stop();
    expect(submitted).toBe(OUTBOX_LIMIT.count);
  });
});

test.each([
  ['waiting signals', { signals: [{ payload: large }] }, {}],
  ['errors', {}, { error: { message: large } }],
  ['results of tasks', {}, { result: large }],
])('the cache counts %s against its bound', async (_, inPipeline, inTask) => {
  const run = given(steps(work('a')));
  const cache = new PipelineCache();
  const ids = Array.from({ length: 20 }, () => newId(Date.now()));
  for (const id of ids) {
    const batch = new Batch({}, 0);
    const draft = new Draft(
      run.service.record(run.id).plan,
      { ...run.pipeline, id, ...inPipeline },
      new Map(),
      batch.world,
    );
    draft.putTask({ ...run.task('a'), ...inTask });
    batch.decisions.set(id, { draft });
    for (const written of (await writesOf(batch, 0)).attempted.values()) cache.rememberCommit(written, undefined);
  }
  const kept = ids.flatMap((id) => cache.get(id) ?? []).map(({ pipeline, tasks }) => [pipeline, ...tasks.values()]);
  expect(cache.get(ids[19])).toBeDefined();
  expect(weigh(kept)).toBeLessThan(20_000_000);
});

test('the checker warns of a plan that starts itself without waiting', () => {
  const again = { ...item('A', 'END'), on: 'done', itemActions: [{ plan: 'eternal', detached: true }] };
  const warningsOf = (queueName?: string) =>
    checkPlan({ items: [{ ...item('INIT', 'A', queueName), on: 'done' }, again] }, 'eternal').warnings;
  expect(warningsOf()).toMatchObject([{ code: 'CYCLE_MAY_SPIN', path: 'items[1].itemActions[0]' }]);
  expect(warningsOf('work')).toEqual([]);
});
