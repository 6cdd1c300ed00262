import type { ConfirmChannel } from 'amqplib';
import { parseAmqpUrls } from '../../src/broker/addresses.ts';
import { connectBroker } from '../../src/broker/index.ts';
import { PARKED_QUEUE, REPLY_QUEUE } from '../../src/broker/names.ts';
import { gate } from '../sdk/consumer-support.ts';
import { describeWith, eventually, freshVhost, onCleanup, openChannel, unique } from '../support/index.ts';
import { readyBroker, recordingLogger, startLink } from './support.ts';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

describeWith(['rabbitmq'], 'the broker', () => {
  let url: string;
  let channel: ConfirmChannel;
  let queue: string;
  const depthOf = async (name) => (await channel.checkQueue(name)).messageCount;
  beforeAll(async () => {
    url = await freshVhost();
  });
  beforeEach(async () => {
    channel = await openChannel(url);
    queue = unique('queue');
  });

  test('declares a missing queue as a tutorial would, and sends persistent JSON', async () => {
    const { broker } = await readyBroker(url);
    expect(broker.description).not.toContain('guest');
    expect(await broker.inspect(REPLY_QUEUE)).toEqual({ messages: 0, consumers: 0 });
    const message = { queue, body: '"é"', messageId: 'TASK:1', type: 'verify', headers: { traceparent: '00' } };
    expect(await new Promise((settled) => broker.publish(message, settled))).toBe(true);
    await channel.assertQueue(queue, { durable: true });
    const { content, properties } = await channel.get(queue);
    expect(content.toString()).toBe('"é"');
    expect(properties).toMatchObject({
      messageId: 'TASK:1',
      type: 'verify',
      headers: { traceparent: '00' },
      contentType: 'application/json',
      deliveryMode: 2,
      replyTo: REPLY_QUEUE,
    });
  });

  test('a burst to a new or deleted queue arrives once each', async () => {
    const { send } = await readyBroker(url);
    for (let round = 0; round < 2; round++) {
      expect(await times(500, () => send(queue))).not.toContain(false);
      expect(await channel.deleteQueue(queue)).toEqual({ messageCount: 500 });
    }
  });

  test('uses existing queues as they are, and declares quorum queues that never drop a message', async () => {
    const { send, broker } = await readyBroker(url, { queueType: 'quorum' });
    const [classic, exclusive] = [unique('classic'), unique('exclusive')];
    await channel.assertQueue(classic, { maxPriority: 3 });
    await channel.assertQueue(exclusive, { exclusive: true });
    expect(await Promise.all([send(classic), send(exclusive), send(queue)])).toEqual([true, true, true]);
    let deliveries = 0;
    await channel.consume(queue, (message) => ++deliveries < 30 && channel.nack(message));
    await eventually(() => deliveries === 30);
    expect(await broker.inspect(queue)).toMatchObject({ consumers: 1 });
    await expect(channel.assertQueue(queue, { durable: true })).rejects.toThrow(/inequivalent arg/);
  });

  test('a full, reserved or misnamed queue fails alone, and is logged once', async () => {
    const { send, warnings } = await readyBroker(url);
    const full = unique('full');
    await channel.assertQueue(full, { arguments: { 'x-max-length': 1, 'x-overflow': 'reject-publish' } });
    await send(full);
    const queues = [full, 'amq.reserved', 'x'.repeat(300), queue];
    for (let round = 0; round < 3; round++) {
      const delivered = await times(40, (index) => send(queues[index % 4]));
      expect(delivered).toEqual(delivered.map((_, index) => index % 4 === 3));
    }
    expect(warnings.map((warning) => warning.queue).sort()).toEqual(queues.slice(0, 3).sort());
    await channel.purgeQueue(full);
    expect(await send(full)).toBe(true);
  });

  test('acknowledges only what was finished, in any order, also after a stop', async () => {
    const { broker, send } = await readyBroker(url);
    await times(10, (index) => send(queue, String(index)));
    const deliveries = [];
    const consumer = broker.consume(queue, 8, (delivery) => deliveries.push(delivery));
    await eventually(() => deliveries.length === 8);
    await consumer.stop();
    for (const index of [1, 0, 0, 5, 3]) deliveries[index].ack();
    await new Promise(setImmediate);
    for (const index of [2, 5, 7]) deliveries[index].ack();
    await broker.close();
    await eventually(async () => (await depthOf(queue)) === 4);
    const left = await times(4, async () => (await channel.get(queue)).content.toString());
    expect(left.sort()).toEqual(['4', '6', '8', '9']);
  });

  test('parks a message with its reason', async () => {
    const { broker } = await readyBroker(url);
    await channel.assertQueue(queue);
    channel.sendToQueue(queue, Buffer.from([255, 0]), { messageId: 'odd', expiration: 60_000 });
    await new Promise((done) => broker.consume(queue, 1, (delivery) => done(delivery.park('why'.repeat(99_999)))));
    await broker.close();
    const { content, properties } = await channel.get(PARKED_QUEUE);
    expect([...content]).toEqual([255, 0]);
    expect(properties).toMatchObject({ messageId: 'odd', expiration: undefined, deliveryMode: 2 });
    expect(properties.headers.reason).toMatch(/^whywhy/);
    expect(await depthOf(queue)).toBe(0);
  });

  test('goes on consuming after its queue is deleted, and after its handler throws', async () => {
    const { broker, send } = await readyBroker(url);
    let deliveries = 0;
    broker.consume(queue, 1, () => {
      if (++deliveries === 1) throw new Error('bug');
    });
    const isConsumed = async () => (await broker.inspect(queue)).consumers === 1;
    await eventually(isConsumed);
    await channel.deleteQueue(queue);
    await eventually(isConsumed);
    await send(queue);
    await eventually(() => deliveries === 2);
  });

  test('broadcasts, also after the exchange is deleted', async () => {
    const { broker } = await readyBroker(url);
    const exchange = unique('exchange');
    const isDeclared = async () => {
      broker.broadcast(exchange, '0');
      await (await openChannel(url)).checkExchange(exchange);
    };
    await eventually(isDeclared);
    await channel.deleteExchange(exchange);
    await eventually(isDeclared);
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, exchange, '');
    broker.broadcast(exchange, '1');
    await eventually(async () => (await channel.get(queue)).content.toString() === '1');
  });

  test('starts without the broker, and outlives a lost connection', async () => {
    const link = await startLink(url);
    link.cut();
    const logger = recordingLogger();
    const broker = connectBroker({ url: link.url, logger });
    onCleanup(broker.close);
    const send = () =>
      new Promise((done) => broker.publish({ queue, body: '1', messageId: 'm', type: 't', headers: {} }, done));
    const deliveries = [];
    let readies = 0;
    broker.onReady(() => readies++);
    broker.consume(queue, 1, (delivery) => deliveries.push(delivery));
    expect([await send(), await broker.inspect(queue)]).toEqual([false, 'unreachable']);
    await eventually(() => logger.warnings.length > 0);

    link.mend();
    await eventually(() => readies === 1);
    expect(await send()).toBe(true);
    await eventually(() => deliveries.length === 1);
    const interrupted = send();
    link.mend();
    expect(await interrupted).toBe(false);
    await eventually(() => readies === 2 && deliveries.length === 2);
    deliveries[0].ack();
    deliveries[1].ack();
    expect(await send()).toBe(true);
    await eventually(() => deliveries.length === 3);
  });

  test('publishes and consumes through whichever of several addresses works', async () => {
    const links = await times(3, () => startLink(url));
    const { broker, send } = await readyBroker(links.map((link) => link.url).join(', '));
    const bodies = [];
    broker.consume(queue, 10, (delivery) => bodies.push(delivery.body.toString()));
    for (const [index, survivor] of links.entries()) {
      for (const link of links) link.cut();
      survivor.mend();
      await eventually(() => send(queue, String(index)));
      await eventually(() => bodies.includes(String(index)));
    }
  });

  test('reads a list of addresses as people write it', () => {
    const read = (list) => parseAmqpUrls(list).map(({ password, host }) => `${password} ${host}`);
    expect(read('amqp://u:p,q@a/%2F,\n amqps://u:r@b:1 amqp://c/,')).toEqual(['p,q a', 'r b:1', ' c']);
    for (const list of ['amqp://a,b', 'amqp://a:5672,b:5672']) expect(() => read(list)).toThrow('whole addresses');
    expect(() => read('amqp://a,amqp://b/orders')).toThrow('same virtual host');
  });

  test('a frozen broker gets a bounded backlog, which times out, and is then given up', async () => {
    const link = await startLink(url);
    const { broker, send, warnings } = await readyBroker(`${link.url}?heartbeat=1`, { confirmTimeoutMs: 500 });
    await eventually(() => send(queue));
    link.freeze();
    const megabyte = 'x'.repeat(2 ** 20);
    const outcomes = Array.from({ length: 70 }, () => send(queue, megabyte));
    expect(await Promise.race(outcomes.map((outcome, index) => outcome.then(() => index)))).toBe(64);
    expect(await Promise.all(outcomes)).not.toContain(true);
    await eventually(() => !broker.canPublish);
    await eventually(() => warnings.some(({ reason }) => reason === 'Heartbeat timeout'));
  });

  test('requests that wait for a channel fail when the connection is lost with data unsent', async () => {
    const link = await startLink(url);
    const { broker, send } = await readyBroker(link.url);
    await send(queue);
    await times(20, () => broker.declare(queue));
    link.freeze();
    const backlog = times(20, () => send(queue, 'x'.repeat(2 ** 20)));
    await new Promise(setImmediate);
    const requests = Promise.allSettled(Array.from({ length: 20 }, (_, index) => broker.declare(`${queue}-${index}`)));
    await new Promise(setImmediate);
    link.cut();
    expect(await backlog).not.toContain(true);
    expect((await requests).map(({ status }) => status)).not.toContain('fulfilled');
  }, 15_000);

  test('a message that has only waited for its queue to be declared is not said to be refused', async () => {
    const { broker, publish } = await readyBroker(`${url}?channelMax=4`, { confirmTimeoutMs: 200 });
    const [taken, released] = [gate(), gate()];
    // This takes the only spare channel.
    const holding = broker.ask(() => {
      taken.open();
      return released.opened;
    });
    await taken.opened;
    await eventually(async () => expect(await publish(queue)).toEqual({ delivered: false }));
    released.open();
    await holding.catch(() => {});
    await eventually(async () => (await publish(queue)).delivered);
  });

  test('asks for heartbeats so frequent that three of them take less than ten seconds', async () => {
    const link = await startLink(url);
    await readyBroker(link.url);
    // The method connection.tune-ok, then its channel-max, frame-max and heartbeat.
    const asked = [...link.sentAsHex().matchAll(/000a001f.{12}(.{4})ce/g)].map(([, seconds]) => Number(`0x${seconds}`));
    expect(asked.sort()).toEqual([2, 3]);
  });

  test('sends heartbeats long before they are due, which leaves a blocked event loop the most time', async () => {
    const link = await startLink(url);
    await readyBroker(`${link.url}?heartbeat=60`);
    await eventually(() => link.sentAsHex().includes('08000000000000ce'));
  });

  test('a malformed address is refused without showing its password', () => {
    expect(() => connectBroker({ url: 'amqp://me:hunter2#@127.0.0.1', logger: recordingLogger() })).toThrow(
      /^AMQP_URL must read(?!.*hunter2)/,
    );
  });
});
