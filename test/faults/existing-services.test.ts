import { setTimeout as delay } from 'node:timers/promises';
import {
  chargeSucceeded,
  orderCreated,
  parcelDelivered,
  WEBHOOK_SECRET,
} from '../../examples/existing-services/outside.ts';
import { programs } from '../../examples/existing-services/programs.ts';
import { DECLINED, FULFILLED, ledgerOf, NEEDS, orderReaches } from '../examples/saga.ts';
import {
  describeWith,
  eventually,
  freshDatabase,
  ROOT,
  run,
  startProcess,
  startRabbitmq,
  startReplicas,
  tempDirectory,
} from '../support/index.ts';
import { pythonWith } from '../support/programs.js';

const TIMEOUT = 180_000;
/** The state in which an order waits for each service, last step first. */
const STATES = { payments: 'CHARGING', shipping: 'BOOKING', inventory: 'RESERVING' };

describeWith([...NEEDS], 'the saga over existing services', () => {
  let broker: Awaited<ReturnType<typeof startRabbitmq>>;
  let replicas: Awaited<ReturnType<typeof startReplicas>>;
  const services = {};

  beforeAll(async () => {
    broker = await startRabbitmq();
    const AMQP_URL = broker.url;
    const cwd = tempDirectory('services');
    for (const { name, program, args, env } of programs(pythonWith('celery', 'pika'))) {
      services[name] = startProcess(program, args, { cwd, env: { PATH: process.env.PATH, AMQP_URL, ...env } });
    }
    const DATABASE_URL = await freshDatabase();
    replicas = await startReplicas(2, { DATABASE_URL, AMQP_URL, WEBHOOK_SECRET_PSP: WEBHOOK_SECRET });
    for (const [name, service] of Object.entries(services)) {
      await service.until(() => service.logs().includes(`${name} is ready`));
    }
    const register = ['dist/cli/main.js', 'register', 'examples/existing-services/order.plan.yaml'];
    await run(process.execPath, register, { cwd: ROOT, env: { SHIFTLINE_URL: replicas[0].url } });
    // The first orders create the queues for answers. RabbitMQ 3.10 cannot recover a quorum queue that is only moments old.
    await expectEachEffectOnce(await place('first'));
    await delay(1000);
  }, TIMEOUT);

  const logs = () =>
    Object.values(services)
      .map((service) => service.logs())
      .join('\n');
  const reaches = (id: string, expected: object) => orderReaches(replicas[0].api, id, expected);
  const isDeclined = (id: string) => id.endsWith('-declined');
  const thaw = () => {
    for (const service of Object.values(services)) service.signal('SIGCONT');
  };

  /** Places an order that will be paid, and one that will be declined. */
  async function place(name: string) {
    const ids = [`${name}-paid`, `${name}-declined`];
    for (const id of ids) await orderCreated(broker.url, id, isDeclined(id) ? 'tok_declined' : 'tok_visa');
    return ids;
  }

  /** Freezes the services one by one, so that each has the requests of two orders before it. */
  async function placeAtEveryService(label: string) {
    const ids = [];
    for (const [name, currentStatus] of Object.entries(STATES)) {
      services[name].signal('SIGSTOP');
      for (const id of await place(`${label}-${name}`)) {
        await reaches(id, { currentStatus });
        ids.push(id);
      }
    }
    return ids;
  }

  async function expectEachEffectOnce(ids: string[]) {
    for (const id of ids.filter((id) => !isDeclined(id))) {
      await chargeSucceeded(replicas[0].url, id);
      await parcelDelivered(broker.url, id);
    }
    for (const id of ids) {
      await reaches(id, isDeclined(id) ? { phase: 'failed', error: { code: 'REJECTED' } } : { phase: 'completed' });
      const effects = isDeclined(id) ? DECLINED : FULFILLED;
      await eventually(() => expect(ledgerOf(logs(), id).sort()).toEqual(effects.toSorted()));
    }
  }

  test(
    'finishes when a replica and the broker die while the services work, which then get their requests again',
    async () => {
      const ids = await placeAtEveryService('working');
      await Promise.all([replicas[1].kill(), broker.kill()]);
      thaw();
      await broker.start();
      await expectEachEffectOnce(ids);
      expect(logs()).toContain('ignored a repeat');
    },
    TIMEOUT,
  );

  test(
    'finishes when the broker dies with answers that no replica has read, and with orders that none has seen',
    async () => {
      const ids = await placeAtEveryService('answered');
      await Promise.all(replicas.map((replica) => replica.kill()));
      thaw();
      await eventually(() => logs().includes('inventory: answered-inventory-declined reserved'));
      ids.push(...(await place('unseen')));
      await broker.kill();
      await broker.start();
      await replicas[0].start();
      await expectEachEffectOnce(ids);
    },
    TIMEOUT,
  );
});
