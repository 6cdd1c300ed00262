// The wide table's consumers. A task's `addressName` is the report that it wants. Each gives a function that stops it.
import { connect } from 'amqplib';
import { startConsumer } from '../../dist/sdk/consumer/index.js';

const commandFor = ({ addressName, taskId, pipelineId }) =>
  addressName === 'shift'
    ? { op: 'shift', taskId, pipelineId, toState: 'DONE' }
    : { op: 'complete', taskId, result: 1 };

/** Takes tasks from the service's broker, or by polling where it has none, and hands their commands to `report`. */
export const consumeWith = (service, queue, report) => (service.polled ? poll : subscribe)(service, queue, report);

async function subscribe({ amqpUrl }, queue, report) {
  const connection = await connect(amqpUrl, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(queue, { durable: true });
  let handled;
  async function handle(message) {
    const reply = (command) => {
      channel.sendToQueue(message.properties.replyTo, Buffer.from(JSON.stringify(command)), { persistent: true });
      return channel.waitForConfirms();
    };
    await report([commandFor(JSON.parse(message.content))], reply);
    channel.ack(message);
  }
  await channel.consume(queue, (message) => {
    handled = Promise.all([handled, handle(message)]);
  });
  return async () => {
    await handled;
    await connection.close();
  };
}

function poll(service, queueName, report) {
  let stopping = false;
  async function loop() {
    while (!stopping) {
      const tasks = await service.post('/task/poll', { queueName, max: 100, wait: '1s' });
      if (tasks.length > 0) await report(tasks.map(commandFor));
    }
  }
  const looping = loop();
  return () => {
    stopping = true;
    return looping;
  };
}

export async function consumeWithSdk({ url, amqpUrl, polled }, queue) {
  const handlers = { [queue]: { complete: () => 1, shift: (_input, { shift }) => shift('DONE') } };
  const logger = { debug() {}, info() {}, warn: console.error, error: console.error };
  const consumer = await startConsumer({
    url,
    amqpUrl: polled ? null : amqpUrl,
    handlers,
    logger,
    handleSignals: false,
  });
  return () => consumer.stop();
}
