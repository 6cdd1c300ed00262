// A whole consumer on plain amqplib and fetch: do the work, report, then acknowledge.
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';

const { AMQP_URL = 'amqp://127.0.0.1', SHIFTLINE_URL = 'http://127.0.0.1:5000', QUEUE = 'partners' } = process.env;
const headers = process.env.SHIFTLINE_API_KEY ? { authorization: `Bearer ${process.env.SHIFTLINE_API_KEY}` } : {};

async function work(task) {
  console.log(`${task.addressName} for ${task.pipelineId}`);
  return { handled: task.addressName };
}

async function report(path, { taskId, attempt }, fields) {
  const request = { method: 'POST', headers, body: JSON.stringify({ taskId, attempt, ...fields }) };
  for (; ; await sleep(1000)) {
    const response = await fetch(`${SHIFTLINE_URL}/api/workflow${path}`, request).catch(() => null);
    const text = await response?.text().catch(() => null);
    if (text && response.status !== 429 && response.status < 500) return JSON.parse(text);
    console.error(`No answer from ${SHIFTLINE_URL} yet: repeating ${path}`);
  }
}

async function handle(task) {
  const [toState] = task.nextStates;
  const [path, fields] = toState ? ['/pipeline/shift', { pipelineId: task.pipelineId, toState }] : ['/task/complete'];
  const { status, error } = await report(path, task, { ...fields, result: await work(task) });
  // The work is done, and another attempt would only repeat it.
  if (status && status !== 'STALE_TASK') throw Object.assign(new Error(error.message), { retryable: false });
}

// A quorum queue drops a message that keeps coming back, so take none with a wrong key.
const probe = await fetch(`${SHIFTLINE_URL}/api/workflow/task/heartbeat`, { method: 'POST', headers }).catch(
  () => null,
);
if ([401, 403].includes(probe?.status)) throw new Error(await probe.text());

const connection = await amqp.connect(AMQP_URL, { noDelay: true });
const channel = await connection.createChannel();
channel.on('close', () => process.exit(1)); // Whatever runs it starts it again.
await channel.assertQueue(QUEUE, { durable: true });
await channel.prefetch(50);
await channel.consume(QUEUE, async (delivery) => {
  const task = JSON.parse(delivery.content);
  const fail = ({ message, retryable }) => report('/task/fail', task, { error: { message }, retryable });
  const failed = await handle(task).catch(fail);
  if (['UNAUTHENTICATED', 'FORBIDDEN'].includes(failed?.status)) throw new Error(failed.error.message);
  channel.ack(delivery);
});
