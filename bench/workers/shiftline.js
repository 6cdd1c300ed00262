// An amqplib consumer for Shiftline. `op` is the report it makes, and `via` is how the report travels.
import { connect } from 'amqplib';
import { jsonClient, sendBatch } from '../lib/http.js';
import { work } from '../lib/workload.js';
import { consumeInBatches } from './gather.js';
import { ready, settings } from './parent.js';

const { amqpUrl, serviceUrl, headers, queue, op, via } = settings;
const PLAIN_PREFETCH = 256;
/** As in consumers/sample.js. */
const SAMPLE_PREFETCH = 50;

const client = jsonClient(serviceUrl, headers);
const connection = await connect(amqpUrl, { noDelay: true });
const channel = await (['reply', 'rpc'].includes(via) ? connection.createConfirmChannel() : connection.createChannel());

const reports = {
  shift: ({ taskId, pipelineId, addressName, nextStates, params }) => ({
    taskId,
    pipelineId,
    toState: nextStates[0],
    params: { [addressName]: work(addressName, params) },
  }),
  // A task with an `input`, as in the scenarios, gives it back.
  complete: ({ taskId, addressName, input, params, results }) => ({
    taskId,
    result: input ?? work(addressName, { ...params, ...results }),
  }),
};
const reportFor = (message) => reports[op](JSON.parse(message.content));
const commandFor = (message) => ({ op, ...reportFor(message) });

const postBatch = (messages) => sendBatch(client, messages.map(commandFor), '?brief=true');

function publishReplies(messages) {
  for (const message of messages) {
    const body = Buffer.from(JSON.stringify(commandFor(message)));
    channel.sendToQueue(message.properties.replyTo, body, { persistent: true });
  }
  return channel.waitForConfirms();
}

/** As any RPC server would, with nothing of Shiftline's in the request or the answer. */
function publishAnswers(messages) {
  for (const { content, properties } of messages) {
    const { type, replyTo, correlationId } = properties;
    const { params, results } = JSON.parse(content);
    const body = Buffer.from(JSON.stringify(work(type, { ...params, ...results })));
    channel.sendToQueue(replyTo, body, { correlationId, persistent: true });
  }
  return channel.waitForConfirms();
}

async function postWithFetch(path, body) {
  const response = await fetch(serviceUrl + path, { method: 'POST', body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`A report was refused: ${text}`);
}

async function shiftOneByOne(post, prefetch) {
  await channel.assertQueue(queue, { durable: true });
  await channel.prefetch(prefetch);
  await channel.consume(queue, async (message) => {
    await post('/api/workflow/pipeline/shift', reportFor(message));
    channel.ack(message);
  });
}

await {
  batch: () => consumeInBatches(channel, queue, { lanes: 8, report: postBatch }),
  reply: () => consumeInBatches(channel, queue, { lanes: 4, report: publishReplies }),
  rpc: () => consumeInBatches(channel, queue, { lanes: 4, report: publishAnswers }),
  single: () => shiftOneByOne(client.post, PLAIN_PREFETCH),
  fetch: () => shiftOneByOne(postWithFetch, SAMPLE_PREFETCH),
}[via]();
ready();
