/** Tasks from RabbitMQ, and notices of those that are cancelled. */
import type { ChannelModel } from 'amqplib';
import type { Message } from '../../api/answers.ts';
import { CANCELLATIONS_EXCHANGE, PARKED_QUEUE } from '../../broker/names.ts';
import { Publisher } from '../../broker/publisher.ts';
import { declareExchange } from '../../broker/queues.ts';
import { Subscriber } from '../../broker/subscriber.ts';
import type { Delivery } from '../../broker/types.ts';
import { isJsonObject, type Json, parseJson } from '../../common/json/exact.ts';
import { quote } from '../../common/text/suggest.ts';
import type { ConsumerSettings } from './settings.ts';
import type { Source, Worker } from './worker.ts';

export function brokerSource(urls: URL[], settings: ConsumerSettings, worker: Worker): Source {
  const { queueType, queues, prefetch, isPrefetchGiven, logger, warn } = settings;
  let outage = 'not connected yet';
  // A consumer publishes only to park a message, so that connection is made when it is first needed.
  let publisher: Publisher | undefined;
  const getPublisher = () => {
    publisher ??= new Publisher(urls, queueType, logger);
    return publisher;
  };

  function receive(queue: string, delivery: Delivery): void {
    const message = readMessage(delivery.body);
    if (typeof message === 'string') {
      logger.error(`A message is moved to ${PARKED_QUEUE}`, { queueName: queue, reason: message });
      void delivery.park(`${message} It came from the queue ${quote(queue)}.`);
    } else worker.take(queue, message, delivery);
  }

  const opened = (model: ChannelModel) =>
    listenForCancellations(model, worker).catch((error) =>
      warn('Cancellations cannot be heard; frequent heartbeats find them instead', { reason: error.message }),
    );
  const lost = (reason: string) => {
    outage = reason;
    warn('RabbitMQ is unreachable; tasks wait in their queues', { reason });
  };
  const subscriber = new Subscriber({ urls, name: 'shiftline handlers', opened, lost }, queueType, getPublisher, warn);
  const subscriptions = queues.map((queue) =>
    subscriber.consume(queue, prefetch, (each) => receive(queue, each), isPrefetchGiven),
  );

  return {
    problems() {
      if (!subscriber.connection.model) return [`RabbitMQ is unreachable: ${outage}`];
      const inactive = subscriptions.filter(({ isActive }) => !isActive);
      return inactive.map(({ queue }) => `Queue ${quote(queue)} is not being consumed.`);
    },
    stop: () => Promise.all(subscriptions.map((subscription) => subscription.stop())),
    async close() {
      await publisher?.close();
      await subscriber.close();
    },
  };
}

async function listenForCancellations(model: ChannelModel, worker: Worker): Promise<void> {
  const setListening = (isListening: boolean) => {
    worker.receivesCancellations = isListening;
    // Notices may have been missed, and each task's heartbeats must switch to their new interval.
    worker.checkCancelled();
  };
  await declareExchange(model, CANCELLATIONS_EXCHANGE, 'fanout');
  const channel = await model.createChannel();
  channel.on('error', () => {}); // The call that caused it rejects.
  channel.on('close', () => setListening(false));
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, CANCELLATIONS_EXCHANGE, '');
  const onNotice = (notice: { content: Buffer } | null) =>
    notice ? worker.checkCancelled(readTaskIds(notice.content)) : setListening(false);
  await channel.consume(queue, onNotice, { noAck: true });
  setListening(true);
}

function readObject(body: Buffer): Record<string, Json> | undefined {
  try {
    const json = parseJson(body.toString(), 'value');
    return isJsonObject(json) ? json : undefined;
  } catch {
    return undefined;
  }
}

/** The message, or what is wrong with it. */
function readMessage(body: Buffer): Message | string {
  const fields = readObject(body);
  if (!fields) return 'The message is not a JSON object.';
  const missing = ['taskId', 'pipelineId', 'addressName'].find((name) => typeof fields[name] !== 'string');
  if (!missing && typeof fields.attempt === 'number') return fields as Message;
  return `The message is not a task: it has no ${missing ?? 'attempt'}.`;
}

function readTaskIds(body: Buffer): string[] {
  const taskIds = readObject(body)?.taskIds;
  return Array.isArray(taskIds) ? taskIds.filter((id) => typeof id === 'string') : [];
}
