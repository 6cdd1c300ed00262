// Works like the batching consumer, but reports straight to the load process.
import { connect } from 'amqplib';
import { work } from '../lib/workload.js';
import { consumeInBatches } from './gather.js';
import { ready, settings } from './parent.js';

function resultOf(message) {
  const { addressName, params } = JSON.parse(message.content);
  return [params.run, work(addressName, params)];
}

const connection = await connect(settings.amqpUrl, { noDelay: true });
await consumeInBatches(await connection.createChannel(), settings.queue, {
  lanes: 2,
  report: (messages) => new Promise((resolve) => process.send(messages.map(resultOf), resolve)),
});
ready();
