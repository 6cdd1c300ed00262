// The limit: a run's three task messages through RabbitMQ, persistent and confirmed, with no service or database.
import { randomUUID } from 'node:crypto';
import { connect } from 'amqplib';
import { startBroker } from '../lib/servers.js';
import { runSteps } from '../lib/workload.js';

const QUEUE = 'ceiling';

// Ids and states that give the messages the size of Shiftline's own.
const taskId = `TASK-${randomUUID()}`;
const FIELDS = {
  taskId,
  attempt: 1,
  pipelineId: `PPLN-${randomUUID()}`,
  planName: QUEUE,
  correlationId: null,
  sequence: 2,
  fromState: 'STEP1',
  state: 'STEP2',
  nextStates: ['STEP3'],
  results: {},
};
const PROPERTIES = {
  persistent: true,
  mandatory: true,
  messageId: `${taskId}:1`,
  type: 'step1',
  contentType: 'application/json',
  replyTo: 'shiftline.replies',
  headers: { traceparent: `00-${'1'.repeat(32)}-${'1'.repeat(16)}-01` },
};

export async function ceiling(sitting) {
  const broker = await sitting.shared(startBroker);
  const worker = await sitting.fork('ceiling', { amqpUrl: broker.url, queue: QUEUE });
  const connection = sitting.closing(await connect(broker.url, { noDelay: true }));
  const channel = await connection.createConfirmChannel();

  const waiting = new Map();
  worker.child.on('message', (results) => {
    for (const [run, value] of results) {
      waiting.get(run)(value);
      waiting.delete(run);
    }
  });

  // As in the service, a run goes on at the report and does not wait for the confirm.
  const dispatch = (addressName, params) =>
    new Promise((resolve, reject) => {
      waiting.set(params.run, resolve);
      const body = Buffer.from(JSON.stringify({ ...FIELDS, addressName, params }));
      channel.sendToQueue(QUEUE, body, PROPERTIES, (error) => error && reject(error));
    });

  return { pids: { rabbitmq: broker.pid, worker: worker.pid }, run: (input) => runSteps(input, dispatch) };
}
