import { chargeSucceeded, orderCreated, parcelDelivered } from './outside.ts';

const { AMQP_URL, PORT = 5000 } = process.env;
const [what, id, card, sku] = process.argv.slice(2);

if (id && what === 'paid') await chargeSucceeded(`http://127.0.0.1:${PORT}`, id);
else if (id && AMQP_URL && what === 'order') await orderCreated(AMQP_URL, id, card, sku);
else if (id && AMQP_URL && what === 'delivered') await parcelDelivered(AMQP_URL, id);
else {
  console.error('Usage: AMQP_URL=amqp://127.0.0.1 npx tsx send.ts order ID [CARD [SKU]] | paid ID | delivered ID');
  process.exit(2);
}
