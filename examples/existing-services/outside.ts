/** What the shop, the payment provider and the carrier send. They know nothing of Shiftline either. */
import amqp from 'amqplib';
import Stripe from 'stripe';

export const WEBHOOK_SECRET = 'whsec_example';

async function publish(amqpUrl: string, routingKey: string, event: object) {
  const connection = await amqp.connect(amqpUrl);
  const channel = await connection.createConfirmChannel();
  channel.publish('commerce', routingKey, Buffer.from(JSON.stringify(event)), { persistent: true });
  await channel.waitForConfirms();
  await connection.close();
}

export const orderCreated = (amqpUrl: string, id: string, card = 'tok_visa', sku = 'teapot') =>
  publish(amqpUrl, 'order.created', { id, sku, cents: 3500, card });

export const parcelDelivered = (amqpUrl: string, id: string) =>
  publish(amqpUrl, 'shipment.delivered', { parcel: `parcel_${id}` });

export async function chargeSucceeded(url: string, id: string, secret = WEBHOOK_SECRET) {
  const body = JSON.stringify({ id: `evt_${id}`, type: 'charge.succeeded', data: { object: { id: `ch_${id}` } } });
  const signature = Stripe.webhooks.generateTestHeaderString({ payload: body, secret });
  const headers = { 'content-type': 'application/json', 'stripe-signature': signature };
  const response = await fetch(`${url}/api/workflow/hook/psp`, { method: 'POST', headers, body });
  if (!response.ok) throw new Error(`The webhook got ${response.status}: ${await response.text()}`);
}
