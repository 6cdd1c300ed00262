import { setTimeout as delay } from 'node:timers/promises';
import amqp from 'amqplib';
import { onCleanup } from './resources.js';

const ignore = () => {};

/** A confirm channel on a connection of its own. A test that breaks either sees its calls reject. */
export async function openChannel(url) {
  const connection = await amqp.connect(url, { noDelay: true });
  connection.on('error', ignore);
  // A blocked or frozen broker never answers a close.
  onCleanup(() => Promise.race([connection.close().catch(ignore), delay(1000, undefined, { ref: false })]));
  const channel = await connection.createConfirmChannel();
  return channel.on('error', ignore);
}

/**
 * A plain amqplib consumer: `handle(task, delivery)`, then the acknowledgement. `received` holds each delivery as
 * `{task, text, properties}`, and `errors` what `handle` threw. It does not reconnect.
 */
export async function consume(url, queueName, handle = ignore, { declare = true } = {}) {
  const channel = await openChannel(url);
  const received = [];
  const errors = [];
  let open = true;
  channel.on('close', () => {
    open = false;
  });
  if (declare) await channel.assertQueue(queueName, { durable: true });
  await channel.prefetch(200);
  await channel.consume(queueName, async (message) => {
    if (!message) return;
    try {
      const text = message.content.toString();
      const delivery = { task: JSON.parse(text), text, properties: message.properties };
      received.push(delivery);
      await handle(delivery.task, delivery);
      if (open) channel.ack(message);
    } catch (error) {
      errors.push(error);
    }
  });
  return { received, errors, channel, stop: () => channel.close().catch(ignore) };
}
