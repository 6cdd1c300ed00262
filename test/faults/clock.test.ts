import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/common/time/units.ts';
import { describeWith, eventually, freshDatabase, query, startService, unique } from '../support/index.ts';
import { systemTime } from '../support/system-time.js';

const JUMPED = "The database's time has jumped";
const FOLLOWED = "The service's clock was set";
const EVERY_SECOND = '* * * * * *';

async function startOnOwnMachine(env = {}) {
  const time = systemTime();
  return Object.assign(await startService({ ...env, ...time.env }), { time });
}

async function register({ api }, planDefinition) {
  const name = unique('plan');
  await api.send('/plan/register', { name, planDefinition });
  return name;
}

const item = (fromState, stateName, on, ...itemActions) => ({ fromState, stateName, on, itemActions });
const init = ({ api }, planName, more = {}) => api.send('/pipeline/init', { planName, ...more });
const start = async (service, planDefinition) => init(service, await register(service, planDefinition));
const sleeper = (after) => ({ items: [item('INIT', 'ASLEEP', 'done'), item('ASLEEP', 'AWAKE', { after })] });
const worker = (action) => ({
  items: [item('INIT', 'BUSY', 'done', { addressName: 'work', ...action }), item('BUSY', 'DONE', 'done')],
});
const schedule = (cron) => ({ triggers: [{ cron, overlap: 'allow' }], items: [item('INIT', 'DONE', 'done')] });

const stateOf = async ({ api }, { id }) => (await api.read(`/pipeline/${id}`)).currentStatus;
const wakes = (service, pipeline) => eventually(async () => (await stateOf(service, pipeline)) === 'AWAKE');
const runsOf = ({ api }, planName, filter = '') => api.list(`/pipeline?planName=${planName}${filter}`);
const take = ({ api }, queueName, wait = '0s') => api.send('/task/poll', { queueName, wait, lease: '10m' });
const countInLog = (service, text) => service.logs().split(text).length - 1;

/** Resolves when `change` has made the service log `text` once more. */
async function logs(service, text, change) {
  const before = countInLog(service, text);
  await change();
  await eventually(() => countInLog(service, text) > before);
}

/** Sets the clock for good. */
async function correct(service, ms) {
  await logs(service, JUMPED, () => service.time.step(service, ms));
  await logs(service, FOLLOWED, () => service.time.pass(service, MINUTE_MS));
}

async function ticksAgain(service, planName) {
  const before = (await runsOf(service, planName)).length;
  await eventually(async () => (await runsOf(service, planName)).length > before + 1);
}

/** A pipeline that starts now has the present time, is found by it, and has a timer that fires. */
async function expectOnTime(service, now) {
  const since = new Date(now() - 1000).toISOString();
  const pipeline = await start(service, sleeper('1s'));
  const until = new Date(now() + 1000).toISOString();
  const found = await runsOf(service, pipeline.planName, `&createdAfter=${since}&createdBefore=${until}`);
  expect(found.map(({ id }) => id)).toEqual([pipeline.id]);
  await wakes(service, pipeline);
}

/** Starts things that half an hour would end, and returns the check that it has not. */
async function startWaiting(service) {
  const [queueName, key] = [unique('queue'), unique('key')];
  const timer = await start(service, sleeper('30m'));
  const withDeadline = await start(service, { ...sleeper('1d'), deadline: '30m' });
  const retained = await start(service, { items: [item('INIT', 'DONE', 'done')], retention: '30m' });
  const limited = await register(service, worker({ queueName, timeout: '30m', rate: { max: 1, per: '30m' } }));
  const leased = await init(service, limited);
  await init(service, limited);
  expect(await take(service, queueName, '10s')).toHaveLength(1);
  await service.api.send('/pipeline/signal', { key, name: 'go', ttl: '30m' });

  return async () => {
    expect(await stateOf(service, timer)).toBe('ASLEEP');
    expect(await stateOf(service, retained)).toBe('DONE');
    for (const { id } of [withDeadline, leased])
      expect((await service.api.read(`/pipeline/${id}`)).phase).toBe('running');
    expect(await take(service, queueName)).toEqual([]);
    const items = [item('INIT', 'LISTENING', 'done'), item('LISTENING', 'AWAKE', { signal: 'go', key })];
    await wakes(service, await start(service, { items }));
  };
}

