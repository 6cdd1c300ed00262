import { plan } from 'shiftline/builder';
import { z } from 'zod';
import { charge, confirm, count, hold, line, lines, placedOrder, receive, release, validate } from './tasks.ts';

export const order = plan('order', {
  description: 'Holds the stock for an order, and takes its payment.',
  params: z.object({ email: z.email(), lines, paymentToken: z.string() }),
  sensitive: ['paymentToken'],
  mcp: true,
})
  .step('validate', validate, ({ params }) => params.lines)
  .step('hold', hold, ({ params, pipeline }) => ({ orderId: pipeline.id, lines: params.lines }))
  .compensate(release, ({ pipeline }) => ({ orderId: pipeline.id }))
  .step('pay', charge, ({ params, results }) => ({ cents: results.validate.cents, token: params.paymentToken }))
  .requires('payments:charge')
  .emit('order.placed', ({ params, results, pipeline }) => ({
    orderId: pipeline.id,
    email: params.email,
    cents: results.validate.cents,
  }))
  .output(({ results, pipeline }) => ({
    orderId: pipeline.id,
    cents: results.validate.cents,
    receiptId: results.pay.receiptId,
  }));

export const confirmation = plan('confirmation', {
  description: 'Writes to the buyer of each order that is placed.',
  params: placedOrder,
  triggers: [{ event: 'order.placed' }],
}).step('mail', confirm, ({ params }) => params);

export const restock = plan('restock', {
  description: 'Adds each delivery to the stock.',
  params: line,
  triggers: [{ queue: 'deliveries' }],
}).step('receive', receive, ({ params }) => params);

export const stock = plan('stock', { description: 'Tells how many of each sku are left.', mcp: true })
  .step('count', count, () => null)
  .output(({ results }) => results.count);
