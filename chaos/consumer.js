// A consumer process. It writes down each run before reporting it, and each report that the service accepts.
import { randomUUID } from 'node:crypto';
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectBroker } from '../dist/broker/index.js';
import { REPLY_QUEUE } from '../dist/broker/names.js';
import { createLogger } from '../dist/logger.js';
import { createClient } from '../dist/sdk/client/index.js';
import { startConsumer, TaskFailure } from '../dist/sdk/consumer/index.js';
import { PLAIN_QUEUE, WORK_QUEUE } from './plans.js';

const logger = createLogger('info');
const journal = openSync(process.argv[2], 'a');
// Unbuffered, so that a kill loses no line.
const note = (entry) => writeSync(journal, `${JSON.stringify({ ...entry, at: Date.now() })}\n`);

/** Returns a mark that only this run has, for it to report as its result. */
function noteRun({ taskId, pipelineId, addressName, undo }) {
  const mark = randomUUID().slice(0, 13);
  note({ kind: 'run', taskId, pipelineId, addressName, mark, undoes: undo?.taskId });
  return mark;
}

const client = createClient();
const noting = (send) => async (report, options) => {
  await send(report, options);
  note({ kind: 'accepted', taskId: report.taskId });
};

const succeed = (_input, { message }) => noteRun(message);
const handlers = {
  reserve: succeed,
  charge: succeed,
  undo: succeed,
  step(_input, { message, shift }) {
    const params = { [`step${message.sequence}`]: message.taskId };
    return shift(message.sequence < 2 ? 'WORKING' : 'DONE', { params, result: noteRun(message) });
  },
  ship({ outOfStock }, { message }) {
    if (outOfStock) throw new TaskFailure('Out of stock', { code: 'OUT_OF_STOCK', retryable: false });
    return noteRun(message);
  },
  poison(_input, { message }) {
    noteRun(message);
    process.kill(process.pid, 'SIGKILL');
  },
  flaky({ stumbles }, { message }) {
    if (stumbles && message.attempt === 1) throw new TaskFailure('Once more');
    return noteRun(message);
  },
};

const broker = connectBroker({ url: process.env.AMQP_URL, queueType: 'quorum', logger });
broker.consume(PLAIN_QUEUE, 500, async (delivery) => {
  const message = JSON.parse(delivery.body);
  const body = JSON.stringify({ op: 'complete', taskId: message.taskId, result: noteRun(message) });
  const reply = { queue: REPLY_QUEUE, body, messageId: message.taskId, type: 'complete', headers: {} };
  while (!(await new Promise((settled) => broker.publish(reply, settled)))) await sleep(200);
  note({ kind: 'accepted', taskId: message.taskId });
  delivery.ack();
});

await startConsumer({
  client: { ...client, completeTask: noting(client.completeTask), shiftPipeline: noting(client.shiftPipeline) },
  handlers: { [WORK_QUEUE]: handlers },
  logger,
});
