import {
  describeReal,
  eventually,
  freshDatabase,
  ROOT,
  startProcess,
  startRabbitmq,
  startService,
} from '../support/index.ts';
import { gate, scene } from './consumer-support.ts';

const many = (count: number, make) => Promise.all(Array.from({ length: count }, (_, n) => make({ n })));
const outputsOf = (pipelines) => pipelines.map(({ output }) => output);
const counting = (count: number) => Array.from({ length: count }, (_, n) => n);

describeReal('nothing is lost', () => {
  let rabbitmq: Awaited<ReturnType<typeof startRabbitmq>>;
  let service: Awaited<ReturnType<typeof startService>>;
  let s: ReturnType<typeof scene>;
  beforeAll(async () => {
    const [broker, DATABASE_URL] = await Promise.all([startRabbitmq(), freshDatabase()]);
    rabbitmq = broker;
    service = await startService({ DATABASE_URL, AMQP_URL: rabbitmq.url });
  }, 120_000);
  beforeEach(async () => {
    s = scene(service);
    await s.oneStep();
  });

  /** A consumer in a process of its own, whose handlers finish `finishMs` after they start. */
  function spawnConsumer(finishMs: number) {
    const script = `
      import { setTimeout } from 'node:timers/promises';
      import { startConsumer } from 'shiftline/consumer';
      const work = ({ n }) => (console.log('working'), setTimeout(${finishMs}, n));
      const consumer = await startConsumer({ handlers: { '${s.queue}': { work } } });
      // The signal comes again during the drain, as it does under npm.
      let echoed = false;
      setInterval(() => {
        if (/stopping/.test(consumer.health().problems)) echoed ||= process.kill(process.pid, 'SIGTERM');
      }, 5);`;
    const env = { SHIFTLINE_URL: service.url, AMQP_URL: rabbitmq.url };
    return startProcess(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT, env });
  }

  test('when a consumer is killed mid-task; and SIGTERM lets the next one finish, then ends it', async () => {
    const runs = many(20, s.run);
    const doomed = spawnConsumer(60_000);
    await doomed.until(() => doomed.logs().match(/working/g)?.length === 20);
    await doomed.kill();
    const next = spawnConsumer(300);
    await next.until(() => next.logs().match(/working/g)?.length === 20);
    expect(await next.stop()).toEqual({ code: 0, signal: null });
    expect(outputsOf(await runs)).toEqual(counting(20));
  });

  test('when the broker restarts, and a message that comes again does not run beside itself', async () => {
    const held = gate();
    let started = 0;
    const work = ({ n }) => {
      started += 1;
      return held.opened.then(() => n);
    };
    const consumer = await s.consume({ work });
    const before = await many(20, s.start);
    await eventually(() => started === 20);
    await rabbitmq.stop();
    await eventually(() => !consumer.health().healthy);
    const during = await many(20, s.start);
    await rabbitmq.start();
    await eventually(() => started >= 40 && consumer.health().healthy);
    held.open();
    for (const pipelines of [before, during]) {
      expect(outputsOf(await Promise.all(pipelines.map(s.ended)))).toEqual(counting(20));
    }
    expect(started).toBe(40);
  });

  test.each(['stop', 'kill'])('when the service restarts after a %s, and waits go on', async (end) => {
    const held = gate();
    const consumer = await s.consume({ work: ({ n }) => held.opened.then(() => n) });
    const runs = many(20, s.run);
    await eventually(() => consumer.health().inHand === 20);
    await service[end]();
    held.open();
    await eventually(() => expect(consumer.health().problems.join()).toContain('Reports do not get through'));
    await service.start();
    expect(outputsOf(await runs)).toEqual(counting(20));
    expect((await s.client.listPipelines({ planName: s.queue })).items).toHaveLength(20);
    await eventually(() => consumer.health().healthy);
  });

  test('when the key is wrong: the task stays for a consumer with the right one', async () => {
    const key = 'a-key-that-is-long-enough-to-be-one';
    const API_KEYS = JSON.stringify([{ name: 'reader', key, permissions: ['read'] }]);
    const guarded = await startService({ ...service.env, API_KEYS });
    const wrong = await s.consume({ work: () => 'wrong' }, { url: guarded.url, apiKey: key, drainTimeout: '0s' });
    const run = s.run();
    await eventually(() => expect(wrong.health().problems.join()).toContain('task:work'));
    await wrong.stop();
    await s.consume({ work: () => 'right' });
    expect((await run).output).toBe('right');
  });
});
