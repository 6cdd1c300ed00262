import { createClient } from '../../src/sdk/client/index.ts';
import { describeReal, eventually, openChannel, realEnv, startReplicas } from '../support/index.ts';

const PARKED = 'shiftline.parked';

describeReal('parked messages on a quorum queue with a delivery limit', () => {
  test('outlast many listings, by two replicas at once and by one that is killed', async () => {
    const env = await realEnv();
    const channel = await openChannel(env.AMQP_URL);
    await channel.assertQueue(PARKED, { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 5 } });
    const replicas = await startReplicas(2, env);
    const clients = replicas.map(({ url }) => createClient({ url, retryFor: '0s' }));
    await eventually(() => Promise.all(clients.map((client) => client.listParked())));
    const bodies = Array.from({ length: 30 }, (_, n) => `no ${n}`).sort();
    for (const body of bodies) channel.sendToQueue('shiftline.replies', Buffer.from(body));
    const depth = async () => (await channel.checkQueue(PARKED)).messageCount;
    await eventually(async () => (await depth()) === bodies.length);

    const listed = async (client) =>
      (await client.listParked({ reveal: true })).items.map(({ message }) => message.body).sort();
    for (let round = 0; round < 5; round++) expect(await Promise.all(clients.map(listed))).toEqual([bodies, bodies]);

    let isKilled = false;
    const listing = (async () => {
      while (!isKilled) await listed(clients[0]).catch(() => {});
    })();
    await eventually(async () => (await depth()) < bodies.length);
    await replicas[0].kill();
    isKilled = true;
    await listing;
    await eventually(async () => expect(await listed(clients[1])).toEqual(bodies));
    expect((await clients[1].discardParked({ queueName: 'shiftline.replies' })).count).toBe(bodies.length);
    expect(await listed(clients[1])).toEqual([]);
  });
});
