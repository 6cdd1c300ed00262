/** A supplier's system, which knows the queue and nothing of Shiftline. */
import amqp from 'amqplib';

const [messageId, sku, quantity] = process.argv.slice(2);
if (!process.env.AMQP_URL || !quantity) {
  console.error('Usage: AMQP_URL=amqp://127.0.0.1 npx tsx deliver.ts DELIVERY_ID SKU QUANTITY');
  process.exit(2);
}

const connection = await amqp.connect(process.env.AMQP_URL);
const channel = await connection.createConfirmChannel();
await channel.assertQueue('deliveries', { durable: true });
const body = Buffer.from(JSON.stringify({ sku, quantity: Number(quantity) }));
channel.sendToQueue('deliveries', body, { messageId, persistent: true });
await channel.waitForConfirms();
await connection.close();
