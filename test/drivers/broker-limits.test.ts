import { describeWith, eventually, openChannel, startRabbitmq } from '../support/index.ts';
import { readyBroker } from './support.ts';

describeWith(['rabbitmq'], 'a broker at its limits', () => {
  let rabbitmq: Awaited<ReturnType<typeof startRabbitmq>>;
  beforeAll(async () => {
    rabbitmq = await startRabbitmq({ config: ['max_message_size = 10000'] });
  });

  test('an oversize message holds up no other queue, nor its own on the next try', async () => {
    const { send, warnings } = await readyBroker(rabbitmq.url);
    await Promise.all([send('own'), send('other')]);
    const round = () => Promise.all([send('own', 'x'.repeat(20_000)), send('own'), send('other')]);
    expect(await round()).toEqual([false, false, true]);
    expect(await round()).toEqual([false, true, true]);
    expect(warnings).toEqual([expect.objectContaining({ queue: 'own', reason: expect.stringContaining('10000') })]);
  });

  test('a queue that may not be declared fails alone, and works once someone else has made it', async () => {
    await (await openChannel(rabbitmq.url)).assertQueue('secret.made', { durable: true });
    await rabbitmq.ctl('set_permissions', 'guest', '^(?!secret)', '.*', '.*');
    const { send, warnings } = await readyBroker(rabbitmq.url);
    expect(await Promise.all([send('secret'), send('secret.made'), send('plain')])).toEqual([false, true, true]);
    expect(warnings).toEqual([
      expect.objectContaining({ queue: 'secret', reason: expect.stringContaining('ACCESS_REFUSED') }),
    ]);
  });

  test('an alarm stops publishing, but not consuming or closing', async () => {
    const { broker, send } = await readyBroker(rabbitmq.url);
    const leaving = await readyBroker(rabbitmq.url);
    await Promise.all([send('backlog'), send('backlog')]);
    let readies = 0;
    broker.onReady(() => readies++);

    await rabbitmq.memoryAlarm(true);
    const [held, abandoned] = [send('held'), leaving.send('held')];
    await eventually(() => !broker.canPublish && !leaving.broker.canPublish);
    expect(await send('held')).toBe(false);
    await leaving.broker.close();
    expect(await abandoned).toBe(false);

    const deliveries = [];
    broker.consume('backlog', 1, (delivery) => deliveries.push(delivery));
    await eventually(() => deliveries.length === 1);
    deliveries[0].ack();
    await eventually(() => deliveries.length === 2);
    const parking = deliveries[1].park('unreadable');

    await rabbitmq.memoryAlarm(false);
    await eventually(() => readies === 1);
    await Promise.all([held, parking]);
    expect(await broker.inspect('shiftline.parked')).toMatchObject({ messages: 1 });
    expect(await send('held')).toBe(true);
  });
});