describe('the clock of the machine that has the database', () => {
  let service: Awaited<ReturnType<typeof startOnOwnMachine>>;
  let ticking: string;
  beforeAll(async () => {
    service = await startOnOwnMachine();
    ticking = await register(service, schedule(EVERY_SECOND));
  });

  test('is not followed when it jumps ahead or back for a moment', async () => {
    const expectStillWaiting = await startWaiting(service);
    for (const ms of [HOUR_MS, -2 * HOUR_MS]) {
      await logs(service, JUMPED, () => service.time.step(service, ms));
      await expectOnTime(service, Date.now);
    }
    await service.time.step(service, HOUR_MS);
    await ticksAgain(service, ticking);
    await expectStillWaiting();
  });

  test('is followed at once after a sleep', async () => {
    const timer = await start(service, sleeper('30m'));
    await service.time.sleep(service, HOUR_MS);
    await wakes(service, timer);
  });

  test('is followed when it stays ahead', async () => {
    const timer = await start(service, sleeper('30m'));
    await correct(service, HOUR_MS);
    await wakes(service, timer);
  });

  test('is followed when it stays back, and work does not wait for the old time', async () => {
    const queueName = unique('queue');
    const limited = await register(service, worker({ queueName, rate: { max: 1, per: '1s' } }));
    const first = await start(service, worker({ queueName }));
    await init(service, limited);
    await correct(service, -DAY_MS);
    const last = await init(service, limited);
    await expectOnTime(service, service.time.now);
    await ticksAgain(service, ticking);

    // Their messages were due a day from now, and may have been leased for up to 5 s more.
    const taken = [];
    await eventually(async () => taken.push(...(await take(service, queueName, '1s'))) === 3);
    expect(taken.map(({ pipelineId }) => pipelineId)).toEqual(expect.arrayContaining([first.id, last.id]));
  });
});

describeWith(['postgres'], 'with a database on another machine', () => {
  test("a replica's own clock counts for nothing, even as it starts", async () => {
    const env = { DATABASE_URL: await freshDatabase() };
    const [stepped, other] = await Promise.all([startOnOwnMachine(env), startService(env)]);
    const ticking = await register(other, schedule(EVERY_SECOND));
    const expectStillWaiting = await startWaiting(other);
    for (const ms of [-HOUR_MS, 2 * HOUR_MS]) {
      await stepped.time.step(stepped, ms);
      await expectOnTime(stepped, Date.now);
    }
    await stepped.restart();
    await expectOnTime(stepped, Date.now);
    await ticksAgain(other, ticking);
    await expectStillWaiting();
  });

  test('a schedule that was left waiting for too late a tick goes back to its next one, and repeats none', async () => {
    const env = { DATABASE_URL: await freshDatabase() };
    const service = await startService(env, { clock: true });
    const sql = (text, ...values) => query(env.DATABASE_URL, text, values);
    // Half a day from now, whenever this runs.
    const daily = await register(service, schedule(`0 ${(new Date().getUTCHours() + 12) % 24} * * *`));
    const dueAt = async () => Number((await sql('select due_at from shiftline.plan_triggers'))[0].due_at);
    const firstTick = await dueAt();
    await service.stop();
    await sql('update shiftline.plan_triggers set tick_at = $1, due_at = $1', firstTick + 30 * DAY_MS);
    await service.start();
    await eventually(async () => (await dueAt()) === firstTick - MINUTE_MS);

    await service.advance(firstTick - MINUTE_MS - service.now());
    await eventually(async () => (await dueAt()) === firstTick);
    expect(await runsOf(service, daily)).toEqual([]);
    await service.advance('1m');
    await eventually(async () => (await dueAt()) === firstTick + DAY_MS);
    expect(await runsOf(service, daily)).toHaveLength(1);

    // On the system's clock, that tick is still to come.
    await service.stop();
    const behind = await startService(env, { clock: true });
    for (const time of [firstTick - MINUTE_MS, firstTick]) {
      await eventually(async () => (await dueAt()) === time);
      await behind.advance(time - behind.now());
    }
    await eventually(async () => (await dueAt()) === firstTick + DAY_MS);
    expect(await runsOf(behind, daily)).toHaveLength(1);
  });
});
