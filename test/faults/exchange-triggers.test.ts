import {
  describeReal,
  eventually,
  freshDatabase,
  query,
  realEnv,
  startRabbitmq,
  startService,
} from '../support/index.ts';
import { awaitingPayment, instant, plansOn, userExchange } from '../triggers/support.ts';

const ORDERS = 900;

describeReal('exchange triggers through faults', () => {
  test.each([
    ['stop', undefined],
    ['kill', undefined],
    ['kill', 'quorum'],
  ])('each message acts once and in order through a %s of the replica that reads (%s)', async (fault, type) => {
    const env = { ...(await realEnv()), AMQP_QUEUE_TYPE: type };
    const bus = await userExchange(env.AMQP_URL);
    const exchange = bus.name;
    const first = await startService(env);
    const key = '${message.body.order}';
    const triggers = [
      { exchange, routingKey: 'created' },
      { exchange, routingKey: 'paid', signal: 'paid', key },
    ];
    const plan = await plansOn(first.api).register(awaitingPayment(triggers));
    const second = await startService(env);
    const count = async (where: string) =>
      Number((await query(env.DATABASE_URL, `select count(*) from shiftline.${where}`))[0].count);

    // Each key is used three times, so a signal that overtook its start would be left unused.
    for (let n = 0; n < ORDERS; n++) {
      for (const routingKey of ['created', 'paid'])
        bus.send(routingKey, { order: n % (ORDERS / 3) }, { messageId: `${n}` });
    }
    await eventually(async () => expect(await count('pipelines')).toBeGreaterThan(ORDERS / 3), { interval: 5 });
    await first[fault]();

    await eventually(async () => expect(await count("pipelines where state = 'PAID'")).toBe(ORDERS), {
      timeout: 40_000,
    });
    expect(await plansOn(second.api).pipelines(plan.name)).toHaveLength(ORDERS);
    expect([await count('signals'), await second.api.list('/parked')]).toEqual([0, []]);
  });

  test('it binds again once a wiped broker has its exchange back', async () => {
    const [rabbitmq, DATABASE_URL] = await Promise.all([startRabbitmq(), freshDatabase()]);
    const { name: exchange } = await userExchange(rabbitmq.url);
    const { api } = await startService({ DATABASE_URL, AMQP_URL: rabbitmq.url });
    const { register, expectPipelines } = plansOn(api);
    const plan = await register(instant([{ exchange }]));
    await rabbitmq.wipe();

    const bus = await userExchange(rabbitmq.url, 'topic', exchange);
    await eventually(async () => expect(await bus.publish('a', { n: 1 })).toBe(true));
    await expectPipelines(plan, [{ params: { n: 1 } }]);
  }, 120_000);
});
