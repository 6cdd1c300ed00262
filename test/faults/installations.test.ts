import { item, register, times } from '../service/scenarios.ts';
import {
  consume,
  describeReal,
  eventually,
  freshDatabase,
  freshVhost,
  openChannel,
  startService,
  unique,
} from '../support/index.ts';

describeReal('installations on one virtual host', () => {
  let AMQP_URL: string;
  let channel: Awaited<ReturnType<typeof openChannel>>;
  beforeEach(async () => {
    AMQP_URL = await freshVhost();
    channel = await openChannel(AMQP_URL);
  });

  const depthOf = async (queue: string) => (await channel.checkQueue(queue)).messageCount;
  const reply = (report: object) => channel.sendToQueue('shiftline.replies', Buffer.from(JSON.stringify(report)));

  async function install() {
    const service = await startService({ DATABASE_URL: await freshDatabase(), AMQP_URL });
    const queueName = unique('work');
    const planName = await register(service.api, [item('INIT', 'A', queueName), item('A', 'DONE')]);
    const { received } = await consume(AMQP_URL, queueName);
    return {
      service,
      /** Starts pipelines, and returns the reports that would end them. */
      async start(count: number) {
        await times(count, () => service.api.send('/pipeline/init', { planName, toState: 'A' }));
        await eventually(() => received.length === count);
        return received.splice(0).map(({ task: { taskId, pipelineId }, properties }) => {
          expect(properties.replyTo).toBe('shiftline.replies');
          return { op: 'shift', taskId, pipelineId, toState: 'DONE' };
        });
      },
      allComplete: () =>
        eventually(async () => (await service.api.list('/pipeline')).every(({ phase }) => phase === 'completed')),
    };
  }

  test('each gets its own reports, also those sent while it was down, and one that none knows is parked once', async () => {
    const [first, second] = await times(2, install);
    const reports = [...(await first.start(20)), ...(await second.start(20))];
    for (const report of reports) reply(report);
    await Promise.all([first.allComplete(), second.allComplete()]);

    const late = await second.start(20);
    await second.service.stop();
    for (const report of late) reply(report);
    reply({ op: 'complete', taskId: `TASK-${crypto.randomUUID()}` });
    await channel.waitForConfirms();
    await eventually(async () => (await depthOf('shiftline.replies')) === 0);
    await second.service.start();
    await second.allComplete();
    await eventually(async () => (await depthOf('shiftline.parked')) > 0);
    await Promise.all([first.service.stop(), second.service.stop()]);
    expect(await depthOf('shiftline.parked')).toBe(1);
  });

  test('a new one parks the reports of one that it has never met, and that one still gets them if it returns', async () => {
    const old = await install();
    const reports = await old.start(3);
    await old.service.stop();
    for (const report of reports) reply(report);

    const successor = await install();
    await successor.start(1);
    await eventually(async () => (await depthOf('shiftline.parked')) === 3);
    await old.service.start();
    await old.allComplete();
  });
});
